import { RpcCode, RpcError } from "#kit/rpc";
import type { StreamCall } from "#kit/rpc-server";
import type { RuntimeChangeInit } from "#proto/node";

/** A watcher this far behind is dropped. It gets everything afresh when it watches again. */
const MOST_UNSENT_CHANGES = 10_000;

export class Watchers {
  private readonly listeners = new Set<(change: RuntimeChangeInit) => void>();

  announce(change: RuntimeChangeInit): void {
    for (const listener of this.listeners) listener(change);
  }

  /** Sends `everything`, then each change until the call ends. */
  serve(
    everything: RuntimeChangeInit,
    { send, backlog, signal }: StreamCall<RuntimeChangeInit>,
  ): Promise<void> {
    return new Promise((resolve, reject) => {
      const listener = (change: RuntimeChangeInit): void => {
        if (backlog() < MOST_UNSENT_CHANGES) void send(change);
        else reject(new RpcError(RpcCode.RESOURCE_EXHAUSTED, "the watcher fell too far behind"));
      };
      listener(everything);
      this.listeners.add(listener);
      signal.addEventListener("abort", () => {
        this.listeners.delete(listener);
        resolve();
      });
    });
  }
}
