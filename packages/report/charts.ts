// The charts of a run: requests, replicas and usage.
import { groupBy, sum } from "#base/collections";
import type { Chart, Point, Series } from "#charts/model";
import { largestOf } from "#charts/scales";
import { replicaSeries } from "#judge/availability";
import {
  isSimulated,
  peakOf,
  type RecordedContainer,
  type RecordedLoad,
  type RecordedQueue,
  type RunRecord,
  type Timeline,
  type UsageSample,
} from "#record/record";
import { percentileMs } from "#load/latency-buckets";
import { endOf, failuresByCause, type SecondResult } from "#load/results";
import { rankOfCause, styleOfCause } from "./cause-styles.ts";
import { namerOf, type ContainerGroup } from "./containers.ts";

/** The longest period that one usage sample is drawn over. A later reading leaves a gap. */
const MAX_SAMPLE_MS = 10_000;

/** The most steps of a simulated run's usage chart. A longer run has steps of more than a second. */
const MAX_USAGE_STEPS = 2000;

type Timed = Pick<SecondResult, "atMs" | "spanMs">;
type BySecond<T extends Timed> = readonly (readonly [atMs: number, items: readonly [T, ...T[]]])[];

const bySecond = <T extends Timed>(items: readonly T[]): BySecond<T> =>
  [...groupBy(items, ({ atMs }) => atMs)].sort(([a], [b]) => a - b);

/** A point for each change, and a gap wherever a second is missing. */
function pointsOf<T extends Timed>(
  seconds: BySecond<T>,
  valueOf: (items: readonly T[]) => number | undefined,
): Point[] {
  return seconds
    .flatMap(([atMs, items], index): Point[] => {
      const value = valueOf(items);
      const point: Point = [atMs, value === undefined ? null : Math.round(value * 100) / 100];
      const endMs = endOf(items[0]);
      return (seconds[index + 1]?.[0] ?? Infinity) <= endMs ? [point] : [point, [endMs, null]];
    })
    .filter(([, value], index, all) => value !== (all[index - 1]?.[1] ?? null));
}

const chart = (title: string, unit: Chart["unit"], series: readonly Series[]): Chart[] => {
  const drawn = series.filter(({ points }) => points.length > 0);
  return drawn.length > 0 ? [{ type: "chart", title, unit, series: drawn }] : [];
};

export const failuresTitle = (load: string): string => `Failures: ${load}`;

/** The charts of requests, failures and latency for the loads of one name. */
export function requestCharts(name: string, loads: readonly RecordedLoad[]): Chart[] {
  const all = loads.flatMap(({ seconds }) => seconds);
  const seconds = bySecond(all);
  const total = (of: (second: SecondResult) => number): Point[] =>
    pointsOf(seconds, (parts) => sum(parts, (part) => (1000 * of(part)) / (part.spanMs ?? 1000)));
  const latency = (rank: number): Point[] =>
    pointsOf(seconds, (parts) =>
      percentileMs(
        parts.map(({ latencyBuckets }) => latencyBuckets),
        rank,
      ),
    );
  const failures = Object.keys(failuresByCause(all))
    .sort((a, b) => rankOfCause(a) - rankOfCause(b))
    .map((cause): Series => ({
      label: cause,
      points: total((second) => failuresByCause([second])[cause] ?? 0),
      ...styleOfCause(cause),
      filled: true,
    }));
  return [
    chart(`Requests: ${name}`, "perSecond", [
      { label: "sent", points: total(({ sent }) => sent), filled: true },
      { label: "succeeded", points: total(({ sent, failed }) => sent - failed), tone: "good" },
    ]),
    chart(
      failuresTitle(name),
      "perSecond",
      failures.length > 0 ? failures : [{ label: "none", points: total(() => 0), tone: "good" }],
    ),
    chart(`Latency: ${name}`, "ms", [
      { label: "p50", points: latency(50) },
      { label: "p99", points: latency(99) },
    ]),
  ].flat();
}

export function queueCharts({ name, samples }: RecordedQueue): Chart[] {
  const points = (key: "peakWaiting" | "inProgress" | "interrupted" | "peakOldestMs"): Point[] =>
    samples.map((each) => [each.atMs, Math.round(each[key])]);
  return [
    chart(`Backlog (modelled): ${name}`, "count", [
      { label: "waiting", points: points("peakWaiting"), filled: true },
      { label: "in progress", points: points("inProgress"), tone: "good" },
      { label: "interrupted so far", points: points("interrupted"), tone: "bad" },
    ]),
    chart(`Oldest item (modelled): ${name}`, "ms", [{ label: "age", points: points("peakOldestMs") }]),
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

interface UsageInSecond extends Timed {
  readonly sample: UsageSample;
  readonly container: RecordedContainer;
}

/**
 * Spreads a container's samples over whole seconds. Pods are read at different moments, so a sample stands for each
 * second whose middle it covers.
 */
const usageBySecondOf = (container: RecordedContainer, spanMs: number, longestMs: number): UsageInSecond[] =>
  container.usage.flatMap((sample) => {
    const first = Math.round((sample.atMs - Math.min(sample.overMs, longestMs)) / spanMs);
    // A step of several seconds must not hide a peak.
    const length = Math.max(spanMs > 1000 ? 1 : 0, Math.round(sample.atMs / spanMs) - first);
    return Array.from({ length }, (_, index) => ({
      atMs: (first + index) * spanMs,
      spanMs,
      sample,
      container,
    }));
  });

export function usageCharts({ name, containers }: ContainerGroup, run?: RunRecord): Chart[] {
  // A simulated run reads seldom on purpose, and its long samples leave nothing out.
  const isSparse = run !== undefined && isSimulated(run);
  const spanMs = isSparse ? 1000 * Math.ceil((run.toMs - run.fromMs + 1) / (1000 * MAX_USAGE_STEPS)) : 1000;
  const seconds = bySecond(
    containers.flatMap((container) =>
      usageBySecondOf(container, spanMs, isSparse ? Infinity : MAX_SAMPLE_MS),
    ),
  );
  const most = (of: (use: UsageInSecond) => number | undefined): Point[] =>
    pointsOf(seconds, (uses) => {
      const values = uses.flatMap((use) => of(use) ?? []);
      return values.length > 0 ? largestOf(values) : undefined;
    });
  const bounds = (key: "cpuMillis" | "memoryBytes"): Series[] => [
    { label: "request", points: most(({ container }) => container.requests[key]), tone: "idle", dash: 2 },
    { label: "limit", points: most(({ container }) => container.limits[key]), tone: "bad", dash: 3 },
  ];
  const mean = pointsOf(seconds, (uses) => sum(uses, ({ sample }) => sample.cpuMillis) / uses.length);
  const throttled = most(({ container, sample }) => container.limits.cpuMillis && sample.throttledShare);
  const note = containers.some(({ program }) => program === "stand-in") ? " (stand-in)" : "";
  const title = (what: string): string => `${what}${note}: ${name}`;
  return [
    chart(title("CPU"), "millicores", [
      { label: "busiest pod", points: most(({ sample }) => peakOf(sample, "cpuMillis")), filled: true },
      { label: "mean", points: mean },
      ...bounds("cpuMillis"),
    ]),
    chart(title("Throttling"), "share", [
      { label: "worst pod", points: throttled, tone: "warn", filled: true },
    ]),
    chart(title("Memory"), "bytes", [
      { label: "largest pod", points: most(({ sample }) => peakOf(sample, "memoryBytes")), filled: true },
      ...bounds("memoryBytes"),
    ]),
  ].flat();
}
