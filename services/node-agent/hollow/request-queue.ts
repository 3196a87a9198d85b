// Hollow agents share their streams to the API server. Each agent has its own Link, so a fault can affect one alone.
import type { Clock } from "#base/clock";
import type { RunState } from "#base/run-state";
import { realSeconds } from "#base/time";
import { unavailable, type RequestSender } from "#component/api-stream";
import { leases, nodes } from "#kube/resources";
import type { Reply, RequestInit } from "#proto/api";
import type { Link } from "#transport/link";

/** High enough to fill batches, and low enough that a heartbeat never finds a long queue in the API server. */
const MAX_OPEN_REQUESTS = 512;
const PARTITION_TIMEOUT = realSeconds(1);

/** Sends a request that has reached the head of its queue. Gives undefined if the request was not sent after all. */
type QueuedRequest = (sender: RequestSender) => Promise<unknown> | undefined;

/** A queue in front of one stream, which limits its open requests. The agents' own limits bound the queue's length. */
export class RequestQueue {
  private waiting: QueuedRequest[] = [];
  /** The oldest requests, in reverse order, so that taking one does not shift a long array. */
  private next: QueuedRequest[] = [];
  private open = 0;

  constructor(private readonly sender: RequestSender) {}

  add(queued: QueuedRequest): void {
    this.waiting.push(queued);
    this.sendQueued();
  }

  /** Calls back once every request that is queued now has been sent. */
  whenSent(callback: () => void): void {
    this.add(() => void callback());
  }

  private takeOldest(): QueuedRequest | undefined {
    if (this.next.length === 0 && this.waiting.length > 0) {
      this.next = this.waiting.reverse();
      this.waiting = [];
    }
    return this.next.pop();
  }

  private sendQueued(): void {
    while (this.open < MAX_OPEN_REQUESTS) {
      const queued = this.takeOldest();
      if (!queued) return;
      const sent = queued(this.sender);
      if (!sent) continue;
      this.open++;
      void sent.then(() => {
        this.open--;
        this.sendQueued();
      });
    }
  }
}

export interface SharedRequestQueues {
  /** The queue for Leases and Nodes, so that a burst of pod writes cannot make a node seem to have failed. */
  readonly heartbeats: RequestQueue;
  readonly rest: RequestQueue;
}

/**
 * Gives one agent its sender. A request that is still queued when its node is paused, killed or partitioned is
 * affected by that fault too. `clock` is the agent's.
 */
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
        if (link.state.cut) clock.after(PARTITION_TIMEOUT, () => reject(unavailable("it does not answer")));
        else link.transmit(() => queue.add(queued));
      };
      begin();
    });
  return { send: (request) => runState.runAsync(() => send(request)) };
}
