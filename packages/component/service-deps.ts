import type { ComponentDeps } from "#base/component-deps";
import type { LinkState } from "#protocol/messages/faults";
import type {
  ClientLaunch,
  HostPort,
  Launch,
  PortReservation,
  ReservedPorts,
} from "#protocol/messages/launch";
import type { AnswerOf, QuestionOf, Topic } from "#protocol/messages/questions";
import type { Bus } from "#transport/bus";
import type { RpcTransport } from "#transport/rpc-transport";

/** What a service's `start` is given. Its `main.ts` builds real ones, and the simulator builds its own. */
export interface ServiceDeps<L extends Launch = Launch> extends ComponentDeps {
  readonly launch: L;
  readonly rpc: RpcTransport;
  /** Ends the component as failed, for the supervisor to restart. The caller must do no further work. */
  readonly exit: () => void;
  /** Tells the supervisor that this replica holds its Lease. */
  readonly announceLeading: () => void;
  /** Answers the supervisor's questions on a topic. A UserError's message is shown to the user. */
  readonly answer: <T extends Topic>(
    topic: T,
    handler: (question: QuestionOf<T>) => AnswerOf<T> | Promise<AnswerOf<T>>,
  ) => void;
  /** Replaces the set of Service ports open on the host. */
  readonly setHostPorts: (wanted: readonly HostPort[]) => Promise<void>;
  /** Has the supervisor reserve loopback ports for Services. */
  readonly reservePorts: (request: PortReservation) => Promise<ReservedPorts>;
  /** Hears of faults done to its connections. Listen before the first `await`. */
  readonly onLink: (listener: (state: LinkState) => void) => void;
  /** Hears each new set of nodes that no packet may reach. Listen before the first `await`. */
  readonly onCutOffNodes: (listener: (nodes: readonly string[]) => void) => void;
}

/** The dependencies of a service that works through the API server and follows its change feed. */
export interface ClientDeps<L extends ClientLaunch = ClientLaunch> extends ServiceDeps<L> {
  readonly bus: Bus;
}
