import { countsText, mostFirst } from "#base/amounts";
import { formatTable } from "#base/text";
import type { LoadProgress } from "#proto/load";
import { latencySummary } from "./latency-buckets.ts";
import { failuresByCause, percentilesOf, podsIn, type SecondResult } from "./results.ts";

/** The output of `load -o json`. `complete` is false if the load was interrupted. */
export function loadResult(progress: LoadProgress, seconds: readonly SecondResult[]): object {
  const { sent, ok, failed, latencyMs, responsesByStatus } = progress;
  const pods = podsIn(progress);
  return {
    sent,
    ok,
    failed,
    latencyMs: percentilesOf(latencyMs),
    failuresByCause: progress.failuresByCause,
    requestsByPod: Object.fromEntries(pods.map(({ pod, requests }) => [pod, requests])),
    failuresByPod: Object.fromEntries(pods.flatMap(({ pod, failed }) => (failed > 0 ? [[pod, failed]] : []))),
    responsesByStatus,
    maxLatenessMs: Math.round(progress.maxLatenessMs * 100) / 100,
    elapsedMs: Math.round(progress.elapsedMs),
    complete: progress.final,
    pods,
    seconds: seconds.map((second) => ({
      at: new Date(second.atMs).toISOString(),
      sent: second.sent,
      failed: second.failed,
      late: second.late,
      failuresByCause: failuresByCause([second]),
      latencyMs: percentilesOf(latencySummary([second.latencyBuckets])),
    })),
  };
}

export function progressLine({ elapsedMs, sent, ok, failed, latencyMs }: LoadProgress): string {
  const latency = Object.entries(percentilesOf(latencyMs)).map(
    ([key, ms]: [string, number]) => `${key} ${ms.toFixed(1)}`,
  );
  return `${Math.round(elapsedMs / 1000)} s: ${sent} sent, ${ok} ok, ${failed} failed; ${latency.join(", ")} ms`;
}

export function loadSummary(progress: LoadProgress): string {
  const table = (heading: string[], rows: (string | number)[][]): string[] =>
    rows.length === 0 ? [] : [formatTable([heading, ...rows.map((row) => row.map(String))])];
  const pods = podsIn(progress)
    .sort((a, b) => b.requests - a.requests)
    .map(({ pod, requests, failuresByCause, latencyMs: { p50, p99 } }) => [
      ...[pod, requests, p50.toFixed(1), p99.toFixed(1)],
      countsText(failuresByCause),
    ]);
  return [
    `${progress.final ? "" : "Interrupted after "}${progressLine(progress)}`,
    ...table(["FAILURE", "REQUESTS"], mostFirst(progress.failuresByCause)),
    ...table(["POD", "REQUESTS", "P50 MS", "P99 MS", "FAILURES"], pods),
  ].join("\n\n");
}
