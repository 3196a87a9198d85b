import type { RuntimeChangeInit } from "#proto/node";
import { RpcCode, RpcError } from "#transport/rpc";
import type { StreamCall } from "#transport/rpc-server";

/** The most changes that a watcher may fall behind before it is dropped. Its next watch begins with a full snapshot. */
const MAX_UNSENT_CHANGES = 10_000;

/** Sends changes of sandboxes and containers to the node agents that watch this runtime. */
export class ChangeBroadcaster {
  private readonly listeners = new Set<(change: RuntimeChangeInit) => void>();

  broadcast(change: RuntimeChangeInit): void {
    for (const listener of this.listeners) listener(change);
  }

  /** Serves one watch: sends the snapshot, and then each change until the call ends. */
  serve(
    snapshot: RuntimeChangeInit,
    { send, backlog, signal }: StreamCall<RuntimeChangeInit>,
  ): Promise<void> {
    return new Promise((resolve, reject) => {
      const listener = (change: RuntimeChangeInit): void => {
        if (backlog() < MAX_UNSENT_CHANGES) void send(change);
        else reject(new RpcError(RpcCode.RESOURCE_EXHAUSTED, "the watcher fell too far behind"));
      };
      listener(snapshot);
      this.listeners.add(listener);
      signal.addEventListener("abort", () => {
        this.listeners.delete(listener);
        resolve();
      });
    });
  }
}
