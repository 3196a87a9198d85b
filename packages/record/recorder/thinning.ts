// Keeps the record of a long run to a bounded size, by merging neighbouring entries. Totals and extremes stay exact.
import { firstWhere, groupBy, sum } from "#base/collections";
import { mergedBuckets } from "#load/latency-buckets";
import { endOf, lastFailureOf, type SecondResult } from "#load/results";
import { rescaled, type DecisionRecord } from "#protocol/messages/hpa-decisions";
import {
  peakOf,
  type RecordedContainer,
  type RecordedLoad,
  type Timeline,
  type UsageSample,
} from "../record.ts";

const MINUTE_MS = 60_000;
/** Loads and decisions are kept whole for as long as a live run can last. */
const UNTHINNED_MS = 120 * MINUTE_MS;
const MAX_USAGE_SAMPLES = 20_000;
/** The results that a run's loads share, and the fewest that one load may keep. */
const MAX_RESULTS = 6000;
const MIN_RESULTS_PER_LOAD = 720;
const MAX_DECISIONS = 20_000;
/** The lengths that results are merged to. Each divides the next, so that merged results can be merged again. */
const RESULT_MINUTES = [1, 5, 15, 30, 60, 120, 240, 720];

/** Merges each run of neighbours that have the same key. An item with no key stays as it is. */
function mergeRuns<T>(items: readonly T[], keyOf: (item: T) => unknown, merge: (run: [T, ...T[]]) => T): T[] {
  const runs: [T, ...T[]][] = [];
  let lastKey: unknown;
  for (const item of items) {
    const key = keyOf(item);
    if (key !== undefined && key === lastKey) runs.at(-1)?.push(item);
    else runs.push([item]);
    lastKey = key;
  }
  return runs.map((run) => (run.length > 1 ? merge(run) : run[0]));
}

function mergedUsage(samples: readonly [UsageSample, ...UsageSample[]]): UsageSample {
  const overMs = sum(samples, (sample) => sample.overMs);
  const mean = (key: "cpuMillis" | "throttledShare" | "starvedMillis"): number =>
    Math.round((1000 * sum(samples, (sample) => sample[key] * sample.overMs)) / overMs) / 1000;
  const peak = (key: "cpuMillis" | "memoryBytes"): number =>
    samples.reduce((most, sample) => Math.max(most, peakOf(sample, key)), 0);
  return {
    ...(samples.at(-1) ?? samples[0]),
    overMs,
    cpuMillis: mean("cpuMillis"),
    throttledShare: mean("throttledShare"),
    starvedMillis: mean("starvedMillis"),
    peakCpuMillis: peak("cpuMillis"),
    peakMemoryBytes: peak("memoryBytes"),
  };
}

/** Adds usage samples to containers. Whenever there are too many, it doubles the time that one sample covers. */
export class UsageThinner {
  private readonly containers = new Set<RecordedContainer>();
  private count = 0;
  private sampleMs = 0;

  add(container: RecordedContainer, sample: UsageSample): void {
    const { usage } = container;
    const last = usage.at(-1);
    this.containers.add(container);
    if (last && this.sampleMs > 0 && this.periodOf(last) === this.periodOf(sample)) {
      usage[usage.length - 1] = mergedUsage([last, sample]);
      return;
    }
    usage.push(sample);
    this.count += 1;
    // Each container keeps a sample, however many there are.
    while (this.count > MAX_USAGE_SAMPLES + 2 * this.containers.size) this.thin();
  }

  private periodOf({ atMs }: UsageSample): number {
    return Math.floor(atMs / this.sampleMs);
  }

  private thin(): void {
    this.sampleMs = 2 * this.sampleMs || MINUTE_MS;
    for (const container of this.containers)
      container.usage = mergeRuns(container.usage, (sample) => this.periodOf(sample), mergedUsage);
    this.count = sum(this.containers, ({ usage }) => usage.length);
  }
}

function mergedResults(results: readonly [SecondResult, ...SecondResult[]]): SecondResult {
  const [{ atMs }] = results;
  const all = results.flatMap((result) =>
    result.failures.map((group) => ({ ...group, lastAtMs: lastFailureOf(group, result) })),
  );
  const failures = [...groupBy(all, ({ cause, pod }) => `${cause} ${pod}`).values()].map((groups) => ({
    ...groups[0],
    count: sum(groups, ({ count }) => count),
    lastAtMs: groups.at(-1)?.lastAtMs,
  }));
  const veryLate = sum(results, (result) => result.veryLate);
  return {
    atMs,
    spanMs: endOf(results.at(-1) ?? results[0]) - atMs,
    sent: sum(results, ({ sent }) => sent),
    failed: sum(results, ({ failed }) => failed),
    late: sum(results, ({ late }) => late),
    ...(veryLate > 0 && { veryLate }),
    failures,
    latencyBuckets: mergedBuckets(results.map(({ latencyBuckets }) => latencyBuckets)),
    ...(failures.length > 0 && {
      failedLatencyBuckets: mergedBuckets(
        results.map(({ failedLatencyBuckets = {} }) => failedLatencyBuckets),
      ),
    }),
  };
}

/** Gives a function to call after each addition to a load's results, which merges them once there are too many. */
export function loadThinner({ loads, phases }: Timeline, load: RecordedLoad): () => void {
  let thinnedCount = 0;
  return () => {
    const { seconds, fromMs } = load;
    const lengthMs = (seconds.at(-1)?.atMs ?? 0) - fromMs;
    const most = Math.max(MIN_RESULTS_PER_LOAD, MAX_RESULTS / loads.length);
    if (lengthMs <= UNTHINNED_MS || seconds.length <= Math.max(most, 1.5 * thinnedCount)) return;
    const spanMs =
      MINUTE_MS * (RESULT_MINUTES.find((each) => lengthMs / (each * MINUTE_MS) <= most / 2) ?? 1440);
    // While failures are few, they keep the detail that explains them.
    const keepsFailures = seconds.filter(({ failed }) => failed > 0).length <= most / 8;
    const keyOf = ({ atMs, failed }: SecondResult): string | undefined => {
      if (keepsFailures && failed > 0) return undefined;
      // A check judges a phase, so no result may reach into two.
      return `${Math.floor(atMs / spanMs)} ${firstWhere(phases, (phase) => phase.atMs > atMs)}`;
    };
    load.seconds = mergeRuns(seconds, keyOf, mergedResults);
    thinnedCount = load.seconds.length;
  };
}

/** Adds the HPAs' decisions to a timeline. Late in a long run, a pass that repeats the one before takes its place. */
export class DecisionThinner {
  /** For each HPA, its latest decision if that may be replaced. */
  private readonly replaceable = new Map<string, DecisionRecord>();

  constructor(
    private readonly decisions: DecisionRecord[],
    private readonly startedAtMs: number,
  ) {}

  add(decision: DecisionRecord): void {
    const { decisions, replaceable } = this;
    const key = `${decision.namespace}/${decision.name}`;
    const last = replaceable.get(key);
    const isFull = decisions.length >= MAX_DECISIONS;
    if (last && (isFull || (last.limitedBy === decision.limitedBy && last.error === decision.error)))
      decisions.splice(decisions.lastIndexOf(last), 1);
    decisions.push(decision);
    // The workloads' `desired` has every change of scale, even once there is no room for the reasons.
    const isKept = decision.atMs - this.startedAtMs <= UNTHINNED_MS || (rescaled(decision) && !isFull);
    if (isKept) replaceable.delete(key);
    else replaceable.set(key, decision);
  }
}
