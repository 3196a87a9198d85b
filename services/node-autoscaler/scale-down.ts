// Finds the unneeded nodes, and decides which of them are removed now.
// Upstream: planner/planner.go and unneeded/nodes.go in cluster-autoscaler/core/scaledown.
import { addTo } from "#base/collections";
import { clusterSeconds, type Moment } from "#base/time";
import { isTerminating, keyOf } from "#kube/meta";
import { isNodeReady } from "#kube/nodes";
import { isDaemonPod } from "#kube/pods";
import type { Node, Pod, PodDisruptionBudget } from "#kube/types";
import type { NodeInfo } from "#scheduling/state/node-info";
import type { PodInfo } from "#scheduling/state/pod-info";
import { budgetsOf, whyPodBlocksRemoval } from "./blocking-pods.ts";
import { annotation, type ScanObservation, type ScaleDown } from "./observation.ts";
import { unbound, type ClusterSnapshot } from "./cluster-snapshot.ts";

const UNREADY_UNNEEDED_TIME = clusterSeconds(20 * 60, { floorSeconds: 10 });
const LONG_TERMINATING_EXTRA_SECONDS = 30;
const MAX_LEAVING = 10;
const MAX_DRAINING = 1;
/** The least real time for which a node must be unneeded: long enough for a replacement pod to be created. */
const UNNEEDED_FLOOR_SECONDS = 3;

export interface UnneededNodes {
  /** The nodes that could be removed, each even if all those before it were. */
  readonly unneeded: readonly ScaleDown[];
  /** The reason why each needed node stays, by node name. */
  readonly kept: ReadonlyMap<string, string>;
}

/**
 * Whether a pod is terminating long past its grace period, as one evicted from a dead node is. Upstream:
 * `IsPodLongTerminating` in cluster-autoscaler/utils/drain/drain.go.
 */
function isLongTerminating({ metadata: { deletionTimestamp: since }, spec }: Pod, now: Moment): boolean {
  const seconds = (spec.terminationGracePeriodSeconds ?? 30) + LONG_TERMINATING_EXTRA_SECONDS;
  return since !== undefined && now.hasElapsed(clusterSeconds(seconds), { since });
}

/**
 * The share of the node's CPU or memory that is requested, whichever is larger. Upstream:
 * cluster-autoscaler/simulator/utilization/info.go.
 */
function utilizationOf({ allocation, allocatable }: NodeInfo, now: Moment): number {
  const counted = [...allocation.pods.values()].filter(({ pod }) => !isLongTerminating(pod, now));
  const shareOf = (resource: string): number =>
    counted.reduce((sum, { requests }) => sum + (requests[resource] ?? 0), 0) /
    (allocatable[resource] ?? Infinity);
  return Math.max(shareOf("cpu"), shareOf("memory"));
}

export const needsAnotherNode = ({ pod }: PodInfo): boolean => !isDaemonPod(pod) && !isTerminating(pod);

/**
 * Removes the node from the snapshot and places its pods elsewhere. If a pod fits nowhere, it undoes all that
 * and returns the pod.
 */
function tryRemoval(snapshot: ClusterSnapshot, { name, node }: NodeInfo): Pod | undefined {
  const podsOnNode = snapshot.podsOn(name);
  snapshot.removeNode(name);
  const unplaced = podsOnNode
    .filter(needsAnotherNode)
    .find((pod) => snapshot.place(unbound(pod)) === undefined);
  if (!unplaced) return undefined;
  snapshot.state.setNode(node);
  for (const pod of podsOnNode) snapshot.state.place(pod, name);
  return unplaced.pod;
}

/** Finds the unneeded nodes among the candidates, and removes them from the snapshot. */
export function findUnneededNodes(
  observed: ScanObservation,
  snapshot: ClusterSnapshot,
  candidates: readonly Node[],
  now: Moment,
): UnneededNodes {
  const { settings, lookups } = observed;
  const unneeded: ScaleDown[] = [];
  const kept = new Map<string, string>();
  const spent = new Map<PodDisruptionBudget, number>();

  const whyNeeded = (info: NodeInfo, utilization: number): string | undefined => {
    if (annotation(info.node, "scale-down-disabled") === "true") return "its scale-down is disabled";
    // This applies whether or not the node is Ready. Upstream:
    // cluster-autoscaler/core/scaledown/eligibility/eligibility.go.
    if (utilization > settings.utilizationThreshold) {
      return `${Math.round(utilization * 100)}% of it is requested`;
    }
    const pods = snapshot
      .podsOn(info.name)
      .filter(needsAnotherNode)
      .map(({ pod }) => pod);
    const own = pods.filter(({ spec }) => spec.nodeName === info.name);
    for (const pod of own) {
      const reason = whyPodBlocksRemoval(pod, settings, lookups, now);
      if (reason) return reason;
    }
    // A budget that allows one disruption lets a whole drain begin: the evictions then take turns.
    const budgets = own.flatMap((pod) => budgetsOf(pod, lookups));
    const exhausted = budgets.find(
      (budget) => budget.status.disruptionsAllowed - (spent.get(budget) ?? 0) < 1,
    );
    if (exhausted) return `disruption budget ${keyOf(exhausted)} allows no disruption`;
    const unplaced = tryRemoval(snapshot, info);
    if (unplaced) return `pod ${keyOf(unplaced)} fits no other node`;
    for (const budget of budgets) addTo(spent, budget, 1);
    unneeded.push({ type: "scale-down", node: info.node, utilization, pods });
    return undefined;
  };

  // Measured before any pod is moved. Empty nodes go first, so that no pod is planned onto one.
  const measured = candidates
    .flatMap(({ metadata }) => snapshot.state.node(metadata.name) ?? [])
    .map((info) => ({
      info,
      utilization: utilizationOf(info, now),
      busy: snapshot.podsOn(info.name).some(needsAnotherNode),
    }))
    .sort((a, b) => Number(a.busy) - Number(b.busy));
  const poolOf = new Map(observed.members.map(({ node }) => [node.name, node.pool]));
  const spare = new Map<string | undefined, number>(observed.pools.map(({ name, min }) => [name, -min]));
  for (const [name, pool] of poolOf) if (!observed.leaving.has(name)) addTo(spare, pool, 1);
  for (const { info, utilization } of measured) {
    const pool = poolOf.get(info.name);
    const reason =
      (spare.get(pool) ?? 0) > 0 ? whyNeeded(info, utilization) : "its pool would be below its minimum";
    if (reason) kept.set(info.name, reason);
    else addTo(spare, pool, -1);
  }
  return { unneeded, kept };
}

/** The nodes that have been unneeded for long enough, up to the number that may be removed at once. */
export function dueForRemoval(
  unneeded: readonly ScaleDown[],
  unneededSince: ReadonlyMap<string, Moment>,
  { settings, leaving }: ScanObservation,
  now: Moment,
): ScaleDown[] {
  const unneededTime = clusterSeconds(settings.unneededMs / 1000, { floorSeconds: UNNEEDED_FLOOR_SECONDS });
  const due = unneeded.filter(({ node }) =>
    now.hasElapsed(isNodeReady(node) ? unneededTime : UNREADY_UNNEEDED_TIME, {
      since: unneededSince.get(node.metadata.name) ?? now,
    }),
  );
  const draining = [...leaving.values()].filter((how) => how === "draining").length;
  return [
    ...due.filter(({ pods }) => pods.length === 0),
    ...due.filter(({ pods }) => pods.length > 0).slice(0, Math.max(0, MAX_DRAINING - draining)),
  ].slice(0, Math.max(0, MAX_LEAVING - leaving.size));
}
