import type { Clock, Timer } from "#base/clock";
import { realMs } from "#base/time";
import { ApiError } from "#kube/api-error";

/** The delay while the server is paused: longer than any pause, so that requests wait for the delay that follows. */
export const HOLD_MS = 2 ** 31 - 1;

interface Held {
  readonly arrivedMs: number;
  readonly release: () => void;
}

/** The effect of `delay api-server`: holds each request for a while, and releases them in the order that they came. */
export class RequestDelay {
  private delayMs = 0;
  private readonly held = new Set<Held>();
  private timer: Timer | undefined;

  constructor(private readonly clock: Clock) {}

  get isActive(): boolean {
    return this.delayMs > 0;
  }

  /** Sets the delay. It also applies to the requests that are already held, so `heal` releases them all. */
  set(delayMs: number): void {
    this.delayMs = delayMs;
    this.releaseDue();
  }

  /**
   * Waits out the delay. Rejects if the caller has given up by then, so that its request is not carried out without
   * its knowledge.
   */
  async wait(signal: AbortSignal): Promise<void> {
    await new Promise<void>((release) => {
      this.held.add({ arrivedMs: this.clock.monotonicMs(), release });
      if (!this.timer) this.releaseDue();
    });
    if (signal.aborted)
      throw new ApiError(504, "Timeout", "the client gave up while the API server was delayed");
  }

  private releaseDue(): void {
    this.timer?.cancel();
    this.timer = undefined;
    for (const request of this.held) {
      const leftMs = request.arrivedMs + this.delayMs - this.clock.monotonicMs();
      if (leftMs > 0) {
        this.timer = this.clock.after(realMs(leftMs), () => this.releaseDue());
        return;
      }
      this.held.delete(request);
      request.release();
    }
  }
}
