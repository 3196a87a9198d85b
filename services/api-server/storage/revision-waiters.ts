import type { Clock, Timer } from "#base/clock";
import { realMs } from "#base/time";
import { STORE_TIMEOUT, storeUnavailable } from "./store-client.ts";

interface Waiter {
  readonly revision: number;
  readonly deadlineMs: number;
  readonly resolve: () => void;
  readonly reject: (error: Error) => void;
}

/** The callers that wait for the store's watch to deliver a revision. Every write is one, so they share a timer. */
export class RevisionWaiters {
  /** Oldest first. */
  private waiters: Waiter[] = [];
  private timer: Timer | undefined;

  constructor(private readonly clock: Clock) {}

  /** Resolves when `release` gets that revision or a later one, and rejects if it does not within the timeout. */
  wait(revision: number): Promise<void> {
    return new Promise((resolve, reject) => {
      const deadlineMs = this.clock.monotonicMs() + STORE_TIMEOUT.ms;
      this.waiters.push({ revision, deadlineMs, resolve, reject });
      if (!this.timer) this.awaitOldest();
    });
  }

  release(revision: number): void {
    for (const waiter of this.take((each) => each.revision <= revision)) waiter.resolve();
  }

  private expire(): void {
    const nowMs = this.clock.monotonicMs();
    for (const { revision, reject } of this.take(({ deadlineMs }) => deadlineMs <= nowMs))
      reject(storeUnavailable(`its watch has not delivered revision ${revision}`));
  }

  private take(isDue: (waiter: Waiter) => boolean): Waiter[] {
    const due = this.waiters.filter(isDue);
    this.waiters = this.waiters.filter((waiter) => !isDue(waiter));
    this.awaitOldest();
    return due;
  }

  private awaitOldest(): void {
    this.timer?.cancel();
    const [oldest] = this.waiters;
    const leftMs = oldest && Math.max(0, Math.ceil(oldest.deadlineMs - this.clock.monotonicMs()));
    this.timer = leftMs === undefined ? undefined : this.clock.after(realMs(leftMs), () => this.expire());
  }
}
