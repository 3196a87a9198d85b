// Works out how much time a busy or stalled host took from the cluster, and from each pod.
import { firstWhere, sum } from "#base/collections";
import type { HostSample, RecordedPod, Timeline, UsageSample, Window } from "#record/record";

/** The shortest delay that counts. An idle host causes shorter ones too. */
export const MIN_DELAY_MS = 100;
const STARVATION_SAMPLES = 5;
/** The longest wait for CPU that is ignored. A short one, as when pods start together, fails no request or probe. */
const MAX_STARVED_MS = 1000;
const MAX_STARVED_SHARE = 0.2;
/** A reading of a container can report a wait that ended up to this long before the reading's period began. */
const READING_LAG_MS = 1000;
/** A container that waits less than this only wakes a little late, which must not add up over a long wait. */
const MIN_STARVED_MILLIS = 100;
/** A container that takes longer than this to be created, or to end, is waiting for something other than a CPU. */
const MAX_UNMEASURED_MS = 10_000;
/** The delays of different processes count once if they fall in one slice of time this long. */
const SLICE_MS = 250;

function totalOf(
  samples: readonly HostSample[],
  msOf: (sample: HostSample) => number,
  window: Window,
): number {
  let total = 0;
  for (let at = firstWhere(samples, ({ toMs }) => toMs > window.fromMs); at < samples.length; at++) {
    const sample = samples[at];
    if (!sample || sample.fromMs >= window.toMs) break;
    const sharedMs = Math.min(sample.toMs, window.toMs) - Math.max(sample.fromMs, window.fromMs);
    total += (msOf(sample) * Math.max(0, sharedMs)) / (sample.toMs - sample.fromMs);
  }
  return total;
}

/** The time that the cluster's components lost to the host. */
export const componentDelayMs = ({ host }: Timeline, window: Window): number =>
  totalOf(host, ({ delayMs }) => delayMs, window);

/** The time that the load generator, the Ingress controller and the proxy lost to the host. */
export const requestPathDelayMs = ({ host }: Timeline, window: Window): number =>
  totalOf(host, (sample) => sample.requestDelayMs ?? sample.delayMs, window);

/** The time that a process may have lost whose waits nothing measures, if it wanted a CPU throughout. */
export const contentionMs = ({ host }: Timeline, window: Window): number =>
  totalOf(host, (sample) => Math.max(sample.contentionMs ?? 0, sample.delayMs), window);

export const stallMs = ({ host }: Timeline, window: Window): number =>
  totalOf(host, (sample) => sample.stallMs, window);

const starvedMsOf = ({ starvedMillis, overMs }: UsageSample): number => (starvedMillis * overMs) / 1000;

/** The window in which the waits that a reading reports took place. */
const waitWindowOf = ({ atMs, overMs }: UsageSample): Window => ({
  fromMs: atMs - overMs - READING_LAG_MS,
  toMs: atMs,
});

/** The readings that may report a wait within the window. */
function readingsOf(usage: readonly UsageSample[], { fromMs, toMs }: Window): readonly UsageSample[] {
  const first = firstWhere(usage, ({ atMs }) => atMs >= fromMs);
  return usage.slice(
    first,
    firstWhere(usage, (sample) => waitWindowOf(sample).fromMs >= toMs),
  );
}

/**
 * The largest share of the time in a window that a container can have lost, by one reading. All of its waiting may have
 * fallen in the window, but slowed it by no more than it slowed the work that it did.
 */
function waitShareOf(sample: UsageSample, window: Window): number {
  const { starvedMillis, cpuMillis, overMs } = sample;
  const { fromMs, toMs } = waitWindowOf(sample);
  const sharedMs = Math.min(toMs, window.toMs) - Math.max(fromMs, window.fromMs);
  return Math.min(
    starvedMillis / (starvedMillis + cpuMillis),
    starvedMsOf(sample) / Math.min(overMs, sharedMs),
  );
}

/**
 * The windows in which no reading covers the work that is done for a pod: while short-lived programs create a container,
 * and from the pod's last reading to the end of its start, or of its life.
 */
function unmeasuredWindowsOf({ states, containers }: RecordedPod): Window[] {
  const starts = states.flatMap(({ state, atMs }, at) =>
    state === "starting" ? { fromMs: atMs, toMs: states[at + 1]?.atMs ?? Infinity } : [],
  );
  const creations = starts.map(({ fromMs, toMs }) => {
    const startedMs = containers.map(({ usage }) => {
      const first = usage[firstWhere(usage, ({ atMs }) => atMs > fromMs)];
      return first ? first.atMs - first.overMs : Infinity;
    });
    return { fromMs, toMs: Math.min(toMs, Math.max(...startedMs)) };
  });
  const { state = "", atMs: changedMs = 0 } = states.at(-1) ?? {};
  const readMs = Math.max(...containers.map(({ usage }) => usage.at(-1)?.atMs ?? 0)) - READING_LAG_MS;
  const unread = {
    fromMs: Math.max(readMs, states.find((each) => each.state !== "pending")?.atMs ?? Infinity),
    toMs: state === "starting" || state === "terminating" ? Infinity : changedMs,
  };
  return [...creations, unread]
    .map(({ fromMs, toMs }) => ({ fromMs, toMs: Math.min(toMs, fromMs + MAX_UNMEASURED_MS) }))
    .filter(({ fromMs, toMs }) => fromMs < toMs);
}

