// Waits for a workload to be fully available and at rest, for as long as it may still get there.
import { groupBy } from "#base/collections";
import { realMs } from "#base/time";
import { DIAGNOSED_KINDS } from "#diagnosis/diagnose";
import { isStuck, type Diagnosis } from "#diagnosis/finding";
import { diagnoseLive } from "#driver/snapshot";
import { diagnosedAdvice } from "#judge/advice/diagnosed";
import { unexpectedExitsOf } from "#judge/advice/restarts";
import { podsOfWorkload, specOf, type Workload } from "#judge/advice/workloads";
import { standInStartupMsOf } from "#judge/fast-forward";
import { hostDelayMs, undelayedMs } from "#judge/host-delay";
import { busyHostText } from "#judge/host-doubts";
import { evaluate } from "#judge/judge";
import { onQuietHost } from "#judge/quiet-host";
import { holdsOnAnyHost, PERMANENT_CAUSES } from "#judge/unmeetable-waits";
import { ignoreNotFound } from "#kube/api-error";
import { allContainers, probeAllowanceMs } from "#kube/pods";
import type { KubeObject, ReplicaSet } from "#kube/types";
import { stateNow, type RecordedPod, type Timeline } from "#record/record";
import type { Assertion } from "../model/scenario-run.ts";
import { runsOnlyStandIns } from "./grouping.ts";
import type { ScenarioRunner } from "./scenario-runner.ts";

const POLL_PERIOD = realMs(250);
/**
 * How long a workload may go with no pod starting or ending, beyond what its probes allow. A stand-in's start-up time
 * is known, so it gets less.
 */
const TIMEOUT_MS = { standIn: 8000, other: 45_000 };
/** How many unexpected exits end the wait. A real program may crash until its dependencies are up. */
const MAX_EXITS = { standIn: 2, other: 3 };
const RETRY_MS = 30_000;
const MAX_WAIT_MS = 600_000;
const MAX_BACK_OFF_MS = 300_000;
/** A permanent cause must be seen twice, this far apart, as a volume or room on a node may be about to appear. */
const DIAGNOSIS_PERIOD_MS = 2000;
/** The id of a Job that a CronJob made, which ends in the minute of its schedule. */
const SCHEDULED_JOB = /\/job\/.+-\d{8}$/;

/**
 * When one of these pods last became ready for the first time, or ended. Later readiness does not count, or a flapping
 * pod would be waited for without end.
 */
const lastProgressMs = (pods: readonly RecordedPod[]): number =>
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
    undelayedMs(timeline, still) > limitMs ||
    nowMs - idleSinceMs > 3 * limitMs
  );
}

export function diagnoseWorkload(
  { context }: ScenarioRunner,
  { kind, object: { metadata } }: Workload,
): Promise<Diagnosis | undefined> {
  const subject = { kind, namespace: metadata.namespace, name: metadata.name };
  return DIAGNOSED_KINDS.includes(kind) ? diagnoseLive(context, subject) : Promise.resolve(undefined);
}

/** Builds a failed assertion, with the logs, diagnosis and advice that explain it. */
export async function failedAssertion(
  runner: ScenarioRunner,
  workload: Workload,
  {
    expected,
    observed,
    fromMs,
    diagnosis,
  }: Pick<Assertion, "expected" | "observed" | "diagnosis"> & { readonly fromMs: number },
): Promise<Assertion> {
  const { timeline } = runner.context;
  const window = { fromMs, toMs: runner.nowMs + 1 };
  const logs = await runner.recorder.logs.of(podsOfWorkload(timeline, workload), fromMs);
  const exitsIn = (some: Timeline): number =>
    unexpectedExitsOf(some, podsOfWorkload(some, workload), window).length;
  const mayBeTheHost =
    exitsIn(timeline) > 0
      ? exitsIn(onQuietHost(timeline)) === 0
      : !holdsOnAnyHost(diagnosis) && hostDelayMs(timeline, window) > (2 * (window.toMs - fromMs)) / 3;
  return {
    expected,
    observed,
    holds: false,
    doubt: mayBeTheHost ? busyHostText(timeline, window) : undefined,
    diagnosis,
    logs: logs.length > 0 ? logs : undefined,
    advice: diagnosedAdvice(workload, timeline, window, diagnosis),
  };
}

