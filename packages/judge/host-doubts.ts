// Decides whether the host, and not the manifests, may have determined the outcome of a check.
import { formatMs, formatShare } from "#base/amounts";
import { sum } from "#base/collections";
import { DNS_TARGET, objectTargetOf } from "#faults/targets";
import { isFaultVerb } from "#faults/verbs";
import { failuresByCause } from "#load/results";
import { INGRESS } from "#protocol/names/component-names";
import { overlaps, type Timeline, type Window } from "#record/record";
import { isOfCost } from "./cost-measures.ts";
import { podsServing } from "./dependencies.ts";
import type { Expectation } from "./expectations.ts";
import { hostDelayMs, stallMs, starvationsOf } from "./host-delay.ts";
import type { Evaluation, JudgeInput } from "./measurement.ts";
import { secondsOf } from "./request-measures.ts";
import { podsOf } from "./workload-measures.ts";

const MAX_LATE_SHARE = 0.02;
const SCALING_EXPECTATIONS = new Set(["replicas", "leastReplicas", "mostReplicas", "reversals", "pods"]);

const OF_REQUESTS = ["errorRate", "failedRequests", "latency", "goodRequests", "minutesOutsideSlo"] as const;

export const isOfRequests = (
  expectation: Expectation,
): expectation is Extract<Expectation, { type: (typeof OF_REQUESTS)[number] }> =>
  OF_REQUESTS.some((type) => type === expectation.type);

/** Whether an expectation of requests was missed because they fared too badly, and not too well. */
export const requestsFaredWorse = ({ type }: Expectation, miss: Evaluation["miss"]): boolean =>
  miss === (type === "goodRequests" ? "below" : "above");

/** The reason why the load that was sent differs from the load that was asked for, if it does. */
function loadDoubt(input: JudgeInput, load?: string): string | undefined {
  const seconds = secondsOf(input, load);
  const sent = sum(seconds, (second) => second.sent);
  // A request that is sent a little late is still judged. One that is very late may have missed the fault it was to find.
  const late = sum(seconds, ({ veryLate }) => veryLate);
  const {
    overloaded,
    hollow,
    "proxy-down": proxyDown,
    "ingress-down": ingressDown,
  } = failuresByCause(seconds);
  if (hollow) return `${hollow} requests went to hollow pods, which run no program`;
  if (late > Math.max(2, sent * MAX_LATE_SHARE))
    return `the host was too busy to keep the schedule: ${formatShare(late / sent)} of the requests were sent over a second late`;
  const ingressWasStruck = input.timeline.faults.some(({ components }) => components.includes(INGRESS));
  if (ingressDown && !ingressWasStruck)
    return `${ingressDown} requests found the port of kubedrill's Ingress controller closed`;
  if (overloaded) return `kubedrill could not keep up with ${overloaded} requests`;
  return proxyDown ? `${proxyDown} requests found kubedrill's proxy down` : undefined;
}

function starvationDoubt(pods: Timeline["pods"], window: Window): string | undefined {
  const [worst] = starvationsOf(pods)
    .filter((each) => overlaps(each, window))
    .sort((a, b) => b.share - a.share);
  return (
    worst &&
    `the host was too busy to give pods their CPU: ${worst.pod.name} was denied ${formatShare(worst.share)} of the CPU that it asked for`
  );
}

/** Describes how the host delayed the cluster during the window. */
export function busyHostText(timeline: Timeline, window: Window, delayMs?: number): string {
  const stalledMs = stallMs(timeline, window);
  if (stalledMs >= 500) return `the host stalled for ${formatMs(stalledMs)}`;
  return (
    starvationDoubt(timeline.pods, window) ??
    `the host was busy, and delayed the cluster by up to ${formatMs(delayMs ?? hostDelayMs(timeline, window))}`
  );
}

/** The reason why the host may have decided a check. `quiet` is the same evaluation on `onQuietHost`'s timeline. */
export function hostDoubtOn(
  expectation: Expectation,
  input: JudgeInput,
  evaluation: Evaluation,
  quiet: Evaluation,
): string | undefined {
  const { timeline, window, subject } = input;
  const load = isOfRequests(expectation) ? expectation.load : undefined;
  if (evaluation.holds !== quiet.holds || evaluation.miss !== quiet.miss) {
    if (!isOfRequests(expectation)) return busyHostText(timeline, window);
    const loads = timeline.loads.filter(({ name }) => (load ?? name) === name);
    return (
      loadDoubt(input, load) ?? busyHostText({ ...timeline, pods: [...podsServing(timeline, loads)] }, window)
    );
  }
  // Failures that no delay explains are real. Their absence proves nothing if part of the load was not sent.
  if (isOfRequests(expectation))
    return requestsFaredWorse(expectation, evaluation.miss) ? undefined : loadDoubt(input, load);
  // An HPA sees the CPU that pods got, not the CPU that they would have used on an idle host.
  const isAutoscaled = timeline.workloads.some(({ id, autoscaled }) => autoscaled && (subject ?? id) === id);
  const followsScaling = SCALING_EXPECTATIONS.has(expectation.type) || isOfCost(expectation);
  if (!(isAutoscaled && followsScaling) && expectation.type !== "coreHoursUsed") return undefined;
  return starvationDoubt(podsOf(input), window) ?? loadDoubt(input);
}

/**
 * Doubts about nodes that became NotReady with no fault to explain it, because a stalled host delayed their
 * heartbeats.
 */
export function lostNodeDoubts(timeline: Timeline, window: Window): string[] {
  const canStopHeartbeats = ({ verb, target }: Timeline["faults"][number]): boolean =>
    isFaultVerb(verb) && target !== DNS_TARGET && !objectTargetOf(target);
  if (timeline.faults.some(canStopHeartbeats)) return [];
  return timeline.nodes.flatMap(({ name, states }) => {
    const lost = states.find(({ state }, at) => state === "not-ready" && states[at - 1]?.state === "ready");
    if (!lost || stallMs(timeline, { fromMs: window.fromMs, toMs: lost.atMs }) < 1000) return [];
    return [`node ${name} was marked NotReady after the host had stalled`];
  });
}
