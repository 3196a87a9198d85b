import type { LoadProgress } from "#proto/load";
import { formatTable } from "./terminal.ts";

const rounded = (ms = 0): number => Math.round(ms * 100) / 100;

/** What `load -o json` prints. `complete` is false if it was interrupted. */
export function loadResult(progress: LoadProgress): object {
  const { sent, ok, failed, latencyMs, failuresByCause, requestsByPod } = progress;
  return {
    ...{ sent, ok, failed },
    latencyMs: { p50: rounded(latencyMs?.p50), p99: rounded(latencyMs?.p99), max: rounded(latencyMs?.max) },
    failuresByCause,
    requestsByPod,
    failuresByPod: progress.failuresByPod,
    responsesByStatus: progress.responsesByStatus,
    maxLatenessMs: rounded(progress.maxLatenessMs),
    elapsedMs: Math.round(progress.elapsedMs),
    complete: progress.final,
  };
}

export function progressLine({ elapsedMs, sent, ok, failed, latencyMs }: LoadProgress): string {
  const latency = (["p50", "p99", "max"] as const).map(
    (key) => `${key} ${(latencyMs?.[key] ?? 0).toFixed(1)}`,
  );
  return `${Math.round(elapsedMs / 1000)} s: ${sent} sent, ${ok} ok, ${failed} failed; ${latency.join(", ")} ms`;
}

export function loadSummary(progress: LoadProgress): string {
  const counts = (heading: string, by: Readonly<Record<string, number>>): string[] => {
    const rows = Object.entries(by).sort(([, a], [, b]) => b - a);
    return rows.length === 0
      ? []
      : [formatTable([[heading, "REQUESTS"], ...rows.map((row) => row.map(String))])];
  };
  return [
    `${progress.final ? "" : "Interrupted after "}${progressLine(progress)}`,
    ...counts("FAILURE", progress.failuresByCause),
    ...counts("POD", progress.requestsByPod),
  ].join("\n\n");
}
