import { groupBy } from "#base/collections";
import type { Moment } from "#base/time";
import { isTerminating } from "#kube/meta";
import { isPodFinished, isPodReady } from "#kube/pods";
import { daemonSets, pods } from "#kube/resources";
import { unlessZero } from "#kube/stored-form";
import type { DaemonSet, DaemonSetStatus, Node, Pod } from "#kube/types";
import { REVISION_LABEL } from "#kube/well-known";
import { inOrder, setStatus, together, type Action } from "../shared/actions.ts";
import { controlledAmong } from "../shared/claims.ts";
import { NOTHING, type Decision } from "../shared/context.ts";
import {
  dropRevisions,
  revisionLabelOf,
  settleHistory,
  type History,
  type ObservedHistory,
  type VersionedKind,
} from "../shared/history.ts";
import { oldestFirst } from "../shared/ordering.ts";
import { availabilityOf, createPods, deletePods, isAvailable, MAX_BURST } from "../shared/pod-control.ts";
import { clearFinished, type Failures } from "./finished-pods.ts";
import { daemonSpecOf, fitOn, podFor, targetOf } from "./placement.ts";
import { cover, roll, type Fleet } from "./steps.ts";

export const DAEMON_SET: VersionedKind<DaemonSet> = {
  owners: daemonSets,
  dependents: pods,
  selectorOf: ({ spec }) => spec.selector,
  hashLabel: REVISION_LABEL,
};

export interface Observed extends ObservedHistory<DaemonSet> {
  readonly nodes: readonly Node[];
  readonly failuresOn: (nodeName: string) => Failures | undefined;
}

const isBound = ({ spec }: Pod): boolean => Boolean(spec.nodeName);

/** A node counts by its oldest pod. */
function statusOf({ set, posts, isUpdated, isAvailable: available }: Fleet): DaemonSetStatus {
  const wanted = posts.filter(({ fit }) => fit === "wanted");
  const scheduled = wanted.flatMap((post) => post.pods.slice(0, 1));
  const numberAvailable = scheduled.filter(available).length;
  return {
    observedGeneration: set.metadata.generation,
    desiredNumberScheduled: wanted.length,
    currentNumberScheduled: scheduled.length,
    numberMisscheduled: posts.filter((post) => post.fit !== "wanted" && post.pods.length > 0).length,
    numberReady: scheduled.filter(isPodReady).length,
    updatedNumberScheduled: unlessZero(scheduled.filter(isUpdated).length),
    numberAvailable: unlessZero(numberAvailable),
    numberUnavailable: unlessZero(wanted.length - numberAvailable),
    collisionCount: set.status.collisionCount,
    conditions: set.status.conditions,
  };
}

/** The limit counts every old revision, but one that a pod uses is kept. */
function trimHistory(set: DaemonSet, { all }: History, own: readonly Pod[]): Action[] {
  const old = all.slice(0, -1);
  const inUse = new Set(own.map(revisionLabelOf));
  const unused = old.filter(({ metadata }) => !inUse.has(metadata.labels?.[REVISION_LABEL]));
  return dropRevisions(unused.slice(0, Math.max(0, old.length - (set.spec.revisionHistoryLimit ?? 10))));
}

export function planDaemonSet(observed: Observed, now: Moment): Decision {
  const { set, nodes, failuresOn } = observed;
  if (isTerminating(set)) return NOTHING;
  const history = settleHistory(DAEMON_SET, observed);
  if (Array.isArray(history)) return { actions: history };

  const { minReadySeconds = 0 } = set.spec;
  const hash = history.latest.metadata.labels?.[REVISION_LABEL] ?? "";
  const own = controlledAmong(set, observed.candidates)
    .filter((pod) => !(isPodFinished(pod) && isTerminating(pod)))
    .sort((a, b) => Number(isBound(b)) - Number(isBound(a)) || oldestFirst(a, b));
  const byNode = groupBy(own, targetOf);
  const spec = daemonSpecOf(set);
  const fleet: Fleet = {
    set,
    posts: nodes.map((node) => {
      const nodeName = node.metadata.name;
      return { nodeName, fit: fitOn(node, spec), pods: byNode.get(nodeName) ?? [] };
    }),
    isUpdated: (pod) => revisionLabelOf(pod) === hash,
    isAvailable: (pod) => isAvailable(pod, minReadySeconds, now),
  };
  // Bound pods of a deleted node are the pod collector's.
  const known = new Set(nodes.map(({ metadata }) => metadata.name));
  const homeless = own.filter((pod) => !isBound(pod) && !isTerminating(pod) && !known.has(targetOf(pod)));

  const covering = cover(fleet);
  const { createOn, doomed } = covering.createOn.length + covering.doomed.length > 0 ? covering : roll(fleet);
  const finished = clearFinished(set, fleet.posts, failuresOn, now);
  const drafts = createOn.slice(0, MAX_BURST).map((nodeName) => podFor(set, nodeName, hash));
  const steps = together([
    createPods(set, drafts),
    deletePods(set, [...doomed, ...homeless].slice(0, MAX_BURST)),
    inOrder(finished.actions),
    ...trimHistory(set, history, own),
  ]);
  return {
    actions: [...setStatus(daemonSets, set, statusOf(fleet)), ...steps],
    wakeIn: now.soonest(availabilityOf(own, minReadySeconds, now).changesIn, finished.wakeIn),
  };
}