/**
 * The most that the host can have delayed work of the components and of those pods. In each slice of the window, it is
 * what the worst off of them lost.
 */
export function hostDelayMs(
  timeline: Timeline,
  window: Window,
  pods: readonly RecordedPod[] = timeline.pods,
): number {
  const { host } = timeline;
  const fromMs = Math.max(window.fromMs, host[0]?.fromMs ?? Infinity);
  const toMs = Math.min(window.toMs, host.at(-1)?.toMs ?? 0);
  // Nothing waits for long on a host that always has a CPU free.
  if (!(fromMs < toMs) || contentionMs(timeline, window) === 0) return 0;

  const sliceAt = (at: number, within: Window = window): Window => ({
    fromMs: Math.max(within.fromMs, fromMs + at * SLICE_MS),
    toMs: Math.min(within.toMs, toMs, fromMs + (at + 1) * SLICE_MS),
  });
  const lostMs = Array.from({ length: Math.ceil((toMs - fromMs) / SLICE_MS) }, (_, at) =>
    componentDelayMs(timeline, sliceAt(at)),
  );
  const add = (span: Window, lostIn: (slice: Window) => number): void => {
    const end = Math.min(lostMs.length, (span.toMs - fromMs) / SLICE_MS);
    for (let at = Math.max(0, Math.floor((span.fromMs - fromMs) / SLICE_MS)); at < end; at++)
      lostMs[at] = Math.max(lostMs[at] ?? 0, lostIn(sliceAt(at, span)));
  };
  for (const pod of pods) {
    const last = pod.states.at(-1);
    if (last?.state === "gone" && last.atMs <= fromMs) continue;
    for (const span of unmeasuredWindowsOf(pod)) add(span, (slice) => contentionMs(timeline, slice));
    for (const sample of pod.containers.flatMap(({ usage }) => readingsOf(usage, window))) {
      if (!(sample.starvedMillis >= MIN_STARVED_MILLIS)) continue;
      const share = waitShareOf(sample, window);
      add(waitWindowOf(sample), (slice) => share * (slice.toMs - slice.fromMs));
    }
  }
  return sum(lostMs);
}

/** The real time of the window, less what the host took from it. */
export const undelayedMs = (timeline: Timeline, window: Window, pods?: readonly RecordedPod[]): number =>
  window.toMs - window.fromMs - hostDelayMs(timeline, window, pods);

/** The most that the request path lost in any stretch of that length within the window. */
function worstPathDelayMs(timeline: Timeline, window: Window, lengthMs: number): number {
  let worstMs = 0;
  for (let fromMs = window.fromMs; fromMs + lengthMs < window.toMs; fromMs += SLICE_MS / 2)
    worstMs = Math.max(worstMs, requestPathDelayMs(timeline, { fromMs, toMs: fromMs + lengthMs + SLICE_MS }));
  return worstMs;
}

/**
 * Returns a function that gives the longest that the host may have delayed a request to those pods, which was due in
 * the wall-clock second at `atMs` and took up to `latencyMs`, by default a second.
 */
export function requestDelaysMs(
  timeline: Timeline,
  pods: readonly RecordedPod[] = timeline.pods,
): (atMs: number, latencyMs?: number) => number {
  const starved = pods
    .flatMap(({ containers }) =>
      containers.map(({ usage }) => usage.filter((each) => each.starvedMillis > 0)),
    )
    .filter((usage) => usage.length > 0);
  return (atMs, latencyMs = 1000) => {
    const inFlight = { fromMs: atMs, toMs: atMs + 1000 + latencyMs };
    // It is not known which readings report the waits of this request, so the worst count, one for each of its seconds.
    const podWaitsMs = starved.map((usage) =>
      sum(
        readingsOf(usage, inFlight)
          .map(starvedMsOf)
          .sort((a, b) => b - a)
          .slice(0, Math.max(1, Math.ceil(latencyMs / 1000))),
      ),
    );
    return Math.max(
      Math.max(0, ...podWaitsMs) + worstPathDelayMs(timeline, inFlight, latencyMs),
      stallMs(timeline, { fromMs: atMs, toMs: atMs + 5000 }),
    );
  };
}

/** A few seconds in which the host denied a pod a large share of the CPU that it was entitled to. */
export interface Starvation extends Window {
  readonly pod: RecordedPod;
  readonly share: number;
}

export const starvationsOf = (pods: readonly RecordedPod[]): Starvation[] =>
  pods.flatMap((pod) =>
    pod.containers.flatMap(({ usage }) =>
      usage.flatMap((first, at) => {
        if (!(first.starvedMillis > 0)) return [];
        const samples = usage.slice(at, at + STARVATION_SAMPLES);
        const starvedMs = sum(samples, starvedMsOf);
        const share = starvedMs / (starvedMs + sum(samples, (each) => (each.cpuMillis * each.overMs) / 1000));
        if (starvedMs <= MAX_STARVED_MS || share <= MAX_STARVED_SHARE) return [];
        const last = samples.findLast(({ starvedMillis }) => starvedMillis > 0) ?? first;
        return [{ pod, share, fromMs: first.atMs - first.overMs, toMs: last.atMs }];
      }),
    ),
  );
