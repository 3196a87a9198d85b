// One scan of the node autoscaler, by cluster-autoscaler's rules and defaults.
import { clusterSeconds, type Duration, type Moment } from "#base/time";
import { warning } from "#component/event-recorder";
import { findCondition } from "#kube/conditions";
import { parseGoDuration } from "#kube/go-duration";
import { hasTaint, isNodeReady } from "#kube/nodes";
import { isPodActive } from "#kube/pods";
import type { Pod } from "#kube/types";
import { POOL_LABEL } from "#protocol/settings/node-pools";
import { podInfoOf, type PodInfo } from "#scheduling/state/pod-info";
import { annotation, CANDIDATE_TAINT, DELETION_TAINT, groupOf } from "./observation.ts";
import type { Action, Memory, Observation } from "./observation.ts";
import { dueForRemoval, needsAnotherNode, survey } from "./scale-down.ts";
import { planScaleUp } from "./scale-up.ts";
import { isExpendable, isStarting, Simulation, unbound } from "./simulation.ts";

const MAX_PROVISION_TIME = clusterSeconds(15 * 60, { floorSeconds: 60 });
const FIRST_BACKOFF_SECONDS = 5 * 60;
const MAX_BACKOFF_SECONDS = 30 * 60;
const BACKOFF_RESET = clusterSeconds(3 * 3600);
const DELAY_AFTER_FAILURE = clusterSeconds(3 * 60);
/** Pods that all came this recently are likely to be followed by more. */
const NEW_POD_AGE = clusterSeconds(2);
const TOLERATED_UNREADY = { count: 3, share: 0.45 };
const MAX_SOFT_TAINTS = 10;

export interface Decision {
  readonly actions: readonly Action[];
  readonly memory: Memory;
  readonly healthy: boolean;
  /** Pods that fit no node, nor one that is on its way. */
  readonly waiting: number;
  /** By node: why it is needed. */
  readonly kept: ReadonlyMap<string, string>;
}

function wantsRoom(pod: Pod, now: Moment): boolean {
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

/** Squares machines with Nodes, and finishes what an earlier life of this process left half done. */
function tidy(observed: Observation, memory: Memory, now: Moment): { actions: Action[]; memory: Memory } {
  const { members, nodes, leaving } = observed;
  const actions: Action[] = [];
  const awaitedSince = new Map<string, Moment>();
  const backoffs = new Map(memory.backoffs);
  const registered = new Set(nodes.map(({ metadata }) => metadata.name));
  for (const { node } of members) {
    const { name, pool, zone } = node;
    if (pool === undefined || registered.has(name) || leaving.has(name)) continue;
    const since = memory.awaitedSince.get(name) ?? now;
    if (!now.hasElapsed(MAX_PROVISION_TIME, { since })) {
      awaitedSince.set(name, since);
      continue;
    }
    const last = memory.backoffs.get(groupOf(pool, zone));
    const seconds = last && !now.hasElapsed(BACKOFF_RESET, last) ? last.seconds * 2 : FIRST_BACKOFF_SECONDS;
    backoffs.set(groupOf(pool, zone), { since: now, seconds: Math.min(seconds, MAX_BACKOFF_SECONDS) });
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
  return { actions, memory: { ...memory, awaitedSince, backoffs } };
}

/** Finds room for the pods that are about to need it, and gives those that find none. */
function settle(simulation: Simulation, { pods, leaving }: Observation, now: Moment): PodInfo[] {
  const displaced = [...leaving.keys()].flatMap((name) =>
    simulation.podsOn(name).filter(needsAnotherNode).map(unbound),
  );
  for (const name of leaving.keys()) simulation.removeNode(name);
  return [...displaced, ...pods.filter((pod) => wantsRoom(pod, now)).map(podInfoOf)]
    .sort((a, b) => b.priority - a.priority)
    .filter((pod) => simulation.place(pod) === undefined);
}

export function plan(observed: Observation, before: Memory, now: Moment): Decision {
  const { nodes, members, leaving, settings } = observed;
  const { actions, memory } = tidy(observed, before, now);
  const forgetting = { ...memory, unneededSince: new Map() };

  const unready = nodes.filter((node) => !isNodeReady(node)).length;
  if (unready > TOLERATED_UNREADY.count && unready > TOLERATED_UNREADY.share * nodes.length) {
    actions.push({ type: "event", note: warning("ClusterUnhealthy", "Cluster is unhealthy") });
    return { actions, memory: forgetting, healthy: false, waiting: 0, kept: new Map() };
  }

  const starting = new Set(
    nodes.flatMap((node) => (isStarting(node, now.epochMs) ? [node.metadata.name] : [])),
  );
  const pooled = members.map(({ node }) => node).filter(({ pool }) => pool !== undefined);
  const upcoming = pooled.filter(({ name }) => memory.awaitedSince.has(name) || starting.has(name));
  const simulation = new Simulation(observed, upcoming);
  const waiting = settle(simulation, observed, now);

  const within = (wait: Duration, since: Moment | string | undefined): boolean =>
    since !== undefined && !now.hasElapsed(wait, { since });
  const allNew =
    waiting.length > 0 && waiting.every(({ pod }) => within(NEW_POD_AGE, pod.metadata.creationTimestamp));
  const isBackedOff = (pool: string, zone: string): boolean => {
    const backoff = memory.backoffs.get(groupOf(pool, zone));
    return backoff !== undefined && within(clusterSeconds(backoff.seconds), backoff.since);
  };
  if (!allNew && waiting.length > 0)
    actions.push(...planScaleUp(waiting, { observed, simulation, isBackedOff }));
  const outcome = { actions, healthy: true, waiting: waiting.length };
  if (actions.some(({ type }) => type === "scale-up")) {
    return { ...outcome, memory: { ...memory, lastScaleUp: now }, kept: new Map() };
  }

  // Pods are moved only to nodes that are really there.
  for (const { name } of upcoming) simulation.removeNode(name);
  const names = new Set(pooled.map(({ name }) => name));
  const candidates = nodes
    .filter(({ metadata: { name } }) => names.has(name) && !leaving.has(name))
    // Those found unneeded before come first, so that the choice holds from scan to scan.
    .map((node) => ({ node, sinceMs: (memory.unneededSince.get(node.metadata.name) ?? now).epochMs }))
    .sort((a, b) => a.sinceMs - b.sinceMs)
    .map(({ node }) => node);
  const { unneeded, kept } = survey(observed, simulation, candidates, now);
  const unneededSince = new Map(
    unneeded.map(
      ({
        node: {
          metadata: { name },
        },
      }) => [name, memory.unneededSince.get(name) ?? now],
    ),
  );
  const cooling =
    allNew ||
    within(clusterSeconds(settings.delayAfterAddMs / 1000), memory.lastScaleUp) ||
    within(DELAY_AFTER_FAILURE, observed.lastFailedRemoval);
  const removals = cooling ? [] : dueForRemoval(unneeded, unneededSince, observed, now);
  const marks = candidates.flatMap((node): Action[] => {
    const on = unneededSince.has(node.metadata.name);
    return on === hasTaint(node, CANDIDATE_TAINT) ? [] : [{ type: "taint", node, key: CANDIDATE_TAINT, on }];
  });
  actions.push(...(removals.length > 0 ? removals : marks.slice(0, MAX_SOFT_TAINTS)));
  return { ...outcome, memory: { ...memory, unneededSince }, kept };
}
