// Decides when a workload has had all the time that it could need to settle.
import { groupBy } from "#base/collections";
import { unexpectedExitsOf } from "#judge/advice/restarts";
import { podsOfWorkload, specOf, type Workload } from "#judge/advice/workloads";
import { podsNeededBy } from "#judge/dependencies";
import { standInStartupMsOf } from "#judge/fast-forward";
import { undelayedMs } from "#judge/host-delay";
import { allContainers, probeAllowanceMs } from "#kube/pods";
import { stateNow, type RecordedPod, type Timeline } from "#record/record";
import { runsOnlyStandIns } from "./grouping.ts";

/**
 * How long a workload may go with no pod starting or ending, beyond what its probes allow. A stand-in's start-up time
 * is known, so it gets less.
 */
export const TIMEOUT_MS = { standIn: 8000, other: 45_000 };
/** How many unexpected exits end the wait. A real program may crash until its dependencies are up. */
const MAX_EXITS = { standIn: 2, other: 3 };
export const RETRY_MS = 30_000;
const MAX_WAIT_MS = 600_000;
const MAX_BACK_OFF_MS = 300_000;
/** The id of a Job that a CronJob made, which ends in the minute of its schedule. */
const SCHEDULED_JOB = /\/job\/.+-\d{8}$/;

/**
 * When one of these pods last became ready for the first time, or ended. Later readiness does not count, or a flapping
 * pod would be waited for without end.
 */
export const lastProgressMs = (pods: readonly RecordedPod[]): number =>
  pods
    .flatMap(({ states }) =>
      ["ready", "succeeded", "terminating", "gone"].map(
        (wanted) => states.find(({ state }) => state === wanted)?.atMs ?? 0,
      ),
    )
    .reduce((latest, atMs) => Math.max(latest, atMs), 0);

/** Whether an external cluster is pulling an image for one of the pods, or adding a node for it. Either takes minutes. */
function waitsForCluster({ events, podStartMs }: Timeline, pods: readonly RecordedPod[]): boolean {
  const isWaiting = (pod: RecordedPod): boolean => {
    const reasons = events.flatMap(({ about, reason }) => (about === pod.id ? reason : []));
    if (stateNow(pod) === "pending")
      return reasons.some((reason) => /^(TriggeredScaleUp|Nominated)$/.test(reason));
    return reasons.findLast((reason) => /^(Pulling|Pulled|Failed)$/.test(reason)) === "Pulling";
  };
  return podStartMs !== undefined && pods.some(isWaiting);
}

/** The ids of the workloads whose pods have been evicted again and again since that time. */
function evictionLoopsIn({ events, pods }: Timeline, fromMs: number): string[] {
  const ids = new Set(
    events.flatMap(({ about, reason, atMs }) => (reason === "Evicted" && atMs >= fromMs ? about : [])),
  );
  const evicted = groupBy(
    pods.filter(({ id }) => ids.has(id)),
    ({ workload, id }) => workload ?? id,
  );
  return [...evicted].flatMap(([id, { length }]) => (length >= MAX_EXITS.other ? id : []));
}

/** Whether the workload has had all the time that it could need to settle. */
export function isOutOfTime(timeline: Timeline, workload: Workload, fromMs: number, nowMs: number): boolean {
  const looping = evictionLoopsIn(timeline, fromMs);
  if (looping.includes(workload.id)) return true;

  const pods = podsOfWorkload(timeline, workload).filter((pod) => stateNow(pod) !== "gone");
  const kind =
    runsOnlyStandIns(timeline, workload, /Needs$/) && !workload.podSpec.initContainers?.length
      ? "standIn"
      : "other";
  // The pods of an eviction loop or a CronJob start and end for ever, which is no progress.
  const others = timeline.pods.filter(
    ({ id, workload: owner = id }) =>
      owner !== workload.id && !looping.includes(owner) && !SCHEDULED_JOB.test(owner),
  );
  // A workload that may depend on others has its time counted from their last progress.
  const sinceMs = Math.max(fromMs, kind === "other" ? lastProgressMs(others) : 0);
  const exitsOf = (pod: RecordedPod): number =>
    unexpectedExitsOf(timeline, [pod], { fromMs: sinceMs, toMs: nowMs }).length;
  const othersAreStarting = others.some(
    (pod) =>
      stateNow(pod) === "starting" &&
      nowMs - (pod.states.at(-1)?.atMs ?? 0) < TIMEOUT_MS.other + standInStartupMsOf(pod) &&
      pod.containers.every(({ restartsAtMs }) => restartsAtMs.length === 0),
  );
  if (pods.some((pod) => exitsOf(pod) >= MAX_EXITS[kind]) && (kind === "standIn" || !othersAreStarting))
    return true;

  if (nowMs - fromMs <= MAX_WAIT_MS && waitsForCluster(timeline, pods)) return false;

  const readyAllowanceMs = Math.max(
    0,
    ...allContainers(workload.podSpec).map(
      ({ startupProbe, readinessProbe }) => probeAllowanceMs(startupProbe) + probeAllowanceMs(readinessProbe),
    ),
  );
  const allowanceMs = (pod: RecordedPod): number => {
    if (stateNow(pod) === "terminating") return 1000 * (workload.podSpec.terminationGracePeriodSeconds ?? 30);
    // Each kill by a scenario lengthens the back-off before the next start.
    if (
      stateNow(pod) === "backing-off" &&
      /CrashLoop/.test(pod.states.at(-1)?.reason ?? "") &&
      exitsOf(pod) === 0
    )
      return MAX_BACK_OFF_MS;
    return standInStartupMsOf(pod) + readyAllowanceMs;
  };
  const restartedMs = pods.flatMap((pod) =>
    exitsOf(pod) === 0 ? pod.containers.flatMap(({ restartsAtMs }) => restartsAtMs) : [],
  );
  const idleSinceMs = Math.max(sinceMs, lastProgressMs(podsOfWorkload(timeline, workload)), ...restartedMs);
  const hasLostPod = podsOfWorkload(timeline, workload).some((pod) => stateNow(pod) === "gone");
  const limitMs =
    Math.max(TIMEOUT_MS[kind], hasLostPod ? RETRY_MS : 0, timeline.podStartMs ?? 0) +
    1000 * (specOf(workload).minReadySeconds ?? 0) +
    Math.max(0, ...pods.map(allowanceMs));
  const still = { fromMs: idleSinceMs, toMs: nowMs };
  return (
    nowMs - fromMs > MAX_WAIT_MS ||
    undelayedMs(timeline, still, [...podsNeededBy(timeline, pods)]) > limitMs ||
    nowMs - idleSinceMs > 3 * limitMs
  );
}
