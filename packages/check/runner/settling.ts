// Waiting for a workload to be whole and at rest, for as long as it may yet get there.
import { realMs } from "#base/time";
import { diagnoseLive } from "#driver/snapshot";
import { DIAGNOSED_KINDS } from "#diagnosis/diagnose";
import { isStuck, type Diagnosis } from "#diagnosis/finding";
import { diagnosedAdvice } from "#judge/advice/diagnosed";
import { unexpectedExitsOf } from "#judge/advice/restarts";
import { podsOfWorkload, specOf, type Workload } from "#judge/advice/workloads";
import { holdsOnAnyHost, PERMANENT_CAUSES } from "#judge/unmeetable-waits";
import { hostDelayMs, undelayedMs } from "#judge/host-delay";
import { busyHostText } from "#judge/host-doubts";
import { evaluate } from "#judge/judge";
import { standInStartupMsOf } from "#judge/fast-forward";
import { onQuietHost } from "#judge/quiet-host";
import { stateNow, type RecordedPod, type Timeline } from "#record/record";
import { ignoreNotFound } from "#kube/api-error";
import { allContainers, probeAllowanceMs } from "#kube/pods";
import type { KubeObject, ReplicaSet } from "#kube/types";
import { runsOnlyStandIns } from "./grouping.ts";
import type { ScenarioRunner } from "./scenario-runner.ts";
import type { Assertion } from "../model/scenario-run.ts";

const POLL_PERIOD = realMs(250);
/** With no pod coming or going, and beyond what its probes allow. How long a stand-in takes is known. */
const TIMEOUT_MS = { standIn: 8000, other: 45_000 };
/** A real program may crash until what it needs is up. */
const MAX_ENDINGS = { standIn: 2, other: 3 };
const RETRY_MS = 30_000;
const MAX_WAIT_MS = 600_000;
const MAX_BACK_OFF_MS = 300_000;
/** A plain cause must be seen twice, this far apart: a volume or a node's room may be on its way. */
const DIAGNOSIS_PERIOD_MS = 2000;

/** Only a pod's first readiness is progress, or one that flaps would be waited for without end. */
const lastProgressMs = (pods: readonly RecordedPod[]): number =>
  pods
    .flatMap(({ states }) =>
      ["ready", "succeeded", "terminating", "gone"].map(
        (wanted) => states.find(({ state }) => state === wanted)?.atMs ?? 0,
      ),
    )
    .reduce((latest, atMs) => Math.max(latest, atMs), 0);

/** Whether it has had all the time that it could use. */
export function isOutOfTime(timeline: Timeline, workload: Workload, fromMs: number, nowMs: number): boolean {
  const pods = podsOfWorkload(timeline, workload).filter((pod) => stateNow(pod) !== "gone");
  const kind =
    runsOnlyStandIns(timeline, workload, /Needs$/) && !workload.podSpec.initContainers?.length
      ? "standIn"
      : "other";
  const others = timeline.pods.filter(
    (pod) => !pods.includes(pod) && (pod.workload ?? pod.id) !== workload.id,
  );
  // One that may wait for others has its time counted from their last progress.
  const sinceMs = Math.max(fromMs, kind === "other" ? lastProgressMs(others) : 0);
  const endingsOf = (pod: RecordedPod): number =>
    unexpectedExitsOf(timeline, [pod], { fromMs: sinceMs, toMs: nowMs }).length;
  const othersAreStarting = others.some(
    (pod) =>
      stateNow(pod) === "starting" &&
      nowMs - (pod.states.at(-1)?.atMs ?? 0) < TIMEOUT_MS.other + standInStartupMsOf(pod) &&
      pod.containers.every(({ restartsAtMs }) => restartsAtMs.length === 0),
  );
  if (pods.some((pod) => endingsOf(pod) >= MAX_ENDINGS[kind]) && (kind === "standIn" || !othersAreStarting))
    return true;

  const evicted = podsOfWorkload(timeline, workload).filter(({ states }) =>
    states.some(({ reason, atMs }) => reason === "Evicted" && atMs >= fromMs),
  );
  if (evicted.length >= MAX_ENDINGS.other) return true;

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
      endingsOf(pod) === 0
    )
      return MAX_BACK_OFF_MS;
    return standInStartupMsOf(pod) + readyAllowanceMs;
  };
  const restartedMs = pods.flatMap((pod) =>
    endingsOf(pod) === 0 ? pod.containers.flatMap(({ restartsAtMs }) => restartsAtMs) : [],
  );
  const stillSinceMs = Math.max(sinceMs, lastProgressMs(podsOfWorkload(timeline, workload)), ...restartedMs);
  const hasLostPod = podsOfWorkload(timeline, workload).some((pod) => stateNow(pod) === "gone");
  const limitMs =
    Math.max(TIMEOUT_MS[kind], hasLostPod ? RETRY_MS : 0) +
    1000 * (specOf(workload).minReadySeconds ?? 0) +
    Math.max(0, ...pods.map(allowanceMs));
  const still = { fromMs: stillSinceMs, toMs: nowMs };
  return (
    nowMs - fromMs > MAX_WAIT_MS ||
    undelayedMs(timeline, still) > limitMs ||
    nowMs - stillSinceMs > 3 * limitMs
  );
}

