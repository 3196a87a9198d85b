// The load generator's messages as plain data, for JSON and for pages.
import { sum } from "#base/collections";
import type { LatencyInit, LoadProgress, PodResultInit } from "#proto/load";
import type { LatencyBuckets } from "./latency-buckets.ts";

export interface Percentiles {
  readonly p50: number;
  readonly p99: number;
  readonly max: number;
}

type Counts = Readonly<Record<string, number>>;

/** The requests that failed for one cause at one pod. */
export interface FailureGroup {
  readonly cause: string;
  readonly pod: string;
  readonly count: number;
  readonly firstAtMs: number;
  /** Set in the results of several seconds. */
  readonly lastAtMs?: number;
}

/** The requests that were due in one wall-clock second or, in a long simulated run, in several. */
export interface SecondResult {
  readonly atMs: number;
  /** Absent for one second. */
  readonly spanMs?: number;
  readonly sent: number;
  readonly failed: number;
  /** The requests that were sent over 100 ms behind schedule. */
  readonly late: number;
  /** Those of them that were over a second behind. Absent if there were none. */
  readonly veryLate?: number;
  /** The failures by cause and pod. `pod` is empty for requests that were routed to none. */
  readonly failures: readonly FailureGroup[];
  readonly latencyBuckets: LatencyBuckets;
  /** The part of `latencyBuckets` that is of failed requests. */
  readonly failedLatencyBuckets?: LatencyBuckets;
}

export interface PodResult {
  readonly pod: string;
  readonly requests: number;
  readonly failed: number;
  readonly failuresByCause: Counts;
  readonly latencyMs: Percentiles;
}

/** The totals of one request of a mix. */
export interface MixedRequestResult extends Omit<PodResult, "pod"> {
  readonly name: string;
  readonly responsesByStatus: Counts;
}

const rounded = (ms: number | null | undefined): number => Math.round((ms ?? 0) * 100) / 100;

export const percentilesOf = (latency: LatencyInit | null | undefined): Percentiles => ({
  p50: rounded(latency?.p50),
  p99: rounded(latency?.p99),
  max: rounded(latency?.max),
});

export const endOf = ({ atMs, spanMs = 1000 }: Pick<SecondResult, "atMs" | "spanMs">): number =>
  atMs + spanMs;

/** A time in the last second in which a request of the group failed. */
export const lastFailureOf = ({ lastAtMs }: FailureGroup, result: SecondResult): number =>
  lastAtMs ?? endOf(result) - 1000;

/** The end of the last second in which a request of the group failed. */
export const failedUntilMs = (group: FailureGroup, result: SecondResult): number =>
  result.atMs + 1000 * (Math.floor((lastFailureOf(group, result) - result.atMs) / 1000) + 1);

export const secondsIn = ({ seconds }: Pick<LoadProgress, "seconds">): SecondResult[] =>
  seconds.map((second) => {
    const failures = (second.failures ?? []).map(({ cause, pod, count, firstAtMs, lastAtMs }) => ({
      cause: cause ?? "",
      pod: pod ?? "",
      count: count ?? 0,
      firstAtMs: firstAtMs ?? 0,
      ...(lastAtMs ? { lastAtMs } : {}),
    }));
    return {
      atMs: second.atMs ?? 0,
      ...(second.spanMs && second.spanMs !== 1000 ? { spanMs: second.spanMs } : {}),
      sent: second.sent ?? 0,
      failed: sum(failures, ({ count }) => count),
      late: second.late ?? 0,
      ...(second.veryLate ? { veryLate: second.veryLate } : {}),
      failures,
      latencyBuckets: { ...second.latencyBuckets },
      ...(failures.length > 0 && { failedLatencyBuckets: { ...second.failedLatencyBuckets } }),
    };
  });

const subtotalsOf = ({
  requests,
  failed,
  failuresByCause,
  latencyMs,
}: PodResultInit): Omit<PodResult, "pod"> => ({
  requests: requests ?? 0,
  failed: failed ?? 0,
  failuresByCause: { ...failuresByCause },
  latencyMs: percentilesOf(latencyMs),
});

export const podsIn = ({ pods }: LoadProgress): PodResult[] =>
  pods.map((each) => ({ pod: each.pod ?? "", ...subtotalsOf(each) }));

export const requestsIn = ({ requests }: LoadProgress): MixedRequestResult[] =>
  requests.map((request) => ({
    name: request.name ?? "",
    ...subtotalsOf(request),
    responsesByStatus: { ...request.responsesByStatus },
  }));

export function failuresByCause(seconds: readonly SecondResult[]): Counts {
  const counts: Record<string, number> = {};
  for (const { cause, count } of seconds.flatMap(({ failures }) => failures))
    counts[cause] = (counts[cause] ?? 0) + count;
  return counts;
}
