import { createHistogram } from "node:perf_hooks";
import { countLatency, latencySummary, type LatencyBuckets } from "#load/latency-buckets";
import type { LoadProgressInit, PodResultInit } from "#proto/load";
import type { ConnectFailure } from "#protocol/messages/gateway";

export type Cause = ConnectFailure | "reset" | "not-http" | "proxy-down";

/** How one request ended. */
export type Outcome = ({ readonly status: number } | { readonly cause: Cause }) & {
  /** Absent if it was routed to none. */
  readonly pod?: string;
  /** How long it waited for the proxy to route it. */
  readonly heldMs?: number;
};

/** An outcome, as it is counted. */
export interface Ending {
  readonly failure?: Cause | "status";
  readonly status?: number;
  readonly pod?: string;
  readonly latencyMs?: number;
  readonly latenessMs: number;
}

const FIRST_ERROR_STATUS = 400;

export function endingOf(outcome: Outcome, latencyMs: number, leftLateMs: number): Ending {
  const { pod, heldMs = 0 } = outcome;
  const latenessMs = leftLateMs + heldMs;
  if ("status" in outcome) {
    const { status } = outcome;
    return {
      failure: status < FIRST_ERROR_STATUS ? undefined : "status",
      status,
      pod,
      latencyMs,
      latenessMs,
    };
  }
  // Counting instant refusals, or leaving time-outs out, would make a broken Service look fast.
  return {
    failure: outcome.cause,
    pod,
    latencyMs: outcome.cause === "timeout" ? latencyMs : undefined,
    latenessMs,
  };
}

type Counts = Record<string, number>;

const count = (counts: Counts, key: string | number): void => void (counts[key] = (counts[key] ?? 0) + 1);

interface PodTally {
  requests: number;
  failed: number;
  readonly failuresByCause: Counts;
  readonly latency: LatencyBuckets;
}

/** The totals of a run, in memory that does not grow with its length. */
export class Tally {
  private sent = 0;
  private ok = 0;
  private failed = 0;
  private maxLatenessMs = 0;
  private readonly latencyMicros = createHistogram();
  private readonly causes: Counts = {};
  private readonly statuses: Counts = {};
  private readonly pods = new Map<string, PodTally>();

  get inFlight(): number {
    return this.sent - this.ok - this.failed;
  }

  left(): void {
    this.sent++;
  }

  ended(ending: Ending): void {
    const { failure, status, pod, latencyMs, latenessMs } = ending;
    this.maxLatenessMs = Math.max(this.maxLatenessMs, latenessMs);
    if (status !== undefined) count(this.statuses, status);
    if (latencyMs !== undefined) this.latencyMicros.record(Math.max(1, Math.round(latencyMs * 1000)));
    if (pod !== undefined) this.endedAt(pod, ending);
    if (!failure) return void this.ok++;
    this.failed++;
    count(this.causes, failure);
  }

  totals(): LoadProgressInit {
    const { sent, ok, failed, maxLatenessMs, latencyMicros } = this;
    const percentileMs = (rank: number): number => latencyMicros.percentile(rank) / 1000;
    const pods = [...this.pods].map(([pod, { latency, failuresByCause, ...counts }]): PodResultInit => ({
      pod,
      ...counts,
      failuresByCause: { ...failuresByCause },
      latencyMs: latencySummary([latency]),
    }));
    return {
      sent,
      ok,
      failed,
      maxLatenessMs,
      pods,
      latencyMs: { p50: percentileMs(50), p99: percentileMs(99), max: percentileMs(100) },
      failuresByCause: { ...this.causes },
      responsesByStatus: { ...this.statuses },
    };
  }

  private endedAt(name: string, { failure, latencyMs }: Ending): void {
    const pod = this.pods.get(name) ?? { requests: 0, failed: 0, failuresByCause: {}, latency: {} };
    this.pods.set(name, pod);
    pod.requests++;
    if (latencyMs !== undefined) countLatency(pod.latency, latencyMs);
    if (!failure) return;
    pod.failed++;
    count(pod.failuresByCause, failure);
  }
}
