// Plans one pass over a DaemonSet.
// Upstream: pkg/controller/daemon/daemon_controller.go.
import { groupBy } from "#base/collections";
import type { Moment } from "#base/time";
import { isTerminating } from "#kube/meta";
import { isPodFinished, isPodReady } from "#kube/pods";
import { daemonSets, pods } from "#kube/resources";
import { unlessZero } from "#kube/stored-form";
import type { DaemonSet, DaemonSetStatus, Node, Pod } from "#kube/types";
import { REVISION_LABEL } from "#kube/well-known";
import { inOrder, setStatus, together, type Action } from "../shared/actions.ts";
import { controlledAmong } from "../shared/ownership.ts";
import { NO_ACTIONS, type ActionPlan } from "../shared/context.ts";
import {
  deleteRevisions,
  revisionLabelOf,
  syncHistory,
  type History,
  type ObservedHistory,
  type VersionedKind,
} from "../shared/history.ts";
import { oldestFirst } from "../shared/ordering.ts";
import { availabilityOf, createPods, deletePods, isAvailable, MAX_BURST } from "../shared/pod-control.ts";
import { deleteFinishedPods, type FailedPodBackoff } from "./finished-pods.ts";
import { daemonSpecOf, fitOn, podFor, targetOf } from "./placement.ts";
import { manageNodes, rollingUpdateStep, type DaemonSetState } from "./steps.ts";

export const DAEMON_SET: VersionedKind<DaemonSet> = {
  owners: daemonSets,
  dependents: pods,
  selectorOf: ({ spec }) => spec.selector,
  hashLabel: REVISION_LABEL,
};

export interface Observed extends ObservedHistory<DaemonSet> {
  readonly nodes: readonly Node[];
  readonly failuresOn: (nodeName: string) => FailedPodBackoff | undefined;
}

const isBound = ({ spec }: Pod): boolean => Boolean(spec.nodeName);

/** The DaemonSet's status. Each node is counted by its oldest pod. */
function statusOf({ set, daemonNodes, isUpdated, isAvailable: available }: DaemonSetState): DaemonSetStatus {
  const wanted = daemonNodes.filter(({ fit }) => fit === "wanted");
  const scheduled = wanted.flatMap((daemonNode) => daemonNode.pods.slice(0, 1));
  const numberAvailable = scheduled.filter(available).length;
  return {
    observedGeneration: set.metadata.generation,
    desiredNumberScheduled: wanted.length,
    currentNumberScheduled: scheduled.length,
    numberMisscheduled: daemonNodes.filter(
      (daemonNode) => daemonNode.fit !== "wanted" && daemonNode.pods.length > 0,
    ).length,
    numberReady: scheduled.filter(isPodReady).length,
    updatedNumberScheduled: unlessZero(scheduled.filter(isUpdated).length),
    numberAvailable: unlessZero(numberAvailable),
    numberUnavailable: unlessZero(wanted.length - numberAvailable),
    collisionCount: set.status.collisionCount,
    conditions: set.status.conditions,
  };
}

/**
 * Deletes the revisions beyond the history limit. The limit counts every old revision, but one that a pod uses
 * is kept.
 */
function trimHistory(set: DaemonSet, { all }: History, own: readonly Pod[]): Action[] {
  const old = all.slice(0, -1);
  const inUse = new Set(own.map(revisionLabelOf));
  const unused = old.filter(({ metadata }) => !inUse.has(metadata.labels?.[REVISION_LABEL]));
  return deleteRevisions(unused.slice(0, Math.max(0, old.length - (set.spec.revisionHistoryLimit ?? 10))));
}

export function planDaemonSet(observed: Observed, now: Moment): ActionPlan {
  const { set, nodes, failuresOn } = observed;
  if (isTerminating(set)) return NO_ACTIONS;
  const history = syncHistory(DAEMON_SET, observed);
  if (Array.isArray(history)) return { actions: history };

  const { minReadySeconds = 0 } = set.spec;
  const hash = history.latest.metadata.labels?.[REVISION_LABEL] ?? "";
  const own = controlledAmong(set, observed.candidates)
    .filter((pod) => !(isPodFinished(pod) && isTerminating(pod)))
    .sort((a, b) => Number(isBound(b)) - Number(isBound(a)) || oldestFirst(a, b));
  const byNode = groupBy(own, targetOf);
  const spec = daemonSpecOf(set);
  const state: DaemonSetState = {
    set,
    daemonNodes: nodes.map((node) => {
      const nodeName = node.metadata.name;
      return { nodeName, fit: fitOn(node, spec), pods: byNode.get(nodeName) ?? [] };
    }),
    isUpdated: (pod) => revisionLabelOf(pod) === hash,
    isAvailable: (pod) => isAvailable(pod, minReadySeconds, now),
  };
  // The pod garbage collector deletes the pods that are bound to a deleted node.
  const known = new Set(nodes.map(({ metadata }) => metadata.name));
  const forDeletedNodes = own.filter(
    (pod) => !isBound(pod) && !isTerminating(pod) && !known.has(targetOf(pod)),
  );

  const managed = manageNodes(state);
  const { createOn, toDelete } =
    managed.createOn.length + managed.toDelete.length > 0 ? managed : rollingUpdateStep(state);
  const finished = deleteFinishedPods(set, state.daemonNodes, failuresOn, now);
  const drafts = createOn.slice(0, MAX_BURST).map((nodeName) => podFor(set, nodeName, hash));
  const steps = together([
    createPods(set, drafts),
    deletePods(set, [...toDelete, ...forDeletedNodes].slice(0, MAX_BURST)),
    inOrder(finished.actions),
    ...trimHistory(set, history, own),
  ]);
  return {
    actions: [...setStatus(daemonSets, set, statusOf(state)), ...steps],
    wakeIn: now.soonest(availabilityOf(own, minReadySeconds, now).changesIn, finished.wakeIn),
  };
}
