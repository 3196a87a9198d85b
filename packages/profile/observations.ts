// Reads what one container did under each load from a run's timeline.
import { sum } from "#base/collections";
import { hostDelayMs, requestPathDelayMs, stallMs } from "#judge/host-delay";
import { meanMs, percentileMs } from "#load/latency-buckets";
import { failuresByCause, type SecondResult } from "#load/results";
import type { RecordedContainer, RecordedLoad, Timeline, UsageSample, Window } from "#record/record";

/** A measurement is disturbed if waiting for the host's CPUs made up more than this share of it. */
const MAX_HOST_SHARE = 0.15;
/** A shorter wait for each request is within the error of measuring a latency. */
const MIN_HOST_WAIT_MS = 0.5;
const MAX_LATE_SHARE = 0.02;
const MAX_FAILED_SHARE = 0.02;
/** A queue whose wait grows by more than this share of the time that passes does not come to rest. */
const MAX_WAIT_GROWTH = 0.03;

/** What a container did at one constant rate. */
export interface LoadStep {
  readonly ratePerSecond: number;
  readonly requests: number;
  readonly failedShare: number;
  /** The requests a second that it finished with success. */
  readonly throughput: number;
  /** Whether it fell behind or failed requests, so that `throughput` is the most that it can do. */
  readonly isSaturated: boolean;
  readonly meanMs: number;
  readonly p50Ms: number;
  readonly p99Ms: number;
  readonly cpuMillis: number;
  /** The CPU that it wanted besides, and that a busy host did not give it. */
  readonly starvedMillis: number;
  readonly memoryBytes: number;
  readonly isHostBusy: boolean;
}

export interface Start {
  /** From the container's start until it accepted a connection. */
  readonly listensAfterMs: number;
  /** From then until it answered with success. */
  readonly readyAfterMs: number;
  readonly cpuMs: number;
  readonly isHostBusy: boolean;
}

export interface Stop {
  /** Undefined if its exit was not seen. */
  readonly exitCode?: number;
  /** From SIGTERM until the first request failed. */
  readonly servedForMs: number;
  /** The requests that it had accepted and did not answer. */
  readonly cutOff: number;
  /** The requests that it had at any moment, on average. */
  readonly inFlight: number;
  readonly isHostBusy: boolean;
}

export interface Observations {
  readonly start: Start;
  /** The CPU time of a request, by the time since the container began to listen, at one constant rate. */
  readonly warming: readonly { readonly sinceMs: number; readonly cpuMs: number }[];
  readonly idle: Pick<LoadStep, "cpuMillis" | "memoryBytes">;
  /** At rising rates. Only the last can be saturated. */
  readonly steps: readonly LoadStep[];
  /** Absent if the container did not last until then. */
  readonly stop?: Stop;
  /** Why it exited under load, if it did. */
  readonly crash?: string;
}

export const samplesIn = ({ usage }: RecordedContainer, { fromMs, toMs }: Window): UsageSample[] =>
  usage.filter(({ atMs, overMs }) => atMs - overMs >= fromMs && atMs <= toMs);

export const meanOf = (
  samples: readonly UsageSample[],
  key: "cpuMillis" | "starvedMillis" | "memoryBytes",
): number =>
  sum(samples, (sample) => sample[key] * sample.overMs) /
  Math.max(
    1,
    sum(samples, ({ overMs }) => overMs),
  );

const isDelayed = (timeline: Timeline, window: Window): boolean =>
  hostDelayMs(timeline, window) > MAX_HOST_SHARE * (window.toMs - window.fromMs);

/** How fast latency grew over these seconds, in milliseconds for each millisecond. */
function waitGrowthOf(seconds: readonly SecondResult[]): number {
  const medians = seconds.flatMap(({ atMs, latencyBuckets }) => {
    const ms = percentileMs([latencyBuckets], 50);
    return ms === undefined ? [] : { atMs, ms };
  });
  // The median of all slopes, which one slow second does not move.
  const slopes = medians
    .flatMap((a, at) => medians.slice(at + 1).map((b) => (b.ms - a.ms) / (b.atMs - a.atMs)))
    .sort((a, b) => a - b);
  return Math.max(0, slopes[slopes.length >> 1] ?? 0);
}

