import { countLatency, type LatencyBuckets } from "../latency-buckets.ts";
import type { FailureGroupInit, LoadSecondInit } from "#proto/load";
import type { RequestResult } from "./run-totals.ts";

/** A request that was sent later than this counts as late: the host, not the Service, kept it waiting. */
const LATE_MS = 100;
const VERY_LATE_MS = 1000;

interface Second {
  readonly atMs: number;
  sent: number;
  ended: number;
  late: number;
  veryLate?: number;
  readonly latencyBuckets: LatencyBuckets;
  failedLatencyBuckets?: LatencyBuckets;
  readonly failures: Map<string, FailureGroupInit & { count: number }>;
}

/**
 * Counts results by the wall-clock second in which each request was due, since that second's events explain
 * its outcome. It holds only the seconds that have not been taken.
 */
export class PerSecondResults {
  private readonly open = new Map<number, Second>();
  private nextMs: number;

  constructor(startEpochMs: number) {
    this.nextMs = startEpochMs - (startEpochMs % 1000);
  }

  countSent(dueEpochMs: number): void {
    this.of(dueEpochMs).sent++;
  }

  countResult(dueEpochMs: number, { failure, pod = "", latencyMs, latenessMs }: RequestResult): void {
    const second = this.of(dueEpochMs);
    second.ended++;
    if (latenessMs > LATE_MS) second.late++;
    if (latenessMs > VERY_LATE_MS) second.veryLate = (second.veryLate ?? 0) + 1;
    if (latencyMs !== undefined) countLatency(second.latencyBuckets, latencyMs);
    if (!failure) return;
    if (latencyMs !== undefined) countLatency((second.failedLatencyBuckets ??= {}), latencyMs);
    const key = `${failure} ${pod}`;
    const group = second.failures.get(key) ?? {
      cause: failure,
      pod,
      count: 0,
      firstAtMs: Math.round(dueEpochMs),
    };
    group.count++;
    second.failures.set(key, group);
  }

  /** Whether `take` would return a second. */
  hasEnded(beforeEpochMs: number): boolean {
    if (this.nextMs + 1000 > beforeEpochMs) return false;
    const { ended, sent } = this.of(this.nextMs);
    return ended === sent;
  }

  /** Removes and returns the seconds before that time whose requests have all ended, in order and with no gap. */
  take(beforeEpochMs: number): LoadSecondInit[] {
    const closed: LoadSecondInit[] = [];
    for (; this.hasEnded(beforeEpochMs); this.nextMs += 1000) {
      const { ended: _, failures, ...second } = this.of(this.nextMs);
      this.open.delete(this.nextMs);
      closed.push({ ...second, failures: [...failures.values()] });
    }
    return closed;
  }

  private of(epochMs: number): Second {
    const atMs = Math.floor(epochMs / 1000) * 1000;
    let second = this.open.get(atMs);
    if (!second) {
      second = { atMs, sent: 0, ended: 0, late: 0, latencyBuckets: {}, failures: new Map() };
      this.open.set(atMs, second);
    }
    return second;
  }
}
