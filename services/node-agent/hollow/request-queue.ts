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

type QueuedRequest = (sender: RequestSender) => Promise<unknown> | undefined;

/** One stream, with a bound on its open requests. The agents' own bounds limit those that wait. */
export class RequestQueue {
  private waiting: QueuedRequest[] = [];
  private next: QueuedRequest[] = [];
  private open = 0;

  constructor(private readonly sender: RequestSender) {}

  add(queued: QueuedRequest): void {
    this.waiting.push(queued);
    this.advance();
  }

  private advance(): void {
    while (this.open < MAX_OPEN_REQUESTS) {
      if (this.next.length === 0) [this.next, this.waiting] = [this.waiting.reverse(), this.next];
      const queued = this.next.pop();
      if (!queued) return;
      const sent = queued(this.sender);
      if (!sent) continue;
      this.open++;
      void sent.then(() => {
        this.open--;
        this.advance();
      });
    }
  }
}

export interface SharedRequestQueues {
  /** Leases and Nodes, so that a storm of pods fakes no failure. */
  readonly heartbeats: RequestQueue;
  readonly rest: RequestQueue;
}

/** A request that still waits when its node is struck suffers the fault too. `clock` is the agent's. */
export function agentRequestSender(
  requestQueues: SharedRequestQueues,
  runState: RunState,
  link: Link,
  clock: Clock,
): RequestSender {
  const send = (request: RequestInit): Promise<Reply> =>
    new Promise((resolve, reject) => {
      const queue =
        request.resource === leases.id || request.resource === nodes.id
          ? requestQueues.heartbeats
          : requestQueues.rest;
      const queued: QueuedRequest = (sender) => {
        if (runState.isRunning && !link.state.cut) return sender.send(request).then(resolve, reject);
        runState.run(begin);
        return undefined;
      };
      const begin = (): void => {
        if (link.state.cut) clock.after(CUT_TIMEOUT, () => reject(unavailable("it does not answer")));
        else link.carry(() => queue.add(queued));
      };
      begin();
    });
  return { send: (request) => runState.runAsync(() => send(request)) };
}
