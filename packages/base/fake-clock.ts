import { Clock, type TimeSource, type Timer } from "./clock.ts";
import { Heap } from "./heap.ts";
import type { SpeedHistory } from "./time.ts";

interface PendingTimer {
  readonly dueMs: number;
  /** Timers that are due together fire in the order that they were set. */
  readonly order: number;
  readonly callback: () => void;
}

class ManualTime implements TimeSource {
  private readonly timers = new Heap<PendingTimer>((a, b) => a.dueMs - b.dueMs || a.order - b.order);
  private timersSet = 0;
  private pendingTurns = 0;

  constructor(private nowMs: number) {}

  epochMs(): number {
    return this.nowMs;
  }

  monotonicMs(): number {
    return this.nowMs;
  }

  setTimer(delayMs: number, callback: () => void): Timer {
    const timer = { dueMs: this.nowMs + Math.max(0, delayMs), order: this.timersSet++, callback };
    this.timers.add(timer);
    return { cancel: () => this.timers.delete(timer) };
  }

  nextTurn(callback: () => void): void {
    this.pendingTurns += 1;
    setImmediate(() => {
      this.pendingTurns -= 1;
      callback();
    });
  }

  async advance(ms: number): Promise<void> {
    const endMs = this.nowMs + ms;
    for (;;) {
      await this.untilIdle();
      const next = this.timers.peek();
      if (!next || next.dueMs > endMs) break;
      this.timers.delete(next);
      this.nowMs = next.dueMs;
      next.callback();
    }
    // A second caller may have gone further meanwhile.
    this.nowMs = Math.max(this.nowMs, endMs);
  }

  /** Resolves once all that is left to do waits for a timer, or for real input. */
  private async untilIdle(): Promise<void> {
    do await new Promise((resolve) => setImmediate(resolve));
    while (this.pendingTurns > 0);
  }
}

/** A clock that moves only when it is told to: in unit tests, and in the simulator. */
export class FakeClock extends Clock {
  private readonly time: ManualTime;
  private speeds: SpeedHistory = [];

  constructor(start = "2026-01-01T00:00:00Z") {
    const time = new ManualTime(Date.parse(start));
    super(time);
    this.time = time;
  }

  /** Passes time: fires due timers in order, and lets the work that each one starts finish before the next. */
  advance(ms: number): Promise<void> {
    return this.time.advance(ms);
  }

  setSpeed(speed: number): void {
    this.speeds = [...this.speeds, { atMs: this.time.epochMs(), speed }];
    this.setSpeedHistory(this.speeds);
  }
}
