import { onAbort } from "#base/abort";
import type { Clock } from "#base/clock";
import type { Random } from "#base/random";
import { realMs } from "#base/time";
import { HEALTHY_LINK, type LinkState } from "#protocol/messages/faults";
import type { Bus } from "./bus.ts";
import { RpcCode, RpcError } from "./rpc.ts";
import type { RpcClient } from "./rpc-client.ts";

const RETRANSMISSION = realMs(200);

/** The wire between a component and the control plane, which faults can slow, thin out or cut. */
export class Link {
  private current: LinkState = HEALTHY_LINK;
  /** What waits for a cut to end, in order. Callers' time limits bound it. */
  private readonly held = new Set<{ readonly deliver: () => void; readonly signal?: AbortSignal }>();

  constructor(
    private readonly clock: Clock,
    private readonly random: Random,
  ) {}

  get state(): LinkState {
    return this.current;
  }

  set state(state: LinkState) {
    this.current = state;
    const held = [...this.held];
    this.held.clear();
    for (const { deliver, signal } of held) this.carry(deliver, signal);
  }

  /** Delivers at once or late, unless the caller gives up during a cut. As in TCP, nothing is skipped. */
  carry(deliver: () => void, signal?: AbortSignal): void {
    const { cut, delayMs } = this.state;
    if (signal?.aborted) return;
    if (cut) {
      for (const each of this.held) if (each.signal?.aborted) this.held.delete(each);
      return void this.held.add({ deliver, signal });
    }
    if (delayMs === 0) deliver();
    else this.clock.after(realMs(delayMs), deliver);
  }

  /** Resolves once it is not cut, or the signal aborts. */
  async whole(signal: AbortSignal): Promise<void> {
    while (this.state.cut && !signal.aborted) await this.clock.sleep(RETRANSMISSION);
  }

  losesMessage(): boolean {
    const { cut, dropShare } = this.state;
    return cut || (dropShare > 0 && this.random.fraction() < dropShare);
  }
}

/** A client whose streaming calls cross a link. A caller of a cut one hears nothing until its own time limit. */
export const linkedRpcClient = (rpc: RpcClient, link: Link): RpcClient => ({
  call: (method, request, options) => rpc.call(method, request, options),
  reconnect: () => rpc.reconnect(),
  close: () => rpc.close(),

  async *stream(method, request, options = {}) {
    await new Promise<void>((resolve, reject) => {
      onAbort(options.signal, () => reject(new RpcError(RpcCode.CANCELLED, "cancelled")));
      link.carry(resolve, options.signal);
    });
    yield* rpc.stream(method, request, options);
  },

  duplex(method, options) {
    const call = rpc.duplex(method, options);
    const cancelled = new AbortController();
    return {
      ...call,
      send: (message) => link.carry(() => call.send(message), cancelled.signal),
      cancel() {
        cancelled.abort();
        call.cancel();
      },
    };
  },
});

/** A bus whose messages cross a link, and are lost while it is cut or lossy. */
export const linkedBus = (bus: Bus, link: Link): Bus => ({
  get maxPayloadBytes(): number {
    return bus.maxPayloadBytes;
  },
  publish(subject, payload) {
    if (!link.state.cut) bus.publish(subject, payload);
  },
  subscribe: (subject, listener) =>
    bus.subscribe(subject, (payload) => link.losesMessage() || listener(payload)),
  close: () => bus.close(),
});
