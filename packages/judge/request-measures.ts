// Measures the failures and latency of a load's requests.
import { countsText, formatMs, formatShare } from "#base/amounts";
import { sum } from "#base/collections";
import { fasterBy, percentileMs, type LatencyBuckets } from "#load/latency-buckets";
import { failuresByCause, type SecondResult } from "#load/results";
import type { Expectation } from "./expectations.ts";
import { inForce, overlaps, type RecordedLoad, type Timeline } from "#record/record";
import { podsServing } from "./dependencies.ts";
import { requestDelaysMs } from "./host-delay.ts";
import type { Measurement, JudgeInput } from "./measurement.ts";
import { routesHaveCaughtUp } from "./routes.ts";
import { podsOf } from "./workload-measures.ts";

type Of<Type> = Expectation & { readonly type: Type };

const FAST_FORWARD_DOUBT = "requests in the time that a fast-forward skipped could change the result";
const UNROUTED_DOUBT = "a pod became ready too late for the routes to lead the load to it";
const BUSY_HOST_DOUBT =
  "the host was busy, and kept requests or pods waiting for long enough to change the result";
/** A pod that loses less than this in a second makes up for it, and builds no queue. */
const MIN_BACKLOG_MS = 200;

/**
 * The per-second results in the window. A load's first second begins before the load does, so it counts from the
 * load's start.
 */
export const secondsOf = (
  { timeline, window: { fromMs, toMs } }: JudgeInput,
  load?: string,
): SecondResult[] =>
  timeline.loads
    .filter(({ name }) => (load ?? name) === name)
    .flatMap((recorded) =>
      recorded.seconds.filter(
        ({ atMs }) => Math.max(atMs, recorded.fromMs) >= fromMs && Math.max(atMs, recorded.fromMs) < toMs,
      ),
    );

export const causesText = (seconds: readonly SecondResult[]): string => countsText(failuresByCause(seconds));

/** The weight of a second's requests. A second at speed N stands for N seconds. */
const weightIn =
  ({ timeline }: JudgeInput) =>
  ({ atMs }: SecondResult): number =>
    inForce(timeline.speeds, atMs + 500)?.speed ?? 1;

const ofLoad = (load: string | undefined): string => (load === undefined ? "" : ` of ${load}`);

/**
 * The latencies of a load's seconds, less all that the host may have added: the waits while a request was under way,
 * and the earlier waits whose queue it joined.
 */
function undelayedLatencies(timeline: Timeline, load: RecordedLoad): Map<SecondResult, LatencyBuckets> {
  const delayMsAt = requestDelaysMs(timeline, podsServing(timeline, [load]));
  let backlogMs = 0;
  return new Map(
    load.seconds.map((second) => {
      const { atMs, latencyBuckets } = second;
      const ownMs = delayMsAt(atMs);
      const slowestMs = percentileMs([latencyBuckets], 100) ?? 0;
      const undelayed = fasterBy(backlogMs + delayMsAt(atMs, slowestMs), latencyBuckets);
      // The queue that a second leaves is no longer than its slowest request took.
      backlogMs = Math.min(slowestMs, backlogMs + (ownMs >= MIN_BACKLOG_MS ? ownMs : 0));
      return [second, undelayed];
    }),
  );
}

export function measureLatency({ percentile, load }: Of<"latency">, input: JudgeInput): Measurement {
  const seconds = secondsOf(input, load);
  const name = percentile === 100 ? "max" : `p${percentile}`;
  const what = { what: `${name} latency${ofLoad(load)}`, format: formatMs };
  const buckets = seconds.map(({ latencyBuckets }) => latencyBuckets);
  const value = percentileMs(buckets, percentile);
  if (value === undefined) return { ...what, values: [], observed: "no request was answered" };

  const weightOf = weightIn(input);
  const weighted = seconds.map((second) =>
    weightOf(second) === 1
      ? second.latencyBuckets
      : Object.fromEntries(
          Object.entries(second.latencyBuckets).map(([key, count]) => [key, count * weightOf(second)]),
        ),
  );
  const judged = new Set(seconds);
  const undelayed = input.timeline.modelled
    ? buckets
    : input.timeline.loads
        .filter((each) => each.seconds.some((second) => judged.has(second)))
        .flatMap((each) => [...undelayedLatencies(input.timeline, each)])
        .flatMap(([second, latencies]) => (judged.has(second) ? [latencies] : []));
  const lateShare = sum(seconds, ({ late }) => late) / sum(seconds, ({ sent }) => sent);
  const unskipped = percentileMs(weighted, percentile) ?? value;
  const onQuietHost = percentileMs(undelayed, percentile - 100 * lateShare) ?? value;
  const because = value - onQuietHost > Math.abs(value - unskipped) ? BUSY_HOST_DOUBT : FAST_FORWARD_DOUBT;
  return { ...what, values: [value], otherwise: { values: [unskipped, onQuietHost], because } };
}

