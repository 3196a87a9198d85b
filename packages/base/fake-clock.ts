import { Clock, type TimeSource, type Timer } from "./clock.ts";
import type { SpeedHistory } from "./time.ts";

const settle = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

class ManualTime implements TimeSource {
  private readonly timers = new Set<{ readonly dueMs: number; readonly callback: () => void }>();

  constructor(private nowMs: number) {}

  epochMs(): number {
    return this.nowMs;
  }

  monotonicMs(): number {
    return this.nowMs;
  }

  setTimer(delayMs: number, callback: () => void): Timer {
    const timer = { dueMs: this.nowMs + Math.max(0, delayMs), callback };
    this.timers.add(timer);
    return { cancel: () => void this.timers.delete(timer) };
  }

  nextTurn(callback: () => void): void {
    setImmediate(callback);
  }

  async advance(ms: number): Promise<void> {
    const endMs = this.nowMs + ms;
    for (;;) {
      await settle();
      const [next] = [...this.timers].sort((a, b) => a.dueMs - b.dueMs);
      if (!next || next.dueMs > endMs) break;
      this.timers.delete(next);
      this.nowMs = next.dueMs;
      next.callback();
    }
    this.nowMs = endMs;
  }
}

/** A clock that moves only when a test says so. */
export class FakeClock extends Clock {
  private readonly time: ManualTime;
  private speeds: SpeedHistory = [];

  constructor(start = "2026-01-01T00:00:00Z") {
    const time = new ManualTime(Date.parse(start));
    super(time);
    this.time = time;
  }

  /** Passes real time: fires due timers in order, and lets the promises that they wake run. */
  advance(ms: number): Promise<void> {
    return this.time.advance(ms);
  }

  setSpeed(speed: number): void {
    this.speeds = [...this.speeds, { atMs: this.time.epochMs(), speed }];
    this.setSpeedHistory(this.speeds);
  }
}
