// Measures restarts, pods, nodes, events, replica counts and recovery times.
import { formatMs } from "#base/amounts";
import { groupBy, sum } from "#base/collections";
import { listInWords } from "#base/words";
import { FAULT_VERBS } from "#faults/verbs";
import { endOf, failedUntilMs } from "#load/results";
import { changesSomething, during, inForce, stateNow, type RecordedPod } from "#record/record";
import {
  availableAt,
  leastAvailable,
  outagesOf,
  pointsIn,
  replicaSeries,
  type ReplicaPoint,
} from "./availability.ts";
import { mayDependOn, podsNeededBy, podsServing } from "./dependencies.ts";
import type { Bounds, Expectation } from "./expectations.ts";
import { hostDelayMs, stallMs } from "./host-delay.ts";
import { boundsText, type JudgeInput, type Measurement } from "./measurement.ts";
import { clusterMs, clusterMsUncertainty, fastForwardsIn, skippedExitDoubt } from "./fast-forward.ts";
import { probeKillsOf } from "./probe-kills.ts";
import { secondsOf } from "./request-measures.ts";

type Of<T extends Expectation["type"]> = Extract<Expectation, { type: T }>;

const DISRUPTIONS = new Set([...FAULT_VERBS, "inject", "delete", "drain", "restart"]);
/** The steps that may disrupt, and may as well prepare for a disruption. */
const CHANGES = new Set(["apply", "patch", "scale", "undo", "metric", "run", "exec"]);

type ReplicaExpectation = Of<
  "leastAvailable" | "replicas" | "leastReplicas" | "mostReplicas" | "reversals" | "timeToRecover"
>;

/** Words an expectation on a workload's replicas, as in `at least 1 available replica of deployment/db throughout`. */
function replicaExpectationText({ type, of = "the workload" }: ReplicaExpectation, bounds: Bounds): string {
  const { atLeast, atMost, equals } = bounds;
  const counted = (noun: string): string =>
    `${boundsText(bounds)} ${noun}${(equals ?? atMost ?? atLeast) === 1 ? "" : "s"}`;
  // A lower bound on the lowest count holds for every count, and so does an upper bound on the highest.
  const atLowest = (equals ?? atMost) === undefined ? "throughout" : "at its lowest";
  const atHighest = (equals ?? atLeast) === undefined ? "throughout" : "at its highest";
  switch (type) {
    case "leastAvailable":
      return `${counted("available replica")} of ${of} ${atLowest}`;
    case "replicas":
      return `${counted("desired replica")} of ${of} throughout`;
    case "leastReplicas":
      return `${counted("desired replica")} of ${of} ${atLowest}`;
    case "mostReplicas":
      return `${counted("desired replica")} of ${of} ${atHighest}`;
    case "reversals":
      return `${counted("reversal")} in the scaling of ${of}`;
    case "timeToRecover":
      return `recovery time of ${of} ${boundsText(bounds, formatMs)}`;
  }
}

const named = (what: string, of: string | undefined): string =>
  of === undefined ? what : `${what} of ${of}`;

/** The subject if it is a pod, its pods if it is a workload, or all pods if there is no subject. */
export const podsOf = ({ timeline, subject }: JudgeInput): RecordedPod[] =>
  timeline.pods.filter(({ id, workload }) => subject === undefined || subject === id || subject === workload);

const neverSeen = (what: Measurement["what"], of = ""): Measurement => ({
  what,
  values: [],
  observed: `${of} never had a pod`,
});

export function measureRestarts({ type, of }: Of<"restarts" | "oomKills">, input: JudgeInput): Measurement {
  const pods = podsOf(input);
  const what = named(type === "restarts" ? "restarts" : "OOM kills", of);
  if (pods.length === 0) return neverSeen(what, of ?? "the cluster");
  const times = pods
    .flatMap(({ containers }) => containers)
    .flatMap(({ restartsAtMs, exits }) =>
      type === "restarts"
        ? restartsAtMs.map((atMs) => ({ atMs }))
        : exits.filter(({ reason }) => reason === "OOMKilled"),
    );
  const because = skippedExitDoubt(input.timeline, pods, input.window);
  const otherwise = because === undefined ? undefined : { values: [Infinity], because };
  const count = during(times, input.window).length;
  if (type === "oomKills") return { what, values: [count], otherwise };
  const due = pods.filter((pod) => awaitsRestart(pod, input)).length;
  const byLiveness = probeKillsOf(input.timeline, pods, input.window).filter(
    ({ probe }) => probe === "liveness",
  );
  const observed = [
    count,
    count > 0 &&
      byLiveness.length > 0 &&
      `${byLiveness.length >= count ? "all" : byLiveness.length} after a failed liveness probe`,
    due > 0 && `and ${due} more after a back-off`,
  ];
  return {
    what,
    values: [count, count + due],
    observed: observed.filter((part) => part !== false).join(", "),
    otherwise,
  };
}

