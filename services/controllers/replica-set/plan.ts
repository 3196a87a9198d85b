// Plans one pass over a ReplicaSet or a ReplicationController.
// Upstream: pkg/controller/replicaset/replica_set.go.
import type { Moment } from "#base/time";
import { findCondition } from "#kube/conditions";
import { isTerminating } from "#kube/meta";
import { isPodActive } from "#kube/pods";
import { pods, replicaSets, replicationControllers } from "#kube/resources";
import { hasLabels } from "#kube/selectors";
import { unlessEmpty, unlessZero } from "#kube/stored-form";
import type { Pod, ReplicaSet, ReplicaSetStatus, ReplicationController } from "#kube/types";
import { setStatus, type Action } from "../shared/actions.ts";
import { controlledAmong, planOwnership, type OwnerRelation } from "../shared/ownership.ts";
import type { ActionPlan } from "../shared/context.ts";
import {
  availabilityOf,
  createPods,
  deletePods,
  FULL_BATCH,
  MAX_BURST,
  podFromTemplate,
} from "../shared/pod-control.ts";
import { scaleDownOrder } from "./scale-down-order.ts";

/** A ReplicaSet or a ReplicationController. The two differ only in how they write their selector. */
export type AnyReplicaSet = ReplicaSet | ReplicationController;

export const REPLICA_SET: OwnerRelation<ReplicaSet, Pod> = {
  owners: replicaSets,
  dependents: pods,
  selectorOf: ({ spec }) => spec.selector,
};

export const REPLICATION_CONTROLLER: OwnerRelation<ReplicationController, Pod> = {
  owners: replicationControllers,
  dependents: pods,
  selectorOf: ({ spec }) => ({ matchLabels: spec.selector }),
};

export interface Observed<S extends AnyReplicaSet> {
  readonly relation: OwnerRelation<S, Pod>;
  readonly set: S;
  /** The set's pods, and the orphans that match its selector. */
  readonly candidates: readonly Pod[];
  /** The pods of every set with the same controller. Looked up only to scale down. */
  readonly relatedPods: () => readonly Pod[];
}

export function planReplicas<S extends AnyReplicaSet>(observed: Observed<S>, now: Moment): ActionPlan {
  const { relation, set } = observed;
  const candidates = observed.candidates.filter(isPodActive);
  const ownership = planOwnership(relation, set, candidates);
  if (ownership.length > 0) return { actions: ownership };

  const { replicas = 1, minReadySeconds = 0, template = {} } = set.spec;
  const active = controlledAmong(set, candidates);
  const { ready, available, changesIn } = availabilityOf(active, minReadySeconds, now);
  const labelled = active.filter(({ metadata }) => hasLabels(template.metadata?.labels, metadata.labels));
  const otherConditions = set.status.conditions?.filter(({ type }) => type !== "ReplicaFailure") ?? [];
  const status: ReplicaSetStatus = {
    replicas: active.length,
    fullyLabeledReplicas: unlessZero(labelled.length),
    readyReplicas: unlessZero(ready),
    availableReplicas: unlessZero(available),
    observedGeneration: set.metadata.generation,
    conditions: unlessEmpty(otherConditions),
  };
  const reportingFailure = (action: Action, reason: string): Action => ({
    ...action,
    onRefused(message) {
      // Keep the first message. Each failure names a new pod, and rewriting it would trigger another pass at once.
      const known = findCondition(set.status.conditions, "ReplicaFailure");
      const fresh = {
        type: "ReplicaFailure",
        status: "True",
        reason,
        message,
        lastTransitionTime: now.timestamp,
      };
      const conditions = [...otherConditions, known?.reason === reason ? known : fresh];
      return setStatus<AnyReplicaSet>(relation.owners, set, { ...status, conditions });
    },
  });

  const actions: Action[] = [];
  const missing = isTerminating(set) ? 0 : replicas - active.length;
  const count = Math.min(Math.abs(missing), MAX_BURST);
  if (missing > 0) {
    const draft = podFromTemplate(set, template);
    const drafts = Array.from({ length: count }, () => draft);
    // The status counts the pods from before the last pass. If that created a whole burst, its slow start goes on.
    const firstBatch = active.length - set.status.replicas >= MAX_BURST ? FULL_BATCH : 1;
    actions.push(reportingFailure(createPods(set, drafts, firstBatch), "FailedCreate"));
  } else if (missing < 0) {
    const toDelete = scaleDownOrder(active, observed.relatedPods().filter(isPodActive), now).slice(0, count);
    actions.push(reportingFailure(deletePods(set, toDelete), "FailedDelete"));
  }
  return {
    actions: [...actions, ...setStatus<AnyReplicaSet>(relation.owners, set, status)],
    wakeIn: changesIn,
  };
}
