// Waits for a workload to be fully available and at rest, for as long as it may still get there.
import { realMs } from "#base/time";
import { diagnose, DIAGNOSED_KINDS } from "#diagnosis/diagnose";
import { isStuck, type Diagnosis } from "#diagnosis/finding";
import { waitAllowingForHost, waitUntil } from "#drill/run/waiting";
import { diagnoseLive } from "#driver/snapshot";
import { diagnosedAdvice } from "#judge/advice/diagnosed";
import { unexpectedExitsOf } from "#judge/advice/restarts";
import { podsOfWorkload, type Workload } from "#judge/advice/workloads";
import { hostDelayMs, undelayedMs } from "#judge/host-delay";
import { busyHostText } from "#judge/host-doubts";
import { evaluate } from "#judge/judge";
import { onQuietHost } from "#judge/quiet-host";
import { routesHaveCaughtUp, routingLagMs } from "#judge/routes";
import { holdsOnAnyHost, PERMANENT_CAUSES } from "#judge/unmeetable-waits";
import { ignoreNotFound } from "#kube/api-error";
import type { ReplicaSet } from "#kube/types";
import { stateNow, type RecordedPod, type Timeline } from "#record/record";
import type { Assertion } from "../model/scenario-run.ts";
import { readyPodsOf } from "./grouping.ts";
import type { ScenarioRunner } from "./scenario-runner.ts";
import { isOutOfTime, lastProgressMs, RETRY_MS, TIMEOUT_MS } from "./deadline.ts";

/** How often the timeline is looked at, which costs no request. */
const POLL_PERIOD = realMs(50);
/** The least time between two reads of a workload, and the most. */
const READ_PERIOD_MS = { least: 250, most: 1000 };
/** A permanent cause must be seen twice, this far apart, as a volume or room on a node may be about to appear. */
const DIAGNOSIS_PERIOD_MS = 2000;
/** A pod that has been starting for less than this, with no warning, is not asked why. */
const USUAL_START_MS = 5000;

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

export interface SettleOptions {
  /** When the disruption began. */
  readonly sinceMs?: number;
  /** Whether to leave the routes to a passive workload's new pods to `untilNewPodsAreRouted`. */
  readonly ignoresNewRoutes?: boolean;
}

/** When each state of the pod began that a route has to follow. The end of a terminating pod is not one. */
const routedChangesMs = ({ states }: RecordedPod, ignoresNewRoutes: boolean): number[] =>
  states.flatMap(({ atMs }, at) => {
    const before = states[at - 1]?.state;
    if (before === "terminating") return [];
    return ignoresNewRoutes && before !== "ready" ? [] : atMs;
  });

/**
 * Says why these pods of a workload are not at rest, if they are not. The old pods of a passive workload count only
 * until the routes have dropped them, as no request can reach them after that.
 */
export function whyNotAtRest(
  timeline: Timeline,
  pods: readonly RecordedPod[],
  nowMs: number,
  { isPassive = false, ignoresNewRoutes = false } = {},
): string | undefined {
  if (!isPassive && pods.some((pod) => stateNow(pod) === "terminating")) return "a pod is still terminating";
  const changesMs = pods.flatMap((pod) =>
    isPassive ? routedChangesMs(pod, ignoresNewRoutes) : (pod.states.at(-1)?.atMs ?? []),
  );
  const fromMs = changesMs.reduce((latest, atMs) => Math.max(latest, atMs), 0);
  return routesHaveCaughtUp(timeline, { fromMs, toMs: nowMs })
    ? undefined
    : "Service routes may not have caught up with its pods";
}

const isBareSet = ({ kind }: Workload): boolean => kind === "ReplicaSet" || kind === "ReplicationController";