/** Whether a container of the pod exited in the window, and its kubelet has yet to restart it. */
const awaitsRestart = (pod: RecordedPod, { window }: JudgeInput): boolean =>
  stateNow(pod) === "backing-off" &&
  pod.containers.some(({ exits, restartsAtMs }) => {
    const last = during(exits, window).at(-1);
    return last !== undefined && last.exitCode !== 0 && exits.length > restartsAtMs.length;
  });

/**
 * A count that must be within bounds both as the API shows it and as it really is. The API is slow to learn of a
 * fault.
 */
const reportedAndActual = (what: string, reported: number, working: number): Measurement => ({
  what,
  values: [reported, working],
  observed: reported === working ? undefined : `${working}, though the API still counts ${reported}`,
});

export function measurePods({ of, state }: Of<"pods">, input: JudgeInput): Measurement {
  const states = podsOf(input).flatMap(({ states }) => inForce(states, input.window.toMs)?.state ?? []);
  const count = states.filter((each) => (state ? each === state : each !== "gone")).length;
  const working =
    state === "ready" ? availableAt(input.timeline, podsOf(input), input.window.toMs).length : count;
  return reportedAndActual(named(state ? `${state} pods` : "pods", of), count, working);
}

export function measureNodes({ timeline, window }: JudgeInput): Measurement {
  const ready = timeline.nodes.filter(({ states }) => inForce(states, window.toMs)?.state === "ready");
  const down = new Set(
    outagesOf(timeline.faults).flatMap(({ node, toMs }) => (toMs >= window.toMs ? node : [])),
  );
  return reportedAndActual("Ready nodes", ready.length, ready.filter(({ name }) => !down.has(name)).length);
}

export function measureZones({ of }: Of<"zones">, input: JudgeInput): Measurement {
  const { timeline, window } = input;
  const zoneOf = new Map(timeline.nodes.map(({ name, zone }) => [name, zone]));
  const byZone = groupBy(availableAt(timeline, podsOf(input), window.toMs), ({ node = "" }) =>
    zoneOf.get(node),
  );
  const counts = [...byZone].flatMap(([zone, pods]) => (zone ? `${pods.length} in ${zone}` : [])).sort();
  const observed = counts.length > 0 ? `${counts.length}, with ${listInWords(counts, "and")}` : undefined;
  return { what: named("zones", of), values: [counts.length], observed };
}

export function measureEvents({ of, reason, message }: Of<"events">, input: JudgeInput): Measurement {
  const { timeline, window, subject } = input;
  const pods = podsOf(input);
  const sets = pods.map(({ id }) => id.replace(/\/pod\/(.*)-\w+$/, "/replicaset/$1"));
  const about = new Set([subject, ...pods.map(({ id }) => id), ...sets]);
  const events = during(timeline.events, window).filter(
    (event) =>
      (subject === undefined || about.has(event.about)) &&
      (reason ?? event.reason) === event.reason &&
      event.message.includes(message ?? ""),
  );
  const count = sum(events, (event) => event.count);
  const what = `${named(reason ? `${reason} events` : "events", of)}${message ? ` saying ${JSON.stringify(message)}` : ""}`;
  return { what, values: [count], observed: events[0] && `${count}, such as "${events[0].message}"` };
}