/** `window` is the part of the load that counts, which leaves out its first moments. */
export function loadStepOf(
  timeline: Timeline,
  container: RecordedContainer,
  load: RecordedLoad,
  { ratePerSecond, ...window }: Window & { readonly ratePerSecond: number },
): LoadStep {
  const seconds = load.seconds.filter(({ atMs }) => atMs >= window.fromMs && atMs < window.toMs);
  const buckets = seconds.map(({ latencyBuckets }) => latencyBuckets);
  const requests = sum(seconds, ({ sent }) => sent);
  const shareOf = (count: (second: SecondResult) => number): number =>
    sum(seconds, count) / Math.max(1, requests);
  const failedShare = shareOf(({ failed }) => failed);
  const waitGrowth = waitGrowthOf(seconds);
  const samples = samplesIn(container, window);
  const cpuMillis = meanOf(samples, "cpuMillis");
  const starvedMillis = meanOf(samples, "starvedMillis");
  const isSaturated = failedShare > MAX_FAILED_SHARE || waitGrowth > MAX_WAIT_GROWTH;
  const latencyMs = meanMs(buckets) ?? 0;
  // A wait of the container's also holds up the requests that queue behind it.
  const spareShare = Math.max(0.1, 1 - (cpuMillis + starvedMillis) / 1000);
  // The container and the load generator mostly wait for each other, so their waits do not add up.
  const hostWaitMs = Math.max(
    starvedMillis / ratePerSecond / spareShare,
    requestPathDelayMs(timeline, window) / Math.max(1, requests),
  );
  // A saturated step measures a throughput, and any other a latency.
  const isDisturbed = isSaturated
    ? starvedMillis > MAX_HOST_SHARE * cpuMillis + 10
    : hostWaitMs > Math.max(MIN_HOST_WAIT_MS, MAX_HOST_SHARE * latencyMs);
  return {
    ratePerSecond,
    requests,
    failedShare,
    throughput: (ratePerSecond * (1 - failedShare)) / (1 + waitGrowth),
    isSaturated,
    meanMs: latencyMs,
    p50Ms: percentileMs(buckets, 50) ?? 0,
    p99Ms: percentileMs(buckets, 99) ?? 0,
    cpuMillis,
    starvedMillis,
    memoryBytes: samples.at(-1)?.memoryBytes ?? 0,
    isHostBusy:
      samples.length === 0 ||
      isDisturbed ||
      stallMs(timeline, window) > 0 ||
      shareOf(({ late }) => late) > MAX_LATE_SHARE ||
      failuresByCause(seconds).overloaded !== undefined,
  };
}

/** When an evenly spaced load first had a request that did not fail in one of the ways that `counts`. */
function firstWithout(load: RecordedLoad, counts: (cause: string) => boolean): number | undefined {
  for (const { atMs, sent, failures } of load.seconds) {
    const failed = sum(failures, ({ cause, count }) => (counts(cause) ? count : 0));
    const fromMs = Math.max(atMs, load.fromMs);
    if (failed < sent) return fromMs + ((atMs + 1000 - fromMs) * failed) / sent;
  }
  return undefined;
}

export const firstSuccessMs = (load: RecordedLoad): number | undefined => firstWithout(load, () => true);

/** `load` began before the container did, and has had a success. */
export function startOf(timeline: Timeline, { usage }: RecordedContainer, load: RecordedLoad): Start {
  const startedMs = usage[0] ? usage[0].atMs - usage[0].overMs : load.fromMs;
  const listensMs = Math.max(startedMs, firstWithout(load, (cause) => cause !== "status") ?? 0);
  const readyMs = Math.max(listensMs, firstSuccessMs(load) ?? 0);
  const during = usage.filter(({ atMs, overMs }) => atMs - overMs <= listensMs);
  return {
    listensAfterMs: listensMs - startedMs,
    readyAfterMs: readyMs - listensMs,
    cpuMs: sum(during, ({ cpuMillis, overMs }) => (cpuMillis * overMs) / 1000),
    isHostBusy: isDelayed(timeline, { fromMs: startedMs, toMs: Math.max(readyMs, startedMs + 2000) }),
  };
}

/** `load` was running when the container got SIGTERM, and until its end. */
export function stopOf(
  timeline: Timeline,
  { exits }: RecordedContainer,
  { seconds }: RecordedLoad,
  { sigtermAtMs, inFlight }: { readonly sigtermAtMs: number; readonly inFlight: number },
): Stop {
  const failures = seconds
    .flatMap((second) => second.failures)
    .filter(({ firstAtMs }) => firstAtMs > sigtermAtMs - 1000);
  const lastMs = exits.at(-1)?.atMs ?? seconds.at(-1)?.atMs ?? sigtermAtMs;
  return {
    exitCode: exits.at(-1)?.exitCode,
    servedForMs: Math.max(0, Math.min(lastMs, ...failures.map(({ firstAtMs }) => firstAtMs)) - sigtermAtMs),
    cutOff: sum(failures, ({ cause, count }) => (cause === "reset" ? count : 0)),
    inFlight,
    isHostBusy: isDelayed(timeline, { fromMs: sigtermAtMs - 1000, toMs: sigtermAtMs + 1000 }),
  };
}
