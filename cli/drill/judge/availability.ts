import { isRuntime, nodeOf } from "#cluster/component-names";
import { REMEDIES } from "#cluster/faults";
import type { FaultEntry, Timeline, Window } from "../record.ts";

export type Outage = Window & { readonly node: string };

const NODE_FAULTS = ["kill", "pause", "partition"] as const;

/** When each node could not serve, whether or not the cluster knew. One that goes on ends at Infinity. */
export function outagesOf(faults: readonly FaultEntry[]): Outage[] {
  return faults.flatMap(({ atMs, verb, components }, index) => {
    const fault = NODE_FAULTS.find((each) => each === verb);
    if (!fault) return [];
    return components.filter(isRuntime).map((component) => {
      const end = faults
        .slice(index + 1)
        .find(
          (later) => [REMEDIES[fault], "start"].includes(later.verb) && later.components.includes(component),
        );
      return {
        node: nodeOf(component) ?? "",
        fromMs: atMs,
        toMs: end?.atMs ?? Infinity,
      };
    });
  });
}

export interface ReplicaPoint {
  readonly atMs: number;
  readonly desired: number;
  /** Ready and not terminating, as the API has it. */
  readonly ready: number;
  /** Of those, the ones on a node that works. The API takes most of a minute to learn of a dead one. */
  readonly available: number;
}

/** A point for each change in a workload's pods. */
export function replicaSeries(timeline: Timeline, workload: string): ReplicaPoint[] {
  const outages = outagesOf(timeline.faults);
  const changes: { atMs: number; desired?: number; ready?: number; available?: number }[] = [];
  for (const { atMs, replicas } of timeline.workloads.find(({ id }) => id === workload)?.desired ?? []) {
    changes.push({ atMs, desired: replicas });
  }
  for (const { node, states } of timeline.pods.filter((pod) => pod.workload === workload)) {
    const own = outages.filter((outage) => outage.node === node);
    for (const [index, { atMs: fromMs, state }] of states.entries()) {
      if (state !== "ready") continue;
      const toMs = states[index + 1]?.atMs ?? Infinity;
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

/** The points in force at some time in the window. */
export function pointsIn(points: readonly ReplicaPoint[], { fromMs, toMs }: Window): ReplicaPoint[] {
  const first = Math.max(
    0,
    points.findLastIndex(({ atMs }) => atMs <= fromMs),
  );
  return points.slice(first).filter(({ atMs }) => atMs <= toMs);
}

export const leastAvailable = (points: readonly ReplicaPoint[]): number =>
  points.reduce((fewest, { available }) => Math.min(fewest, available), Infinity);
