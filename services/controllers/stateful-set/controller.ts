import { keyFor, keyOf } from "#kube/meta";
import { controllerRevisions, persistentVolumeClaims, pods, statefulSets } from "#kube/resources";
import { startReconciler, synced, type ControllerContext } from "../shared/context.ts";
import { indexHistory } from "../shared/history.ts";
import { claimPrefixOf } from "./identity.ts";
import { planStatefulSet, STATEFUL_SET, type Observed } from "./plan.ts";

export async function startStatefulSets(context: ControllerContext): Promise<void> {
  const { informers } = context;
  const [sets, allPods, revisions, claims] = await synced(
    informers.of(statefulSets),
    informers.of(pods),
    informers.of(controllerRevisions),
    informers.of(persistentVolumeClaims),
  );
  const history = indexHistory(STATEFUL_SET, sets, allPods, revisions, context.clock);
  const byClaimPrefix = sets.index((set) =>
    set.spec.volumeClaimTemplates?.map((template) =>
      keyFor({ namespace: set.metadata.namespace, name: claimPrefixOf(set, template) }),
    ),
  );
  startReconciler<Observed>(context, {
    name: "statefulset",
    kind: "StatefulSet",
    watch(enqueue) {
      history.watch(enqueue);
      claims.onChange(({ key, storedAtMs }) => {
        for (const set of byClaimPrefix(key.replace(/-\d+$/, ""))) enqueue(keyOf(set), storedAtMs);
      });
    },
    observe(key) {
      const set = sets.get(key);
      if (!set) return undefined;
      const { namespace } = set.metadata;
      return { ...history.observe(set), claimNamed: (name) => claims.get({ namespace, name }) };
    },
    plan: planStatefulSet,
  });
}
