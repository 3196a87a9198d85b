// The charts of a run: requests, replicas and usage.
import { mostFirst } from "#base/amounts";
import { groupBy, sum } from "#base/collections";
import type { Chart, Point, Series } from "#charts/model";
import { largestOf } from "#charts/scales";
import { replicaSeries } from "#judge/availability";
import type { RecordedContainer, RecordedLoad, Timeline, UsageSample } from "#record/record";
import { percentileMs } from "#load/latency-buckets";
import { failuresByCause, type SecondResult } from "#load/results";
import { namerOf, type ContainerGroup } from "./containers.ts";

/** The longest period that one usage sample is drawn over. A later reading leaves a gap. */
const MAX_SAMPLE_MS = 10_000;

type BySecond<T> = readonly (readonly [atMs: number, items: readonly T[]])[];

const bySecond = <T extends { readonly atMs: number }>(items: readonly T[]): BySecond<T> =>
  [...groupBy(items, ({ atMs }) => atMs)].sort(([a], [b]) => a - b);

/** A point for each change, and a gap wherever a second is missing. */
function pointsOf<T>(seconds: BySecond<T>, valueOf: (items: readonly T[]) => number | undefined): Point[] {
  return seconds
    .flatMap(([atMs, items], index): Point[] => {
      const value = valueOf(items);
      const point: Point = [atMs, value === undefined ? null : Math.round(value * 100) / 100];
      return seconds[index + 1]?.[0] === atMs + 1000 ? [point] : [point, [atMs + 1000, null]];
    })
    .filter(([, value], index, all) => value !== (all[index - 1]?.[1] ?? null));
}

const chart = (title: string, unit: Chart["unit"], series: readonly Series[]): Chart[] => {
  const drawn = series.filter(({ points }) => points.length > 0);
  return drawn.length > 0 ? [{ type: "chart", title, unit, series: drawn }] : [];
};

/** The charts of requests, failures and latency for the loads of one name. */
export function requestCharts(name: string, loads: readonly RecordedLoad[]): Chart[] {
  const all = loads.flatMap(({ seconds }) => seconds);
  const seconds = bySecond(all);
  const total = (of: (second: SecondResult) => number): Point[] =>
    pointsOf(seconds, (parts) => sum(parts, of));
  const latency = (rank: number): Point[] =>
    pointsOf(seconds, (parts) =>
      percentileMs(
        parts.map(({ latencyBuckets }) => latencyBuckets),
        rank,
      ),
    );
  return [
    chart(`Requests: ${name}`, "perSecond", [
      { label: "sent", points: total(({ sent }) => sent), filled: true },
      { label: "succeeded", points: total(({ sent, failed }) => sent - failed), tone: "good" },
    ]),
    chart(
      `Failures: ${name}`,
      "perSecond",
      mostFirst(failuresByCause(all)).map(([cause], index) => ({
        label: cause,
        points: total((second) => failuresByCause([second])[cause] ?? 0),
        tone: (["bad", "warn", "leaving"] as const)[index],
        filled: true,
      })),
    ),
    chart(`Latency: ${name}`, "ms", [
      { label: "p50", points: latency(50) },
      { label: "p99", points: latency(99) },
    ]),
  ].flat();
}

export function replicaChart(timeline: Timeline, workload: string): Chart[] {
  const series = replicaSeries(timeline, workload);
  const points = (key: "desired" | "ready" | "available"): Point[] =>
    series.map((each) => [each.atMs, each[key]]);
  return chart(`Replicas: ${namerOf(timeline)(workload)}`, "count", [
    { label: "available", points: points("available"), tone: "good", filled: true },
    { label: "ready", points: points("ready"), tone: "busy" },
    { label: "desired", points: points("desired"), tone: "warn" },
  ]);
}

interface UsageInSecond {
  readonly atMs: number;
  readonly sample: UsageSample;
  readonly container: RecordedContainer;
}

/**
 * Spreads a container's samples over whole seconds. Pods are read at different moments, so a sample stands for each
 * second whose middle it covers.
 */
const usageBySecondOf = (container: RecordedContainer): UsageInSecond[] =>
  container.usage.flatMap((sample) => {
    const first = Math.round((sample.atMs - Math.min(sample.overMs, MAX_SAMPLE_MS)) / 1000);
    const length = Math.round(sample.atMs / 1000) - first;
    return Array.from({ length }, (_, index) => ({ atMs: (first + index) * 1000, sample, container }));
  });

export function usageCharts({ name, containers }: ContainerGroup): Chart[] {
  const seconds = bySecond(containers.flatMap(usageBySecondOf));
  const most = (of: (use: UsageInSecond) => number | undefined): Point[] =>
    pointsOf(seconds, (uses) => {
      const values = uses.flatMap((use) => of(use) ?? []);
      return values.length > 0 ? largestOf(values) : undefined;
    });
  const bounds = (key: "cpuMillis" | "memoryBytes"): Series[] => [
    { label: "request", points: most(({ container }) => container.requests[key]), tone: "idle" },
    { label: "limit", points: most(({ container }) => container.limits[key]), tone: "bad" },
  ];
  const mean = pointsOf(seconds, (uses) => sum(uses, ({ sample }) => sample.cpuMillis) / uses.length);
  const throttled = most(({ container, sample }) => container.limits.cpuMillis && sample.throttledShare);
  const note = containers.some(({ program }) => program === "stand-in") ? " (stand-in)" : "";
  const title = (what: string): string => `${what}${note}: ${name}`;
  return [
    chart(title("CPU"), "millicores", [
      { label: "busiest pod", points: most(({ sample }) => sample.cpuMillis), filled: true },
      { label: "mean", points: mean },
      ...bounds("cpuMillis"),
    ]),
    chart(title("Throttling"), "share", [
      { label: "worst pod", points: throttled, tone: "warn", filled: true },
    ]),
    chart(title("Memory"), "bytes", [
      { label: "largest pod", points: most(({ sample }) => sample.memoryBytes), filled: true },
      ...bounds("memoryBytes"),
    ]),
  ].flat();
}
