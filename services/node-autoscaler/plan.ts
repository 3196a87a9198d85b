// One scan of the node autoscaler, by cluster-autoscaler's rules and defaults.
// Upstream: cluster-autoscaler/core/static_autoscaler.go.
import { clusterSeconds, type Duration, type Moment } from "#base/time";
import { warning } from "#component/event-recorder";
import { findCondition } from "#kube/conditions";
import { parseGoDuration } from "#kube/go-duration";
import { hasTaint, isNodeReady } from "#kube/nodes";
import { isPodActive } from "#kube/pods";
import type { Pod } from "#kube/types";
import { POOL_LABEL } from "#protocol/settings/node-pools";
import { podInfoOf, type PodInfo } from "#scheduling/state/pod-info";
import { annotation, CANDIDATE_TAINT, DELETION_TAINT, nodeGroupKey } from "./observation.ts";
import type { ScanAction, ScanHistory, ScanObservation } from "./observation.ts";
import { dueForRemoval, needsAnotherNode, findUnneededNodes } from "./scale-down.ts";
import { planScaleUp } from "./scale-up.ts";
import { isExpendable, isStarting, ClusterSnapshot, unbound } from "./cluster-snapshot.ts";

const MAX_PROVISION_TIME = clusterSeconds(15 * 60, { floorSeconds: 60 });
const FIRST_BACKOFF_SECONDS = 5 * 60;
const MAX_BACKOFF_SECONDS = 30 * 60;
const BACKOFF_RESET = clusterSeconds(3 * 3600);
const DELAY_AFTER_FAILURE = clusterSeconds(3 * 60);
/**
 * The age below which a pending pod is new. If all pending pods are new, more are likely to follow, so scale-up
 * waits.
 */
const NEW_POD_AGE = clusterSeconds(2);
const TOLERATED_UNREADY = { count: 3, share: 0.45 };
const MAX_SOFT_TAINTS = 10;

export interface ScanDecision {
  readonly actions: readonly ScanAction[];
  readonly history: ScanHistory;
  readonly healthy: boolean;
  /** The number of pods that fit no node, not even an upcoming one. */
  readonly waiting: number;
  /** The reason why each needed node stays, by node name. */
  readonly kept: ReadonlyMap<string, string>;
}

function needsScaleUp(pod: Pod, now: Moment): boolean {
  const { spec, status, metadata } = pod;
  const delayMs = parseGoDuration(annotation(pod, "pod-scale-up-delay") ?? "0") ?? 0;
  return (
    !spec.nodeName &&
    !status.nominatedNodeName &&
    findCondition(status.conditions, "PodScheduled")?.reason === "Unschedulable" &&
    isPodActive(pod) &&
    !isExpendable(pod) &&
    now.hasElapsed(clusterSeconds(delayMs / 1000), { since: metadata.creationTimestamp })
  );
}

/**
 * Reconciles machines with Node objects, and finishes the removals that an earlier run of this process left half
 * done.
 */
function reconcileMachines(
  observed: ScanObservation,
  history: ScanHistory,
  now: Moment,
): { actions: ScanAction[]; history: ScanHistory } {
  const { members, nodes, leaving } = observed;
  const actions: ScanAction[] = [];
  const awaitedSince = new Map<string, Moment>();
  const backoffs = new Map(history.backoffs);
  const registered = new Set(nodes.map(({ metadata }) => metadata.name));
  for (const { node } of members) {
    const { name, pool, zone } = node;
    if (pool === undefined || registered.has(name) || leaving.has(name)) continue;
    const since = history.awaitedSince.get(name) ?? now;
    if (!now.hasElapsed(MAX_PROVISION_TIME, { since })) {
      awaitedSince.set(name, since);
      continue;
    }
    const last = history.backoffs.get(nodeGroupKey(pool, zone));
    const seconds = last && !now.hasElapsed(BACKOFF_RESET, last) ? last.seconds * 2 : FIRST_BACKOFF_SECONDS;
    backoffs.set(nodeGroupKey(pool, zone), { since: now, seconds: Math.min(seconds, MAX_BACKOFF_SECONDS) });
    const message = `Nodes added to group ${pool} failed to register within 15m0s`;
    actions.push({ type: "event", note: warning("ScaleUpTimedOut", message) }, { type: "abandon", name });
  }
  const machines = new Set(members.map(({ node }) => node.name));
  for (const node of nodes) {
    const { name, labels = {} } = node.metadata;
    if (!labels[POOL_LABEL] || !hasTaint(node, DELETION_TAINT) || leaving.has(name)) continue;
    actions.push(
      machines.has(name)
        ? { type: "taint", node, key: DELETION_TAINT, on: false }
        : { type: "delete-node", node },
    );
  }
  return { actions, history: { ...history, awaitedSince, backoffs } };
}

