// Hollow agents share their connections to the API server, and each has a link of its own onto them.
import type { Clock } from "#base/clock";
import { realSeconds } from "#base/time";
import { unavailable, type RequestSender } from "#component/api-stream";
import { leases, nodes } from "#kube/resources";
import type { Reply, RequestInit } from "#proto/api";
import type { Link } from "#transport/link";
import type { RunState } from "#base/run-state";

/** Enough to fill batches, and few enough that a heartbeat never finds a long queue in the API server. */
const MAX_OPEN_REQUESTS = 512;
const CUT_TIMEOUT = realSeconds(1);

type Turn = (sender: RequestSender) => Promise<unknown> | undefined;

/** One stream, with a bound on its open requests. The agents' own bounds limit those that wait. */
export class Lane {
  private waiting: Turn[] = [];
  private next: Turn[] = [];
  private open = 0;

  constructor(private readonly sender: RequestSender) {}

  queue(turn: Turn): void {
    this.waiting.push(turn);
    this.advance();
  }

  private advance(): void {
    while (this.open < MAX_OPEN_REQUESTS) {
      if (this.next.length === 0) [this.next, this.waiting] = [this.waiting.reverse(), this.next];
      const turn = this.next.pop();
      if (!turn) return;
      const sent = turn(this.sender);
      if (!sent) continue;
      this.open++;
      void sent.then(() => {
        this.open--;
        this.advance();
      });
    }
  }
}

export interface Lanes {
  /** Leases and Nodes, so that a storm of pods fakes no failure. */
  readonly heartbeats: Lane;
  readonly rest: Lane;
}

/** A request that still waits when its node is struck suffers the fault too. `clock` is the agent's. */
export function apiLine(lanes: Lanes, gate: RunState, link: Link, clock: Clock): RequestSender {
  const send = (request: RequestInit): Promise<Reply> =>
    new Promise((resolve, reject) => {
      const lane =
        request.resource === leases.id || request.resource === nodes.id ? lanes.heartbeats : lanes.rest;
      const turn: Turn = (sender) => {
        if (gate.isRunning && !link.state.cut) return sender.send(request).then(resolve, reject);
        gate.run(begin);
        return undefined;
      };
      const begin = (): void => {
        if (link.state.cut) clock.after(CUT_TIMEOUT, () => reject(unavailable("it does not answer")));
        else link.carry(() => lane.queue(turn));
      };
      begin();
    });
  return { send: (request) => gate.runAsync(() => send(request)) };
}
