// The end of a run waits for what its steps set in motion: a rollout, a replacement, routes that follow.
import * as resources from "#kube/resources";
import type { Deployment, KubeObject } from "#kube/types";
import { outagesOf } from "#judge/availability";
import { undelayedMs } from "#judge/host-delay";
import { whyNotReady } from "#judge/object-expectations";
import { longestStartMsOf } from "#judge/fast-forward";
import { routesHaveCaughtUp } from "#judge/routes";
import { changesSomething, idOf, type RecordedPod, type Timeline } from "#record/record";
import type { RunRecorder } from "#record/recorder/run-recorder";
import type { RunContext } from "./run-context.ts";
import { falseIfRefused, waitUntil } from "./waiting.ts";

const LIMIT_MS = 600_000;
/** A workload that is not whole, and none of whose pods has moved for this long, is stuck or waits for a timer. */
const STILL_MS = 1500;
const WORKLOADS = [resources.deployments, resources.statefulSets, resources.daemonSets];

export interface Rest {
  readonly nowMs: number;
  /** By id, the workloads that are not rolled out and available, with their `minReadySeconds`. */
  readonly unfinished: ReadonlyMap<string, number>;
  readonly isLoaded: boolean;
}

/** Only a pod's first time in each state is progress, or one that flaps would be waited for without end. */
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

export function isAtRest(timeline: Timeline, { nowMs, unfinished, isLoaded }: Rest): boolean {
  const lastStep = timeline.steps.findLast((step) => changesSomething(step) && step.type !== "load");
  if (!lastStep) return true;
  const down = new Set(outagesOf(timeline.faults).flatMap(({ node, toMs }) => (toMs > nowMs ? node : [])));
  return timeline.pods.every((pod) => {
    const movedMs = lastProgressMs(pod, lastStep.atMs) || (pod.states.at(-1)?.atMs ?? 0);
    const stillMs = undelayedMs(timeline, { fromMs: movedMs, toMs: nowMs });
    const state = pod.states.at(-1)?.state;
    const minReadySeconds = unfinished.get(pod.workload ?? "");
    if (down.has(pod.node ?? "") || pod.workload?.includes("/job/")) return true;
    if (state === "starting") return stillMs > longestStartMsOf(pod);
    // One that has outlasted a minute ignores SIGTERM or is held by a finalizer, and takes no request by then.
    if (state === "terminating" && (isLoaded || minReadySeconds !== undefined)) return stillMs > 60_000;
    if (minReadySeconds !== undefined) return stillMs > STILL_MS + 1000 * minReadySeconds;
    return !isLoaded || routesHaveCaughtUp(timeline, { fromMs: movedMs, toMs: nowMs });
  });
}

/** False if the cluster was still on the move at the limit. */
export function untilAtRest(context: RunContext, recorder: RunRecorder, isLoaded: boolean): Promise<boolean> {
  const { api, clock, timeline } = context;
  const readUnfinished = async (): Promise<Rest["unfinished"]> => {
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
    const isStill = (): boolean => isAtRest(timeline, { nowMs: clock.now().epochMs, unfinished, isLoaded });
    if (!isStill()) return false;
    await recorder.catchUp();
    return isStill();
  };
  return waitUntil(() => isDone().catch(falseIfRefused), { limitMs: LIMIT_MS }, context);
}
