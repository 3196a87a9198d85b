// Plans one pass over a StatefulSet.
// Upstream: pkg/controller/statefulset/stateful_set_control.go.
import type { Moment } from "#base/time";
import { isTerminating } from "#kube/meta";
import { isPodActive } from "#kube/pods";
import { pods, statefulSets } from "#kube/resources";
import { unlessZero } from "#kube/stored-form";
import type { ControllerRevision, Pod, StatefulSet, StatefulSetStatus } from "#kube/types";
import { inOrder, setStatus, together, type Action } from "../shared/actions.ts";
import { controlledAmong } from "../shared/ownership.ts";
import type { ActionPlan } from "../shared/context.ts";
import {
  deleteRevisions,
  revisionLabelOf,
  syncHistory,
  type History,
  type ObservedHistory,
  type VersionedKind,
} from "../shared/history.ts";
import { availabilityOf, isAvailable, type Availability } from "../shared/pod-control.ts";
import { ordinalOf } from "./identity.ts";
import { nextSteps, type StatefulSetState } from "./steps.ts";
import type { ClaimLookup } from "./storage.ts";

export const STATEFUL_SET: VersionedKind<StatefulSet> = {
  owners: statefulSets,
  dependents: pods,
  selectorOf: ({ spec }) => spec.selector,
  hashLabel: "controller.kubernetes.io/hash",
};

export type Observed = ObservedHistory<StatefulSet> & ClaimLookup;

function statusOf(
  { set, byOrdinal, current, latest }: StatefulSetState,
  { ready, available }: Availability,
): StatefulSetStatus {
  const staying = [...byOrdinal.values()].filter((pod) => !isTerminating(pod));
  const countAt = ({ metadata }: ControllerRevision): number =>
    staying.filter((pod) => revisionLabelOf(pod) === metadata.name).length;
  const { replicas = 1, updateStrategy } = set.spec;
  const rolledOut =
    updateStrategy?.type === "RollingUpdate" && countAt(latest) >= replicas && ready >= replicas;
  const settled = rolledOut ? latest : current;
  return {
    observedGeneration: set.metadata.generation,
    replicas: byOrdinal.size,
    readyReplicas: unlessZero(ready),
    availableReplicas: available,
    currentRevision: settled.metadata.name,
    currentReplicas: unlessZero(countAt(settled)),
    updateRevision: latest.metadata.name,
    updatedReplicas: unlessZero(countAt(latest)),
    collisionCount: set.status.collisionCount ?? 0,
    conditions: set.status.conditions,
  };
}

/** Deletes the revisions beyond the history limit. The limit counts only the revisions that nothing uses. */
function trimHistory({ set, byOrdinal, current, latest }: StatefulSetState, { all }: History): Action[] {
  const inUse = new Set([
    current.metadata.name,
    latest.metadata.name,
    ...[...byOrdinal.values()].map(revisionLabelOf),
  ]);
  const unused = all.filter(({ metadata }) => !inUse.has(metadata.name));
  return deleteRevisions(unused.slice(0, Math.max(0, unused.length - (set.spec.revisionHistoryLimit ?? 10))));
}

export function planStatefulSet(observed: Observed, now: Moment): ActionPlan {
  const { set, claimNamed } = observed;
  const candidates = observed.candidates.filter((pod) => ordinalOf(set, pod) !== undefined);
  const history = syncHistory(STATEFUL_SET, { ...observed, candidates });
  if (Array.isArray(history)) return { actions: history };

  const { minReadySeconds = 0 } = set.spec;
  const { all, latest } = history;
  const own = controlledAmong(set, candidates);
  const isRunning = ({ status }: Pod): boolean => status.phase === "Running";
  const state: StatefulSetState = {
    set,
    claimNamed,
    byOrdinal: new Map(own.map((pod) => [ordinalOf(set, pod) ?? 0, pod])),
    current: all.find(({ metadata }) => metadata.name === set.status.currentRevision) ?? latest,
    latest,
    isHealthy: (pod) => pod !== undefined && isPodActive(pod) && isAvailable(pod, minReadySeconds, now),
  };
  const availability = availabilityOf(own.filter(isRunning), minReadySeconds, now);
  const status = setStatus(statefulSets, set, statusOf(state, availability));
  const steps = isTerminating(set)
    ? []
    : together([inOrder(nextSteps(state)), ...trimHistory(state, history)]);
  // The status goes first: it holds the current revision, which a partition's pods are made from.
  return { actions: [...status, ...steps], wakeIn: availability.changesIn };
}
