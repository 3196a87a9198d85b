import { onAbort } from "#base/abort";
import type { Clock } from "#base/clock";
import type { Random } from "#base/random";
import { realMs } from "#base/time";
import { HEALTHY_LINK, type LinkState } from "#protocol/messages/faults";
import type { Bus } from "./bus.ts";
import { RpcCode, RpcError } from "./rpc.ts";
import type { RpcClient } from "./rpc-client.ts";

const RECONNECT_POLL_PERIOD = realMs(200);

/** A component's network link to the control plane. Faults can delay its traffic, drop a share of it, or cut it. */
export class Link {
  private current: LinkState = HEALTHY_LINK;
  /** The deliveries that wait for a cut or a hold to end, in order. Callers' timeouts bound their number. */
  private readonly held = new Set<{ readonly deliver: () => void; readonly signal?: AbortSignal }>();
  /** The messages that came during a hold, which lasts only for the moments around a pause. */
  private readonly arrived: (() => void)[] = [];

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
    for (const { deliver, signal } of held) this.transmit(deliver, signal);
    for (const deliver of this.arrived.splice(0)) this.receive(deliver);
  }

  /**
   * Calls `deliver` at once, or after the delay or the cut, unless the caller gives up during a cut. As in TCP,
   * nothing is skipped.
   */
  transmit(deliver: () => void, signal?: AbortSignal): void {
    const { cut, held, delayMs } = this.state;
    if (signal?.aborted) return;
    if (cut || held) {
      for (const each of this.held) if (each.signal?.aborted) this.held.delete(each);
      this.held.add({ deliver, signal });
      return;
    }
    if (delayMs === 0) deliver();
    else this.clock.after(realMs(delayMs), deliver);
  }

  /** Resolves once the link is not cut, or the signal aborts. */
  async untilConnected(signal: AbortSignal): Promise<void> {
    while (this.state.cut && !signal.aborted) await this.clock.sleep(RECONNECT_POLL_PERIOD);
  }

  /** Calls `deliver` unless the message is lost. During a hold, the state that follows decides that. */
  receive(deliver: () => void): void {
    if (this.state.held) this.arrived.push(deliver);
    else if (!this.losesMessage()) deliver();
  }

  losesMessage(): boolean {
    const { cut, dropShare } = this.state;
    return cut || (dropShare > 0 && this.random.fraction() < dropShare);
  }
}

/**
 * Returns a client whose streaming calls cross a link. While the link is cut, a caller hears nothing until its own
 * timeout.
 */
export const linkedRpcClient = (rpc: RpcClient, link: Link): RpcClient => ({
  call: (method, request, options) => rpc.call(method, request, options),
  reconnect: () => rpc.reconnect(),
  close: () => rpc.close(),

  async *stream(method, request, options = {}) {
    await new Promise<void>((resolve, reject) => {
      onAbort(options.signal, () => reject(new RpcError(RpcCode.CANCELLED, "cancelled")));
      link.transmit(resolve, options.signal);
    });
    yield* rpc.stream(method, request, options);
  },

  duplex(method, options) {
    const call = rpc.duplex(method, options);
    const cancelled = new AbortController();
    return {
      ...call,
      send: (message) => link.transmit(() => call.send(message), cancelled.signal),
      cancel() {
        cancelled.abort();
        call.cancel();
      },
    };
  },
});

/** Returns a bus whose messages cross a link, and are lost while it is cut or lossy. */
export const linkedBus = (bus: Bus, link: Link): Bus => ({
  get maxPayloadBytes(): number {
    return bus.maxPayloadBytes;
  },
  publish(subject, payload) {
    if (!link.state.cut) bus.publish(subject, payload);
  },
  subscribe: (subject, listener) =>
    bus.subscribe(subject, (payload) => link.receive(() => listener(payload))),
  close: () => bus.close(),
});
