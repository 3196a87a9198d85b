// The end of a run waits for the changes that its steps began, such as a rollout, a replacement pod or new routes.
import { realMs } from "#base/time";
import { outagesOf } from "#judge/availability";
import { longestStartMsOf } from "#judge/fast-forward";
import { undelayedMs } from "#judge/host-delay";
import { whyNotReady } from "#judge/object-expectations";
import { routesHaveCaughtUp, routingLagMs } from "#judge/routes";
import * as resources from "#kube/resources";
import type { Deployment, KubeObject } from "#kube/types";
import { changesSomething, idOf, stateNow, type RecordedPod, type Timeline } from "#record/record";
import type { RunRecorder } from "#record/recorder/run-recorder";
import type { RunContext } from "./run-context.ts";
import { falseIfRefused, waitUntil } from "./waiting.ts";

const TIMEOUT_MS = 600_000;
/** An unfinished workload whose pods have not changed for this long is stuck, or is waiting for a timer. */
const IDLE_MS = 1500;
/** The least time for which a load meets a fault that ends the drill. */
const MIN_FAULT_MS = 10_000;
/** Well over the time in which a cluster notices a silent node, if its controllers work. */
const NOTICE_TIMEOUT_MS = 120_000;
const WORKLOADS = [resources.deployments, resources.statefulSets, resources.daemonSets];

export interface RestInput {
  readonly nowMs: number;
  /** By id, the workloads that are not rolled out and available, with their `minReadySeconds`. */
  readonly unfinished: ReadonlyMap<string, number>;
  readonly isLoaded: boolean;
}

/**
 * When a pod last entered a state for the first time since `sinceMs`. Repeats do not count, or a flapping pod would be
 * waited for without end.
 */
const lastProgressMs = ({ states }: RecordedPod, sinceMs: number): number =>
  Math.max(
    0,
    ...new Map(
      states
        .filter(({ atMs }) => atMs >= sinceMs)
        .toReversed()
        .map(({ state, atMs }) => [state, atMs]),
    ).values(),
  );

export function isAtRest(timeline: Timeline, { nowMs, unfinished, isLoaded }: RestInput): boolean {
  const lastStep = timeline.steps.findLast((step) => changesSomething(step) && step.type !== "load");
  if (!lastStep) return true;
  const down = new Set(outagesOf(timeline.faults).flatMap(({ node, toMs }) => (toMs > nowMs ? node : [])));
  return timeline.pods.every((pod) => {
    const changedMs = lastProgressMs(pod, lastStep.atMs) || (pod.states.at(-1)?.atMs ?? 0);
    const idleMs = undelayedMs(timeline, { fromMs: changedMs, toMs: nowMs });
    const state = pod.states.at(-1)?.state;
    const minReadySeconds = unfinished.get(pod.workload ?? "");
    if (down.has(pod.node ?? "") || pod.workload?.includes("/job/")) return true;
    if (state === "starting") return idleMs > longestStartMsOf(pod);
    // A pod that has been terminating for a minute ignores SIGTERM or is held by a finalizer, and gets no requests by
    // then.
    if (state === "terminating" && (isLoaded || minReadySeconds !== undefined)) return idleMs > 60_000;
    if (minReadySeconds !== undefined) return idleMs > IDLE_MS + 1000 * minReadySeconds;
    return !isLoaded || routesHaveCaughtUp(timeline, { fromMs: changedMs, toMs: nowMs });
  });
}

/**
 * Lets the loads meet faults that no wait has followed: until `overAtMs`, when those with a `for` are over, and until
 * no route leads to a node that is down. Otherwise the loads would stop before one request could fail.
 */
export async function untilFaultsAreMet(context: RunContext, overAtMs: number): Promise<void> {
  const { clock, signal, timeline } = context;
  const nowMs = (): number => clock.now().epochMs;
  await clock.sleep(realMs(Math.max(overAtMs - nowMs(), MIN_FAULT_MS)), signal);
  const isNoticed = (): boolean =>
    !outagesOf(timeline.faults).some(
      ({ node, toMs }) =>
        toMs > nowMs() && timeline.pods.some((pod) => pod.node === node && stateNow(pod) === "ready"),
    );
  await waitUntil(isNoticed, { limitMs: NOTICE_TIMEOUT_MS }, context);
  await clock.sleep(realMs(routingLagMs(timeline)), signal);
}

/** Waits until the cluster is at rest. Gives false if it was still changing at the time-out. */
export function untilAtRest(context: RunContext, recorder: RunRecorder, isLoaded: boolean): Promise<boolean> {
  const { api, clock, timeline } = context;
  const readUnfinished = async (): Promise<RestInput["unfinished"]> => {
    const lists = WORKLOADS.map(async (resource) =>
      (await api.list<KubeObject>(resource)).map((object) => ({ ...object, kind: resource.kind })),
    );
    const objects = (await Promise.all(lists)).flat().filter((object) => whyNotReady(object) !== undefined);
    return new Map(
      objects.map((object) => [
        idOf(object.kind, object.metadata),
        (object as Deployment).spec.minReadySeconds ?? 0,
      ]),
    );
  };
  const isDone = async (): Promise<boolean> => {
    await recorder.readStatus();
    if (!recorder.isApiUp) return true;
    const unfinished = await readUnfinished();
    const isAtRestNow = (): boolean =>
      isAtRest(timeline, { nowMs: clock.now().epochMs, unfinished, isLoaded });
    if (!isAtRestNow()) return false;
    await recorder.catchUp();
    return isAtRestNow();
  };
  return waitUntil(() => isDone().catch(falseIfRefused), { limitMs: TIMEOUT_MS }, context);
}
