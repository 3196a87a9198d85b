import { controllerOf } from "#kube/meta";
import { isPodFinished } from "#kube/pods";
import { pods } from "#kube/resources";
import type { Pod } from "#kube/types";
import { indexDependents, type OwnerRelation } from "../shared/ownership.ts";
import { startReconciler, synced, type ControllerContext } from "../shared/context.ts";
import { byControllerUid } from "../shared/indexes.ts";
import { PodChanges } from "../shared/pod-changes.ts";
import { readySince } from "../shared/pod-control.ts";
import {
  planReplicas,
  REPLICA_SET,
  REPLICATION_CONTROLLER,
  type Observed,
  type AnyReplicaSet,
} from "./plan.ts";

const countsDifferently = (before: Pod, after: Pod): boolean =>
  readySince(before) !== readySince(after) || isPodFinished(before) !== isPodFinished(after);

async function start<S extends AnyReplicaSet>(
  context: ControllerContext,
  name: string,
  relation: OwnerRelation<S, Pod>,
): Promise<void> {
  const { informers } = context;
  const [sets, allPods] = await synced(informers.of(relation.owners), informers.of(pods));
  const dependentIndex = indexDependents(relation, sets, allPods, PodChanges.of(allPods, context.clock));
  const setsOf = byControllerUid(sets);
  const podsOf = byControllerUid(allPods);
  startReconciler<Observed<S>>(context, {
    name,
    kind: relation.owners.kind,
    watch: (enqueue) => dependentIndex.watch(enqueue, countsDifferently),
    observe(key) {
      const set = sets.get(key);
      if (!set) return undefined;
      const relatedPods = (): Pod[] =>
        setsOf(controllerOf(set)?.uid ?? "").flatMap(({ metadata }) => podsOf(metadata.uid));
      return { relation, set, candidates: dependentIndex.candidatesOf(set), relatedPods };
    },
    plan: planReplicas,
  });
}

export const startReplicaSets = (context: ControllerContext): Promise<void> =>
  start(context, "replicaset", REPLICA_SET);

export const startReplicationControllers = (context: ControllerContext): Promise<void> =>
  start(context, "replication", REPLICATION_CONTROLLER);
