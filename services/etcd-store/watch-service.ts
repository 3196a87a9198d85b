import { once } from "node:events";
import type { Clock, Timer } from "#base/clock";
import { realSeconds } from "#base/time";
import type { WatchRequest, WatchResponseInit } from "#proto/etcd";
import type { StreamCall } from "#transport/rpc-server";
import type { Keyspace } from "./mvcc/keyspace.ts";
import { Watchers } from "./watchers.ts";

/** The default period of progress notifications in etcd's server/etcdserver/api/v3rpc/watch.go. */
const PROGRESS_PERIOD = realSeconds(600);

/** Serves watch streams, each at the pace of its reader. */
export class WatchStreams {
  private readonly wakers = new Set<() => void>();

  constructor(
    private readonly keyspace: Keyspace,
    private readonly clock: Clock,
  ) {}

  wakeAll(): void {
    for (const wake of this.wakers) wake();
  }

  async watch(requests: AsyncIterable<WatchRequest>, call: StreamCall<WatchResponseInit>): Promise<void> {
    const { send, signal } = call;
    const watchers = new Watchers(this.keyspace);
    let woken = false;
    let resume = (): void => {};
    const wake = (): void => {
      woken = true;
      resume();
    };
    const deliver = async (): Promise<void> => {
      while (!signal.aborted) {
        if (!woken) await new Promise<void>((resolve) => (resume = resolve));
        woken = false;
        for (const response of watchers.due()) {
          if (signal.aborted) return;
          await send(response);
        }
      }
    };
    let progressTimer: Timer | undefined;
    const listen = async (): Promise<void> => {
      for await (const { createRequest, cancelRequest, progressRequest } of requests) {
        if (progressRequest) watchers.requestProgress();
        if (createRequest?.progressNotify) {
          progressTimer ??= this.clock.every(PROGRESS_PERIOD, () => {
            watchers.notifyProgress();
            wake();
          });
        }
        let reply: WatchResponseInit | undefined;
        if (createRequest) reply = watchers.create(createRequest);
        else if (cancelRequest) reply = watchers.cancel(cancelRequest.watchId);
        // The reply is queued before any event of the watcher that it creates.
        const sent = reply && send(reply);
        wake();
        await sent;
      }
    };

    this.wakers.add(wake);
    try {
      // A client that has finished sending still gets its events.
      await Promise.race([once(signal, "abort"), Promise.all([listen(), deliver()])]);
    } finally {
      this.wakers.delete(wake);
      progressTimer?.cancel();
    }
  }
}
