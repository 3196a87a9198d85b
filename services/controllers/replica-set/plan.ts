import type { Moment } from "#base/time";
import { findCondition } from "#kube/conditions";
import { isTerminating } from "#kube/meta";
import { isPodActive } from "#kube/pods";
import { pods, replicaSets, replicationControllers } from "#kube/resources";
import { hasLabels } from "#kube/selectors";
import { unlessEmpty, unlessZero } from "#kube/stored-form";
import type { Pod, ReplicaSet, ReplicaSetStatus, ReplicationController } from "#kube/types";
import { setStatus, type Action } from "../shared/actions.ts";
import { controlledAmong, planClaims, type Kinship } from "../shared/claims.ts";
import type { Decision } from "../shared/context.ts";
import { availabilityOf, createPods, deletePods, MAX_BURST, podFromTemplate } from "../shared/pod-control.ts";
import { scaleDownOrder } from "./scale-down-order.ts";

/** The two kinds differ only in how they write their selector. */
export type Replicator = ReplicaSet | ReplicationController;

export const REPLICA_SET: Kinship<ReplicaSet, Pod> = {
  owners: replicaSets,
  dependents: pods,
  selectorOf: ({ spec }) => spec.selector,
};

export const REPLICATION_CONTROLLER: Kinship<ReplicationController, Pod> = {
  owners: replicationControllers,
  dependents: pods,
  selectorOf: ({ spec }) => ({ matchLabels: spec.selector }),
};

export interface Observed<S extends Replicator> {
  readonly kinship: Kinship<S, Pod>;
  readonly set: S;
  /** Its pods, and orphans that match. */
  readonly candidates: readonly Pod[];
  /** The pods of every set with the same controller. Looked up only to scale down. */
  readonly relatives: () => readonly Pod[];
}

export function planReplicas<S extends Replicator>(observed: Observed<S>, now: Moment): Decision {
  const { kinship, set } = observed;
  const candidates = observed.candidates.filter(isPodActive);
  const claims = planClaims(kinship, set, candidates);
  if (claims.length > 0) return { actions: claims };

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
      // The first message stays. Each names a new pod, and rewriting it would prompt a pass at once.
      const known = findCondition(set.status.conditions, "ReplicaFailure");
      const fresh = {
        type: "ReplicaFailure",
        status: "True",
        reason,
        message,
        lastTransitionTime: now.timestamp,
      };
      const conditions = [...otherConditions, known?.reason === reason ? known : fresh];
      return setStatus<Replicator>(kinship.owners, set, { ...status, conditions });
    },
  });

  const actions: Action[] = [];
  const missing = isTerminating(set) ? 0 : replicas - active.length;
  const count = Math.min(Math.abs(missing), MAX_BURST);
  if (missing > 0) {
    const draft = podFromTemplate(set, template);
    actions.push(
      reportingFailure(
        createPods(
          set,
          Array.from({ length: count }, () => draft),
        ),
        "FailedCreate",
      ),
    );
  } else if (missing < 0) {
    const doomed = scaleDownOrder(active, observed.relatives().filter(isPodActive), now).slice(0, count);
    actions.push(reportingFailure(deletePods(set, doomed), "FailedDelete"));
  }
  return { actions: [...actions, ...setStatus<Replicator>(kinship.owners, set, status)], wakeIn: changesIn };
}