export function measureReplicas(expectation: ReplicaExpectation, input: JudgeInput): Measurement {
  const { type, of } = expectation;
  const what = (bounds: Bounds): string => replicaExpectationText(expectation, bounds);
  const points = pointsIn(replicaSeries(input.timeline, input.subject ?? ""), input.window);
  if (points.length === 0) return neverSeen(what, of);
  const desired = points.map((point) => point.desired).filter((count, at, all) => count !== all[at - 1]);
  const least = Math.min(...desired);
  const most = Math.max(...desired);
  switch (type) {
    case "leastAvailable":
      return { what, values: [leastAvailable(points)] };
    case "replicas":
      return { what, values: [least, most] };
    case "leastReplicas":
      return { what, values: [least] };
    case "mostReplicas":
      return { what, values: [most] };
    case "reversals": {
      const rising = desired.slice(1).map((count, at) => count > (desired[at] ?? 0));
      const reversals = rising.slice(1).filter((up, at) => up !== rising[at]).length;
      return { what, values: [reversals], observed: `${reversals} (${desired.join(", ")})` };
    }
    case "timeToRecover":
      return { what, format: formatMs, ...measureRecovery(points, input) };
  }
}

/** Measures the time from the first disruption until every desired pod is available and no request that may need one fails. */
function measureRecovery(points: readonly ReplicaPoint[], input: JudgeInput): Omit<Measurement, "what"> {
  const { timeline, window } = input;
  const lastShort = points.findLastIndex(({ desired, available }) => available < desired);
  const allAvailableAtMs = lastShort < 0 ? 0 : (points[lastShort + 1]?.atMs ?? Infinity);
  const loads = timeline.loads.filter((load) => mayDependOn(timeline, load, input.subject));
  const seconds = secondsOf({ window, timeline: { ...timeline, loads } });
  const failedUntil = seconds
    .flatMap((second) => second.failures.map((group) => failedUntilMs(group, second)))
    .reduce((latestMs, ms) => Math.max(latestMs, ms), 0);
  const steps = during(timeline.steps, window);
  const firstOf = (types: ReadonlySet<string>): number | undefined =>
    steps.find(({ type }) => types.has(type))?.atMs;
  // Trouble from before a change has another cause, which may lie before the window.
  const wasWellUntil = (atMs: number): boolean =>
    !points.some((point) => point.atMs < atMs && point.available < point.desired) &&
    !seconds.some((second) => endOf(second) <= atMs && second.failed > 0);
  const changeMs = firstOf(CHANGES);
  const fromMs =
    firstOf(DISRUPTIONS) ?? (changeMs !== undefined && wasWellUntil(changeMs) ? changeMs : window.fromMs);
  const isFailing =
    failedUntil > 0 &&
    seconds.every((second) => endOf(second) <= failedUntil) &&
    failedUntil + 1000 >= window.toMs;
  const isOver = allAvailableAtMs < Infinity && !isFailing;
  const toMs = isOver ? Math.max(fromMs, allAvailableAtMs, failedUntil) : window.toMs;
  const outage = { fromMs, toMs };
  const ms = clusterMs(timeline, outage);
  const uncertaintyMs = clusterMsUncertainty(timeline, outage);
  const involved =
    timeline.host.length > 0
      ? [...podsNeededBy(timeline, podsOf(input)), ...podsServing(timeline, loads)]
      : [];
  const lostMs =
    hostDelayMs(timeline, outage, involved) +
    sum(
      fastForwardsIn(timeline, outage),
      (fastForward) => stallMs(timeline, fastForward) * (fastForward.speed - 1),
    );
  if (!isOver) {
    return {
      values: [Infinity],
      observed: allAvailableAtMs === Infinity ? "it is still short of pods" : "requests are still failing",
      otherwise: {
        values: [ms - lostMs],
        because: `it was judged after only ${formatMs(ms)}${lostMs > ms / 10 ? " on a busy host" : ""}: wait for the recovery first`,
      },
    };
  }
  if (toMs === fromMs && !steps.some((step) => changesSomething(step) && step.type !== "load")) {
    return {
      values: [0],
      otherwise: { values: [Infinity], because: "nothing was done that it could recover from" },
    };
  }
  return {
    values: [ms],
    observed:
      uncertaintyMs > 0
        ? `${formatMs(ms)} of cluster time, give or take ${formatMs(uncertaintyMs)}`
        : undefined,
    otherwise: {
      values: [ms - uncertaintyMs - lostMs, ms + uncertaintyMs],
      because:
        lostMs > uncertaintyMs
          ? `the host was busy, and may have delayed the recovery by ${formatMs(lostMs)}`
          : `fast-forwarding adds ${formatMs(uncertaintyMs)} of uncertainty to the recovery time, which is too near its bound`,
    },
  };
}
