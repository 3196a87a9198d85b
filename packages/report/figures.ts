// The headline figures of a run, by which runs are compared.
import { formatAmount, formatGoodShare, formatMoney, formatMs, formatShare } from "#base/amounts";
import { sum } from "#base/collections";
import { formatValue, largestOf } from "#charts/scales";
import { leastAvailable, pointsIn, replicaSeries } from "#judge/availability";
import { secondsOf } from "#judge/request-measures";
import { during, peakOf, type RunRecord, type Window } from "#record/record";
import { percentileMs } from "#load/latency-buckets";
import { isSteady, namerOf } from "./containers.ts";

export interface Figure {
  readonly name: string;
  readonly value: number;
  readonly unit: keyof typeof FORMATS;
  /** Set for money. */
  readonly currency?: string;
  /** Set for a figure of one workload among several. */
  readonly workload?: string;
}

const FORMATS = {
  count: String,
  share: formatShare,
  goodShare: formatGoodShare,
  hours: formatAmount,
  money: formatMoney,
  ms: formatMs,
  millicores: (millis: number): string => formatValue(millis, "millicores"),
  bytes: (bytes: number): string => formatValue(bytes, "bytes"),
};

export const ABSENT = "–";

export const figureText = ({ value, unit, currency = "" }: Omit<Figure, "name">): string =>
  FORMATS[unit](value, currency);

/** The figure of that name, for a table's cell. */
export function cellOf(figures: readonly Figure[], name: string): string {
  const found = figures.find((each) => each.name === name);
  return found ? figureText(found) : ABSENT;
}

const figure = (name: string, value: number | undefined, unit: Figure["unit"] = "count"): Figure[] =>
  value === undefined ? [] : [{ name, value, unit }];

const ALL_TIME: Window = { fromMs: -Infinity, toMs: Infinity };

/** The figures of the requests that were due in those windows. None if no request was. */
export function requestFiguresOf({ timeline }: RunRecord, windows: readonly Window[]): Figure[] {
  const seconds = windows.flatMap((window) => secondsOf({ timeline, window }));
  const sent = sum(seconds, (each) => each.sent);
  const failed = sum(seconds, (each) => each.failed);
  const buckets = seconds.map(({ latencyBuckets }) => latencyBuckets);
  if (sent === 0) return [];
  return [
    figure("requests", sent),
    figure("failed", failed),
    figure("error rate", failed / sent, "share"),
    figure("p50 latency", percentileMs(buckets, 50), "ms"),
    figure("p99 latency", percentileMs(buckets, 99), "ms"),
  ].flat();
}

/** A run's figures, over all of it or some windows. A figure that was not measured is left out, rather than given as zero. */
export function figuresOf(record: RunRecord, windows: readonly Window[] = [ALL_TIME]): Figure[] {
  const { timeline } = record;
  const nameOf = namerOf(timeline);
  // Replicas and usage count only from the first step to the last. A window's end belongs to the next.
  const ofSteps = windows
    .map(({ fromMs, toMs }) => ({
      fromMs: Math.max(fromMs, record.fromMs),
      toMs: Math.min(toMs - 1, record.toMs),
    }))
    .filter(({ fromMs, toMs }) => fromMs <= toMs);
  const containers = timeline.pods.flatMap((pod) => pod.containers);
  const usage = containers
    .flatMap((container) => ofSteps.flatMap((window) => during(container.usage, window)))
    .filter(isSteady);
  const peak = (key: "cpuMillis" | "memoryBytes"): number | undefined =>
    usage.length > 0 ? largestOf(usage.map((sample) => peakOf(sample, key))) : undefined;
  const count = (entries: readonly { atMs: number }[]): number | undefined =>
    containers.length > 0 ? sum(windows, (window) => during(entries, window).length) : undefined;
  return [
    requestFiguresOf(record, windows),
    ...timeline.workloads.map(({ id }) => {
      const series = replicaSeries(timeline, id);
      const points = ofSteps.flatMap((window) => pointsIn(series, window));
      if (points.length === 0) return [];
      // A workload has no pod available until it has started, and that is no outage.
      const upAt = points.findIndex(({ desired, available }) => available > 0 && available >= desired);
      const least = leastAvailable(points.slice(Math.max(0, upAt)));
      const most = largestOf(points.map(({ desired }) => desired));
      const both = [figure("least available", least), figure("most replicas", most)].flat();
      if (timeline.workloads.length === 1) return both;
      return both.map((each) => ({ ...each, name: `${each.name} of ${nameOf(id)}`, workload: nameOf(id) }));
    }),
    figure(
      "restarts",
      count(containers.flatMap(({ restartsAtMs }) => restartsAtMs.map((atMs) => ({ atMs })))),
    ),
    figure(
      "OOM kills",
      count(containers.flatMap(({ exits }) => exits).filter(({ reason }) => reason === "OOMKilled")),
    ),
    figure("peak container CPU", peak("cpuMillis"), "millicores"),
    figure("peak container memory", peak("memoryBytes"), "bytes"),
  ].flat();
}