function unrestOf(runner: ScenarioRunner, workload: Workload, options: SettleOptions): string | undefined {
  const { timeline } = runner.context;
  if (isBareSet(workload)) return undefined;
  const isPassive = runner.passive.has(workload.id);
  return whyNotAtRest(timeline, podsOfWorkload(timeline, workload), runner.nowMs, { ...options, isPassive });
}

/** Whether the timeline alone shows that the workload has not settled. */
function isSurelyUnsettled(runner: ScenarioRunner, workload: Workload, options: SettleOptions): boolean {
  const { timeline } = runner.context;
  const desired = timeline.workloads.find(({ id }) => id === workload.id)?.desired.at(-1)?.replicas ?? 0;
  return (
    readyPodsOf(timeline, workload).length < desired || unrestOf(runner, workload, options) !== undefined
  );
}

/** Describes what the workload still lacks. Undefined once it is fully available and routes have caught up. */
async function shortfallOf(
  runner: ScenarioRunner,
  workload: Workload,
  options: SettleOptions = {},
): Promise<string | undefined> {
  const { api, names, timeline } = runner.context;
  const ref = names.resolve(workload.id);
  const object = await api.get(ref.resource, ref);
  if (isBareSet(workload)) {
    const {
      spec: { replicas = 1 },
      status: { readyReplicas = 0 },
    } = object as ReplicaSet;
    return readyReplicas < replicas ? `${readyReplicas} of ${replicas} pods are ready` : undefined;
  }
  const { holds, observed } = evaluate(
    { type: "ready", of: workload.target },
    { timeline, window: { fromMs: 0, toMs: runner.nowMs }, subject: workload.id, object },
  );
  return holds ? unrestOf(runner, workload, options) : observed;
}

export const isSettled = async (runner: ScenarioRunner, workload: Workload): Promise<boolean> =>
  (await shortfallOf(runner, workload)) === undefined;

/** Whether it is worth asking if something keeps these pods from ever being ready. */
function mayBeStuck(timeline: Timeline, pods: readonly RecordedPod[], nowMs: number): boolean {
  // An external cluster may yet add a node or make a volume, and a Secret may come from an operator.
  if (timeline.podStartMs !== undefined || nowMs - lastProgressMs(pods) <= DIAGNOSIS_PERIOD_MS) return false;
  const isStartingWell = (pod: RecordedPod): boolean => {
    const { state, atMs: fromMs = 0 } = pod.states.at(-1) ?? {};
    return (
      state === "starting" &&
      undelayedMs(timeline, { fromMs, toMs: nowMs }, [pod]) < USUAL_START_MS &&
      !timeline.events.some(({ about, type }) => about === pod.id && type === "Warning")
    );
  };
  // A pod that is leaving may free the room that another waits for.
  return !pods.some((pod) => stateNow(pod) === "terminating" || isStartingWell(pod));
}

function hasPermanentCause(
  diagnosis: Diagnosis | undefined,
  pods: readonly RecordedPod[],
  nowMs: number,
): boolean {
  // A controller backs off from a refusal, so the room that an old pod has left is taken up only later.
  const mayRetry = pods.some(({ states }) =>
    states.some(({ state, atMs }) => state === "gone" && nowMs - atMs < RETRY_MS),
  );
  return Boolean(
    diagnosis?.findings.some(
      (each) => isStuck(each) && PERMANENT_CAUSES.has(each.cause) && !(mayRetry && each.cause === "quota"),
    ),
  );
}

async function diagnoseRecently(
  runner: ScenarioRunner,
  { kind, object: { metadata } }: Workload,
): Promise<Diagnosis | undefined> {
  if (!DIAGNOSED_KINDS.includes(kind)) return undefined;
  const { namespace, name } = metadata;
  return diagnose(await runner.recentSnapshot(namespace), { kind, namespace, name });
}

