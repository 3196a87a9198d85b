import type { RuntimeChangeInit } from "#proto/node";
import { RpcCode, RpcError } from "#transport/rpc";
import type { StreamCall } from "#transport/rpc-server";

/** A watcher this far behind is dropped. It gets everything afresh when it watches again. */
const MAX_UNSENT_CHANGES = 10_000;

export class ChangeBroadcaster {
  private readonly listeners = new Set<(change: RuntimeChangeInit) => void>();

  broadcast(change: RuntimeChangeInit): void {
    for (const listener of this.listeners) listener(change);
  }

  /** Sends `everything`, then each change until the call ends. */
  serve(
    everything: RuntimeChangeInit,
    { send, backlog, signal }: StreamCall<RuntimeChangeInit>,
  ): Promise<void> {
    return new Promise((resolve, reject) => {
      const listener = (change: RuntimeChangeInit): void => {
        if (backlog() < MAX_UNSENT_CHANGES) void send(change);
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
