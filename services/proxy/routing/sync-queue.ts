import type { Clock } from "#base/clock";
import { realMs } from "#base/time";

/** kube-proxy's default minimum sync period. */
const MIN_SYNC_PERIOD_MS = 1000;
/** Past this many, what waits is released early rather than held without bound. */
const MAX_WAITING = 200_000;

/** Releases each item no sooner than `delayMs` after it came, in order, and at most one batch a second. */
export class SyncQueue<T> {
  private readonly waiting: { readonly dueMs: number; readonly item: T }[] = [];
  private lastReleaseMs = -Infinity;
  private armed = false;

  constructor(
    private readonly delayMs: number,
    private readonly release: (items: T[]) => void,
    private readonly clock: Clock,
  ) {}

  add(item: T): void {
    if (this.waiting.push({ dueMs: this.clock.monotonicMs() + this.delayMs, item }) > MAX_WAITING)
      this.flush();
    this.arm();
  }

  /** Releases everything now. */
  flush(): void {
    this.releaseFirst(this.waiting.length);
  }

  private releaseFirst(count: number): void {
    this.release(this.waiting.splice(0, count).map(({ item }) => item));
  }

  private arm(): void {
    const [first] = this.waiting;
    if (this.armed || !first) return;
    this.armed = true;
    const atMs = Math.max(first.dueMs, this.lastReleaseMs + MIN_SYNC_PERIOD_MS);
    this.clock.after(realMs(Math.max(0, Math.ceil(atMs - this.clock.monotonicMs()))), () => {
      this.armed = false;
      // A timer can fire a fraction of a millisecond early.
      const nowMs = Math.max(atMs, this.clock.monotonicMs());
      const notDue = this.waiting.findIndex(({ dueMs }) => dueMs > nowMs);
      const count = notDue < 0 ? this.waiting.length : notDue;
      if (count > 0) {
        this.lastReleaseMs = nowMs;
        this.releaseFirst(count);
      }
      this.arm();
    });
  }
}