/** A load counts its requests to each pod since it began, so those from before the window count too. */
export function measureIdlePods({ of, load }: Of<"idlePods">, input: JudgeInput): Measurement {
  const { timeline, window, subject = "" } = input;
  const what = `idle pods of ${of}`;
  const namespace = `${subject.split("/")[0]}/`;
  const loads = timeline.loads.filter(
    ({ name, service = namespace, fromMs, toMs = Infinity }) =>
      (load ?? name) === name && service.startsWith(namespace) && overlaps({ fromMs, toMs }, window),
  );
  const served = loads.flatMap(({ pods }) => pods);
  const requestsTo = (name: string): number =>
    sum(served, ({ pod, requests }) => (pod === name ? requests : 0));
  const ready = podsOf(input).filter(({ states }) => inForce(states, window.toMs)?.state === "ready");
  if (ready.length === 0) return { what, values: [], observed: "no pod is ready" };
  if (sum(podsOf(input), ({ name }) => requestsTo(name)) === 0)
    return { what, values: [], observed: "no request was sent to any of its pods" };
  const counts = ready.map(({ name }) => requestsTo(name)).sort((a, b) => b - a);
  const idle = counts.filter((count) => count === 0).length;
  const range = `each got from ${counts.at(-1)} to ${counts[0]} requests`;
  const endMs = Math.min(window.toMs, Math.max(...loads.map(({ toMs = Infinity }) => toMs)));
  const routed = ready.filter(({ states }) =>
    routesHaveCaughtUp(timeline, { fromMs: inForce(states, window.toMs)?.atMs ?? endMs, toMs: endMs }),
  );
  const otherwise = {
    values: [routed.filter(({ name }) => requestsTo(name) === 0).length],
    because: UNROUTED_DOUBT,
  };
  return { what, values: [idle], observed: `${idle} of ${ready.length} (${range})`, otherwise };
}

export function measureFailures(
  expectation: Of<"errorRate" | "failedRequests">,
  input: JudgeInput,
): Measurement {
  const seconds = secondsOf(input, expectation.load);
  const weightOf = weightIn(input);
  const sent = sum(seconds, (second) => second.sent);
  const { type, cause } = expectation;
  const failedIn = ({ failures }: SecondResult): number =>
    sum(failures, (group) => ((cause ?? group.cause) === group.cause ? group.count : 0));
  const failed = sum(seconds, failedIn);
  const weighted = sum(seconds, (second) => failedIn(second) * weightOf(second));
  const what = `${type === "errorRate" ? "error rate" : "failed requests"}${cause ? ` (${cause})` : ""}${ofLoad(expectation.load)}`;
  const format = type === "errorRate" ? formatShare : String;
  if (sent === 0) return { what, format, values: [], observed: "no request was sent" };
  const causes = causesText(seconds);
  const counted = `${failed} of ${sent}${causes ? `: ${causes}` : ""}`;
  if (type === "failedRequests") {
    return {
      what,
      values: [failed],
      observed: counted,
      otherwise: { values: [weighted], because: FAST_FORWARD_DOUBT },
    };
  }
  const otherwise = {
    values: [weighted / sum(seconds, (second) => second.sent * weightOf(second))],
    because: FAST_FORWARD_DOUBT,
  };
  return {
    what,
    format,
    values: [failed / sent],
    observed: `${format(failed / sent)} (${counted})`,
    otherwise,
  };
}