export function diagnoseWorkload(
  { context }: ScenarioRunner,
  { kind, object: { metadata } }: Workload,
): Promise<Diagnosis | undefined> {
  const subject = { kind, namespace: metadata.namespace, name: metadata.name };
  return DIAGNOSED_KINDS.includes(kind) ? diagnoseLive(context, subject) : Promise.resolve(undefined);
}

/** A promise that the workload did not keep, with what accounts for that. */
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
  const endingsIn = (some: Timeline): number =>
    unexpectedExitsOf(some, podsOfWorkload(some, workload), window).length;
  const mayBeTheHost =
    endingsIn(timeline) > 0
      ? endingsIn(onQuietHost(timeline)) === 0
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

/** What it still lacks; undefined once it is whole and routes have caught up. */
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

/** Gives what kept it from settling. `sinceMs` is when what it must recover from began. */
export async function settle(
  runner: ScenarioRunner,
  workload: Workload,
  sinceMs = runner.nowMs,
): Promise<Assertion | undefined> {
  const { api, clock, names, signal, timeline } = runner.context;
  const ref = names.resolve(workload.id);
  const fromMs = runner.nowMs;
  let [diagnosedMs, wasPlain] = [fromMs, false];
  for (;;) {
    const observed = shortfallOf(runner, workload, await api.get(ref.resource, ref));
    if (observed === undefined) return undefined;
    const pods = podsOfWorkload(timeline, workload);
    const isLate = isOutOfTime(timeline, workload, fromMs, runner.nowMs);
    // A pod that is leaving may free the room that another waits for, and reading the whole cluster is not cheap.
    const mayBePlain =
      !pods.some((pod) => stateNow(pod) === "terminating") &&
      runner.nowMs - lastProgressMs(pods) > DIAGNOSIS_PERIOD_MS;
    const periodMs = wasPlain
      ? DIAGNOSIS_PERIOD_MS
      : Math.max(DIAGNOSIS_PERIOD_MS, (runner.nowMs - Math.max(fromMs, lastProgressMs(pods))) / 3);
    if (isLate || (mayBePlain && runner.nowMs - diagnosedMs > periodMs)) {
      const diagnosis = await diagnoseWorkload(runner, workload);
      // A controller backs off from a refusal, so the room that an old pod has left is taken up only later.
      const mayRetry = pods.some(({ states }) =>
        states.some(({ state, atMs }) => state === "gone" && runner.nowMs - atMs < RETRY_MS),
      );
      const isPlain = Boolean(
        diagnosis?.findings.some(
          (each) =>
            isStuck(each) && PERMANENT_CAUSES.has(each.cause) && !(mayRetry && each.cause === "quota"),
        ),
      );
      if (isLate || (isPlain && wasPlain))
        return failedAssertion(runner, workload, {
          expected: `${workload.target} becomes ready`,
          observed,
          diagnosis,
          fromMs: sinceMs,
        });
      [diagnosedMs, wasPlain] = [runner.nowMs, isPlain];
    }
    await clock.sleep(POLL_PERIOD, signal);
  }
}

/** How often its containers have ended by themselves since then. */
export const endingCountOf = (
  { context: { timeline } }: ScenarioRunner,
  workload: Workload,
  fromMs: number,
): number =>
  unexpectedExitsOf(timeline, podsOfWorkload(timeline, workload), { fromMs, toMs: Infinity }).length;

/** For a workload that takes no further part. Time cannot be fast-forwarded while a pod starts, and its pods would go on starting. */
export async function removeIfStartingOrCrashing(runner: ScenarioRunner, workload: Workload): Promise<void> {
  const { api, names, timeline } = runner.context;
  const isStarting = podsOfWorkload(timeline, workload).some((pod) => stateNow(pod) === "starting");
  if (!isStarting && endingCountOf(runner, workload, 0) === 0) return;
  const ref = names.resolve(workload.id);
  await api.delete(ref.resource, ref).catch(ignoreNotFound);
}