/** Places the pending pods, and the pods of nodes being removed, in the snapshot. Returns those that fit nowhere. */
function placePendingPods(
  snapshot: ClusterSnapshot,
  { pods, leaving }: ScanObservation,
  now: Moment,
): PodInfo[] {
  const displaced = [...leaving.keys()].flatMap((name) =>
    snapshot.podsOn(name).filter(needsAnotherNode).map(unbound),
  );
  for (const name of leaving.keys()) snapshot.removeNode(name);
  return [...displaced, ...pods.filter((pod) => needsScaleUp(pod, now)).map(podInfoOf)]
    .sort((a, b) => b.priority - a.priority)
    .filter((pod) => snapshot.place(pod) === undefined);
}

export function plan(observed: ScanObservation, before: ScanHistory, now: Moment): ScanDecision {
  const { nodes, members, leaving, settings } = observed;
  const { actions, history } = reconcileMachines(observed, before, now);
  const resetHistory = { ...history, unneededSince: new Map() };

  const unready = nodes.filter((node) => !isNodeReady(node)).length;
  if (unready > TOLERATED_UNREADY.count && unready > TOLERATED_UNREADY.share * nodes.length) {
    actions.push({ type: "event", note: warning("ClusterUnhealthy", "Cluster is unhealthy") });
    return { actions, history: resetHistory, healthy: false, waiting: 0, kept: new Map() };
  }

  const starting = new Set(
    nodes.flatMap((node) => (isStarting(node, now.epochMs) ? [node.metadata.name] : [])),
  );
  const pooled = members.map(({ node }) => node).filter(({ pool }) => pool !== undefined);
  const upcoming = pooled.filter(({ name }) => history.awaitedSince.has(name) || starting.has(name));
  const snapshot = new ClusterSnapshot(observed, upcoming);
  const waiting = placePendingPods(snapshot, observed, now);

  const within = (wait: Duration, since: Moment | string | undefined): boolean =>
    since !== undefined && !now.hasElapsed(wait, { since });
  const allNew =
    waiting.length > 0 && waiting.every(({ pod }) => within(NEW_POD_AGE, pod.metadata.creationTimestamp));
  const isBackedOff = (pool: string, zone: string): boolean => {
    const backoff = history.backoffs.get(nodeGroupKey(pool, zone));
    return backoff !== undefined && within(clusterSeconds(backoff.seconds), backoff.since);
  };
  if (!allNew && waiting.length > 0)
    actions.push(...planScaleUp(waiting, { observed, snapshot, isBackedOff }));
  const outcome = { actions, healthy: true, waiting: waiting.length };
  if (actions.some(({ type }) => type === "scale-up")) {
    return { ...outcome, history: { ...history, lastScaleUp: now }, kept: new Map() };
  }

  // Pods are moved only to nodes that are really there.
  for (const { name } of upcoming) snapshot.removeNode(name);
  const names = new Set(pooled.map(({ name }) => name));
  const candidates = nodes
    .filter(({ metadata: { name } }) => names.has(name) && !leaving.has(name))
    // Those found unneeded before come first, so that the choice holds from scan to scan.
    .map((node) => ({ node, sinceMs: (history.unneededSince.get(node.metadata.name) ?? now).epochMs }))
    .sort((a, b) => a.sinceMs - b.sinceMs)
    .map(({ node }) => node);
  const { unneeded, kept } = findUnneededNodes(observed, snapshot, candidates, now);
  const unneededNames = unneeded.map(({ node }) => node.metadata.name);
  const unneededSince = new Map(unneededNames.map((name) => [name, history.unneededSince.get(name) ?? now]));
  const inCooldown =
    allNew ||
    within(clusterSeconds(settings.delayAfterAddMs / 1000), history.lastScaleUp) ||
    within(DELAY_AFTER_FAILURE, observed.lastFailedRemoval);
  const removals = inCooldown ? [] : dueForRemoval(unneeded, unneededSince, observed, now);
  const marks = candidates.flatMap((node): ScanAction[] => {
    const on = unneededSince.has(node.metadata.name);
    return on === hasTaint(node, CANDIDATE_TAINT) ? [] : [{ type: "taint", node, key: CANDIDATE_TAINT, on }];
  });
  actions.push(...(removals.length > 0 ? removals : marks.slice(0, MAX_SOFT_TAINTS)));
  return { ...outcome, history: { ...history, unneededSince }, kept };
}