/** Describes what the workload still lacks. Undefined once it is fully available and routes have caught up. */
function shortfallOf(
  { context: { timeline }, nowMs }: ScenarioRunner,
  { id, target, kind }: Workload,
  object: KubeObject,
): string | undefined {
  if (kind === "ReplicaSet" || kind === "ReplicationController") {
    const {
      spec: { replicas = 1 },
      status: { readyReplicas = 0 },
    } = object as ReplicaSet;
    return readyReplicas < replicas ? `${readyReplicas} of ${replicas} pods are ready` : undefined;
  }
  const { holds, observed } = evaluate(
    { type: "settled", of: target },
    { timeline, window: { fromMs: 0, toMs: nowMs }, subject: id, object },
  );
  return holds ? undefined : observed;
}

export async function isSettled(runner: ScenarioRunner, workload: Workload): Promise<boolean> {
  const { api, names } = runner.context;
  const ref = names.resolve(workload.id);
  return shortfallOf(runner, workload, await api.get(ref.resource, ref)) === undefined;
}

/**
 * Waits for a workload to settle, and gives a failed assertion if it does not. `sinceMs` is when the disruption began.
 */
export async function settle(
  runner: ScenarioRunner,
  workload: Workload,
  sinceMs = runner.nowMs,
): Promise<Assertion | undefined> {
  const { api, clock, names, signal, timeline } = runner.context;
  const ref = names.resolve(workload.id);
  const fromMs = runner.nowMs;
  let diagnosedMs = fromMs;
  let wasPermanent = false;
  for (;;) {
    const observed = shortfallOf(runner, workload, await api.get(ref.resource, ref));
    if (observed === undefined) return undefined;
    const pods = podsOfWorkload(timeline, workload);
    const isLate = isOutOfTime(timeline, workload, fromMs, runner.nowMs);
    // A pod that is leaving may free the room that another waits for, and reading the whole cluster is not cheap.
    const mayBePermanent =
      !pods.some((pod) => stateNow(pod) === "terminating") &&
      // An external cluster may yet add a node or make a volume, and a Secret may come from an operator.
      timeline.podStartMs === undefined &&
      runner.nowMs - lastProgressMs(pods) > DIAGNOSIS_PERIOD_MS;
    const periodMs = wasPermanent
      ? DIAGNOSIS_PERIOD_MS
      : Math.max(DIAGNOSIS_PERIOD_MS, (runner.nowMs - Math.max(fromMs, lastProgressMs(pods))) / 3);
    if (isLate || (mayBePermanent && runner.nowMs - diagnosedMs > periodMs)) {
      const diagnosis = await diagnoseWorkload(runner, workload);
      // A controller backs off from a refusal, so the room that an old pod has left is taken up only later.
      const mayRetry = pods.some(({ states }) =>
        states.some(({ state, atMs }) => state === "gone" && runner.nowMs - atMs < RETRY_MS),
      );
      const isPermanent = Boolean(
        diagnosis?.findings.some(
          (each) =>
            isStuck(each) && PERMANENT_CAUSES.has(each.cause) && !(mayRetry && each.cause === "quota"),
        ),
      );
      if (isLate || (isPermanent && wasPermanent))
        return failedAssertion(runner, workload, {
          expected: `${workload.target} becomes ready`,
          observed,
          diagnosis,
          fromMs: sinceMs,
        });
      diagnosedMs = runner.nowMs;
      wasPermanent = isPermanent;
    }
    await clock.sleep(POLL_PERIOD, signal);
  }
}

/** How often the workload's containers have exited by themselves since that time. */
export const unexpectedExitCountOf = (
  { context: { timeline } }: ScenarioRunner,
  workload: Workload,
  fromMs: number,
): number =>
  unexpectedExitsOf(timeline, podsOfWorkload(timeline, workload), { fromMs, toMs: Infinity }).length;

/**
 * Deletes an omitted workload whose pods would keep starting, because time cannot be fast-forwarded while a pod starts.
 */
export async function removeIfStartingOrCrashing(runner: ScenarioRunner, workload: Workload): Promise<void> {
  const { api, names, timeline } = runner.context;
  const isStarting = podsOfWorkload(timeline, workload).some((pod) => stateNow(pod) === "starting");
  if (!isStarting && unexpectedExitCountOf(runner, workload, 0) === 0) return;
  const ref = names.resolve(workload.id);
  await api.delete(ref.resource, ref).catch(ignoreNotFound);
}