/** Waits for a workload to settle, and gives a failed assertion if it does not. */
export async function settle(
  runner: ScenarioRunner,
  workload: Workload,
  options: SettleOptions = {},
): Promise<Assertion | undefined> {
  const { clock, signal, timeline } = runner.context;
  const fromMs = runner.nowMs;
  let diagnosedMs = fromMs;
  let wasPermanent = false;
  for (let leastMs = 0; ; leastMs = READ_PERIOD_MS.least) {
    const readMs = runner.nowMs;
    if (leastMs > 0) await clock.sleep(realMs(leastMs), signal);
    while (runner.nowMs - readMs < READ_PERIOD_MS.most && isSurelyUnsettled(runner, workload, options))
      await clock.sleep(POLL_PERIOD, signal);
    const hasWaited = runner.nowMs - fromMs >= POLL_PERIOD.ms;
    if (hasWaited) runner.noteUnsettled();
    const observed = await shortfallOf(runner, workload, options);
    if (observed === undefined) return undefined;

    const pods = podsOfWorkload(timeline, workload);
    const fail = (diagnosis: Diagnosis | undefined): Promise<Assertion> => {
      const expected = `${workload.target} becomes ready`;
      return failedAssertion(runner, workload, {
        expected,
        observed,
        diagnosis,
        fromMs: options.sinceMs ?? fromMs,
      });
    };
    if (isOutOfTime(timeline, workload, fromMs, runner.nowMs))
      return fail(await diagnoseWorkload(runner, workload));
    const periodMs = wasPermanent
      ? DIAGNOSIS_PERIOD_MS
      : Math.max(DIAGNOSIS_PERIOD_MS, (runner.nowMs - Math.max(fromMs, lastProgressMs(pods))) / 3);
    if (runner.nowMs - diagnosedMs < periodMs || !mayBeStuck(timeline, pods, runner.nowMs)) continue;
    const diagnosis = await diagnoseRecently(runner, workload);
    const isPermanent = hasPermanentCause(diagnosis, pods, runner.nowMs);
    if (isPermanent && wasPermanent) return fail(diagnosis);
    diagnosedMs = runner.nowMs;
    wasPermanent = isPermanent;
  }
}

/** Waits until Services lead to the pods that have just become ready, or for as long as that can take. */
export async function untilNewPodsAreRouted(runner: ScenarioRunner): Promise<void> {
  const { control, timeline } = runner.context;
  const newPods = (): RecordedPod[] =>
    timeline.pods.filter(({ states, services }) => {
      const { state, atMs: fromMs = 0 } = states.at(-1) ?? {};
      return state === "ready" && services && !routesHaveCaughtUp(timeline, { fromMs, toMs: runner.nowMs });
    });
  if (newPods().length === 0) return;
  const areRouted = async (): Promise<boolean> => {
    // An Ingress controller has routes of its own, which only time tells of.
    const routed = new Set(timeline.ingressDelayMs === undefined ? await control.routedPods() : []);
    return newPods().every(({ id }) => routed.has(id.replace("/pod/", "/")));
  };
  await waitUntil(areRouted, { limitMs: routingLagMs(timeline) }, runner.context);
  runner.noteUnsettled();
}

/** Whether this is an old pod that no scenario waits for. */
export const isLeavingUnwatched = ({ passive }: ScenarioRunner, pod: RecordedPod): boolean =>
  stateNow(pod) === "terminating" && passive.has(pod.workload ?? "");

/** Waits for the old pods of earlier waves to end, as they hold room and quota that new pods may need. */
export async function untilOldPodsAreGone(runner: ScenarioRunner): Promise<void> {
  const { timeline } = runner.context;
  const graceSeconds = [...runner.workloads.values()].map(({ id, podSpec }) =>
    runner.passive.has(id) ? (podSpec.terminationGracePeriodSeconds ?? 30) : 0,
  );
  await waitAllowingForHost(
    () => !timeline.pods.some((pod) => isLeavingUnwatched(runner, pod)),
    1000 * Math.max(0, ...graceSeconds) + TIMEOUT_MS.standIn,
    runner.context,
  );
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
