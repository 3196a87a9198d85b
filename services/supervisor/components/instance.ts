import type { SpeedHistory } from "#base/time";
import type { ComponentMethod } from "#component/supervision/component-client";
import type { LinkState } from "#protocol/messages/faults";
import type { NodeNetwork } from "#protocol/messages/node-network";
import type { LaunchMessage } from "#protocol/messages/parent-channel";
import type { Incoming, Outgoing } from "#transport/rpc";
import type { ProcessListener, RunningProcess } from "./component-runner.ts";

/** The values that the supervisor can change while a component runs. */
export interface Settings {
  readonly speedHistory: SpeedHistory;
  readonly link: LinkState;
  readonly unreachableNodes: readonly string[];
  readonly nodeNetworks: readonly NodeNetwork[];
}

/** The supervisor's gRPC connection to an instance. */
export interface InstanceConnection {
  call<M extends ComponentMethod>(
    method: M,
    request: Outgoing<M["request"]>,
    signal: AbortSignal,
  ): Promise<Incoming<M["response"]>>;
  /** Sends changed settings, in order and however long the instance takes to accept them. */
  update(change: Partial<Settings>): void;
  /** Resolves once all that was sent is in force, or cannot be for now because the instance is stopped or gone. */
  flushed(): Promise<void>;
}

/** A component from one start to the exit that follows. A restart makes a new instance. */
export interface Instance {
  readonly process: RunningProcess;
  /** Absent for a third-party program. */
  readonly connection?: InstanceConnection;
}

export type InstanceOptions = ProcessListener &
  Pick<LaunchMessage, "instance" | "link" | "unreachableNodes" | "nodeNetworks">;

/** Describes a component, and how to start an instance of it. */
export interface ComponentSpec {
  readonly name: string;
  /** A `hollow` component is a hollow node's agent or runtime, and runs inside the `hollow-nodes` process. */
  readonly kind: "service" | "third-party" | "hollow";
  /** Makes ready what an instance needs, and returns the function that starts it. */
  readonly prepare: () => Promise<(options: InstanceOptions) => Instance>;
}
