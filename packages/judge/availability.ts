// Works out which pods could really serve at each time, which the API server learns late or never.
import type { NodeOutage } from "#faults/definition";
import { endsFault, outageCausedBy } from "#faults/verbs";
import { agentOf, isRuntime, nodeOf } from "#protocol/names/component-names";
import { overlaps, type FaultEntry, type RecordedPod, type Timeline, type Window } from "#record/record";
import { targetOfRecordedPod, windowOfRule } from "./recorded-rules.ts";

/** A window in which a fault kept a node's pods from serving. */
export type Outage = Window & NodeOutage & { readonly node: string; readonly verb: string };

/**
 * The outages of all nodes, whether or not the cluster knew of them. An outage that has not ended lasts until
 * Infinity.
 */
export function outagesOf(faults: readonly FaultEntry[]): Outage[] {
  return faults.flatMap(({ atMs, verb, components }, index) => {
    const outage = outageCausedBy(verb);
    if (!outage) return [];
    // A runtime that is paused alone leaves its containers running.
    const stopsPods = (runtime: string): boolean =>
      outage.endsProcesses === true || components.includes(agentOf(nodeOf(runtime) ?? ""));
    return components
      .filter((name) => isRuntime(name) && stopsPods(name))
      .map((component) => {
        const end = faults
          .slice(index + 1)
          .find((later) => endsFault(later.verb, verb) && later.components.includes(component));
        return {
          ...outage,
          node: nodeOf(component) ?? "",
          verb,
          fromMs: atMs,
          toMs: end?.atMs ?? Infinity,
        };
      });
  });
}

/** The windows in which an injected `hang` had stopped all of a pod's containers. A restart or `clear` ends a hang. */
export function hangsOf({ steps }: Timeline, { name, containers, states }: RecordedPod): Window[] {
  const own = steps.filter(
    ({ atMs, injected }) => injected?.pods.includes(name) && atMs >= (states[0]?.atMs ?? 0),
  );
  const endsMs = [
    ...own.filter(({ injected }) => injected?.fault === "clear").map(({ atMs }) => atMs),
    ...containers.flatMap(({ restartsAtMs }) => restartsAtMs),
  ];
  return own
    .filter(({ injected }) => injected?.fault === "hang" && (!injected.container || containers.length === 1))
    .map(({ atMs }) => ({ fromMs: atMs, toMs: Math.min(...endsMs.filter((endMs) => endMs > atMs)) }));
}

/** The windows in which a fault on traffic let no packet reach the pod, from anyone. */
export const cutOffsOf = ({ rules }: Timeline, pod: RecordedPod): Window[] =>
  rules
    .filter(({ verb, amount }) => verb === "partition" || (verb === "drop" && amount === 1))
    .filter(({ options, pods }) => options.from === undefined && pods?.includes(targetOfRecordedPod(pod)))
    .map(windowOfRule);

/** The times when a pod could not serve, around a window in which the API showed it as ready. */
function downtimesOf(
  timeline: Timeline,
  outages: readonly Outage[],
  pod: RecordedPod,
  ready: Window,
): Window[] {
  const own = outages.filter((outage) => outage.node === pod.node && overlaps(outage, ready));
  return [
    // A killed node comes back without its containers, so the pod is down until it is ready anew.
    ...own.map(({ endsProcesses, fromMs, toMs }) => ({ fromMs, toMs: endsProcesses ? Infinity : toMs })),
    ...hangsOf(timeline, pod),
    ...cutOffsOf(timeline, pod),
    // With no readiness probe, a restart may never show as unready.
    ...(pod.states.some(({ atMs, state }) => atMs === ready.toMs && state === "ready")
      ? [{ fromMs: ready.toMs - 1, toMs: ready.toMs }]
      : []),
  ];
}

/** The pods that are ready and able to serve at that time. */
export function availableAt(timeline: Timeline, pods: readonly RecordedPod[], atMs: number): RecordedPod[] {
  const outages = outagesOf(timeline.faults);
  return pods.filter((pod) => {
    const last = pod.states.findLast((entry) => entry.atMs <= atMs);
    return (
      last?.state === "ready" &&
      !downtimesOf(timeline, outages, pod, { fromMs: last.atMs, toMs: atMs + 1 }).some(
        ({ fromMs, toMs }) => fromMs <= atMs && atMs < toMs,
      )
    );
  });
}

export interface ReplicaPoint {
  readonly atMs: number;
  readonly desired: number;
  /** The pods that the API shows as ready and not terminating. */
  readonly ready: number;
  /** The ready pods that are not hung or cut off, and whose node works. The API is slow to learn of each. */
  readonly available: number;
}

/** A workload's replica counts over time, with a point for each change. */
export function replicaSeries(timeline: Timeline, workload: string): ReplicaPoint[] {
  const outages = outagesOf(timeline.faults);
  const changes: { atMs: number; desired?: number; ready?: number; available?: number }[] = [];
  for (const { atMs, replicas } of timeline.workloads.find(({ id }) => id === workload)?.desired ?? []) {
    changes.push({ atMs, desired: replicas });
  }
  for (const pod of timeline.pods.filter((each) => each.workload === workload)) {
    const { states } = pod;
    for (const [index, { atMs: fromMs, state }] of states.entries()) {
      if (state !== "ready") continue;
      const toMs = states[index + 1]?.atMs ?? Infinity;
      const own = downtimesOf(timeline, outages, pod, { fromMs, toMs });
      changes.push({ atMs: fromMs, ready: 1 }, { atMs: toMs, ready: -1 });
      const edges = own
        .flatMap((outage) => [outage.fromMs, outage.toMs])
        .filter((ms) => ms > fromMs && ms < toMs);
      const cuts = [fromMs, ...edges.sort((a, b) => a - b), toMs];
      for (const [at, atMs] of cuts.slice(0, -1).entries()) {
        if (own.some((outage) => outage.fromMs <= atMs && atMs < outage.toMs)) continue;
        changes.push({ atMs, available: 1 }, { atMs: cuts[at + 1] ?? Infinity, available: -1 });
      }
    }
  }

  const points: ReplicaPoint[] = [];
  for (const change of changes.filter(({ atMs }) => atMs < Infinity).sort((a, b) => a.atMs - b.atMs)) {
    const last = points.at(-1) ?? { atMs: NaN, desired: 0, ready: 0, available: 0 };
    if (last.atMs === change.atMs) points.pop();
    points.push({
      atMs: change.atMs,
      desired: change.desired ?? last.desired,
      ready: last.ready + (change.ready ?? 0),
      available: last.available + (change.available ?? 0),
    });
  }
  return points;
}

/** The points that give the counts at some time in the window. */
export function pointsIn(points: readonly ReplicaPoint[], { fromMs, toMs }: Window): ReplicaPoint[] {
  const first = Math.max(
    0,
    points.findLastIndex(({ atMs }) => atMs <= fromMs),
  );
  return points.slice(first).filter(({ atMs }) => atMs <= toMs);
}

export const leastAvailable = (points: readonly ReplicaPoint[]): number =>
  points.reduce((fewest, { available }) => Math.min(fewest, available), Infinity);
