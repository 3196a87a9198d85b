import type { Clock } from "#base/clock";
import { realMs } from "#base/time";

/** The default `minSyncPeriod` of kube-proxy. See pkg/proxy/apis/config/v1alpha1/defaults.go. */
const MIN_SYNC_PERIOD_MS = 1000;
/** The most items that may wait. Beyond that, all are released early, so that the queue stays bounded. */
const MAX_WAITING = 200_000;

/**
 * Delays changes as kube-proxy's rule syncs do. Items are released in order, no sooner than `delayMs` after they
 * arrive, and in at most one batch a second.
 */
export class SyncQueue<T> {
  private readonly waiting: { readonly dueMs: number; readonly item: T }[] = [];
  private lastReleaseMs = -Infinity;
  private isScheduled = false;

  constructor(
    private readonly delayMs: number,
    private readonly release: (items: T[]) => void,
    private readonly clock: Clock,
  ) {}

  add(item: T): void {
    this.waiting.push({ dueMs: this.clock.monotonicMs() + this.delayMs, item });
    if (this.waiting.length > MAX_WAITING) this.flush();
    this.scheduleRelease();
  }

  /** Releases everything now. */
  flush(): void {
    this.releaseFirst(this.waiting.length);
  }

  private releaseFirst(count: number): void {
    this.release(this.waiting.splice(0, count).map(({ item }) => item));
  }

  private scheduleRelease(): void {
    const [first] = this.waiting;
    if (this.isScheduled || !first) return;
    this.isScheduled = true;
    const atMs = Math.max(first.dueMs, this.lastReleaseMs + MIN_SYNC_PERIOD_MS);
    this.clock.after(realMs(Math.max(0, Math.ceil(atMs - this.clock.monotonicMs()))), () => {
      this.isScheduled = false;
      // A timer can fire a fraction of a millisecond early.
      const nowMs = Math.max(atMs, this.clock.monotonicMs());
      const notDue = this.waiting.findIndex(({ dueMs }) => dueMs > nowMs);
      const count = notDue < 0 ? this.waiting.length : notDue;
      if (count > 0) {
        this.lastReleaseMs = nowMs;
        this.releaseFirst(count);
      }
      this.scheduleRelease();
    });
  }
}
