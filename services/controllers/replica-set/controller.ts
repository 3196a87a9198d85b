import { controllerOf } from "#kube/meta";
import { isPodFinished } from "#kube/pods";
import { pods } from "#kube/resources";
import type { Pod } from "#kube/types";
import { followFamily, type Kinship } from "../shared/claims.ts";
import { reconcile, synced, type Context } from "../shared/context.ts";
import { byControllerUid } from "../shared/indexes.ts";
import { readySince } from "../shared/pod-control.ts";
import { planReplicas, REPLICA_SET, REPLICATION_CONTROLLER, type Observed, type Replicator } from "./plan.ts";

const countsDifferently = (before: Pod, after: Pod): boolean =>
  readySince(before) !== readySince(after) || isPodFinished(before) !== isPodFinished(after);

async function start<S extends Replicator>(
  context: Context,
  name: string,
  kinship: Kinship<S, Pod>,
): Promise<void> {
  const { informers } = context;
  const [sets, allPods] = await synced(informers.of(kinship.owners), informers.of(pods));
  const family = followFamily(kinship, sets, allPods);
  const setsOf = byControllerUid(sets);
  const podsOf = byControllerUid(allPods);
  reconcile<Observed<S>>(context, {
    name,
    kind: kinship.owners.kind,
    watch: (enqueue) => family.watch(enqueue, countsDifferently),
    observe(key) {
      const set = sets.get(key);
      if (!set) return undefined;
      const relatives = (): Pod[] =>
        setsOf(controllerOf(set)?.uid ?? "").flatMap(({ metadata }) => podsOf(metadata.uid));
      return { kinship, set, candidates: family.candidatesOf(set), relatives };
    },
    plan: planReplicas,
  });
}

export const startReplicaSets = (context: Context): Promise<void> =>
  start(context, "replicaset", REPLICA_SET);

export const startReplicationControllers = (context: Context): Promise<void> =>
  start(context, "replication", REPLICATION_CONTROLLER);
