import { createHistogram } from "node:perf_hooks";
import type { ConnectFailure } from "#cluster/gateway";
import type { LoadProgressInit } from "#proto/load";

export type Cause = ConnectFailure | "reset" | "not-http" | "proxy-down";

/** How one request ended. */
export type Outcome = ({ readonly status: number } | { readonly cause: Cause }) & {
  /** Absent if it was routed to none. */
  readonly pod?: string;
  /** How long it waited for the proxy to route it. */
  readonly heldMs?: number;
};

const FIRST_ERROR_STATUS = 400;

class Counts extends Map<string, number> {
  add(key: string | undefined): void {
    if (key !== undefined) this.set(key, (this.get(key) ?? 0) + 1);
  }
}

/** The totals of a run, in memory that does not grow with its length. */
export class Tally {
  private sent = 0;
  private ok = 0;
  private failed = 0;
  private maxLatenessMs = 0;
  private readonly latencyMicros = createHistogram();
  private readonly causes = new Counts();
  private readonly statuses = new Counts();
  private readonly pods = new Counts();
  private readonly failingPods = new Counts();

  get inFlight(): number {
    return this.sent - this.ok - this.failed;
  }

  left(): void {
    this.sent++;
  }

  ended(outcome: Outcome, latencyMs: number, latenessMs: number): void {
    this.maxLatenessMs = Math.max(this.maxLatenessMs, latenessMs + (outcome.heldMs ?? 0));
    const answered = "status" in outcome;
    if (answered) this.statuses.add(String(outcome.status));
    // Counting instant refusals, or leaving time-outs out, would make a broken Service look fast.
    if (answered || outcome.cause === "timeout")
      this.latencyMicros.record(Math.max(1, Math.round(latencyMs * 1000)));
    this.pods.add(outcome.pod);
    if (answered && outcome.status < FIRST_ERROR_STATUS) return void this.ok++;
    this.failed++;
    this.causes.add(answered ? "status" : outcome.cause);
    this.failingPods.add(outcome.pod);
  }

  totals(): LoadProgressInit {
    const { sent, ok, failed, maxLatenessMs, latencyMicros } = this;
    const percentileMs = (rank: number): number => latencyMicros.percentile(rank) / 1000;
    return {
      sent,
      ok,
      failed,
      maxLatenessMs,
      latencyMs: { p50: percentileMs(50), p99: percentileMs(99), max: percentileMs(100) },
      failuresByCause: Object.fromEntries(this.causes),
      responsesByStatus: Object.fromEntries(this.statuses),
      requestsByPod: Object.fromEntries(this.pods),
      failuresByPod: Object.fromEntries(this.failingPods),
    };
  }
}
