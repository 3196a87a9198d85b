import { keyFor, keyOf } from "#kube/meta";
import { controllerRevisions, persistentVolumeClaims, pods, statefulSets } from "#kube/resources";
import { reconcile, synced, type Context } from "../shared/context.ts";
import { followHistory } from "../shared/history.ts";
import { claimPrefixOf } from "./identity.ts";
import { planStatefulSet, STATEFUL_SET, type Observed } from "./plan.ts";

export async function startStatefulSets(context: Context): Promise<void> {
  const { informers } = context;
  const [sets, allPods, revisions, claims] = await synced(
    informers.of(statefulSets),
    informers.of(pods),
    informers.of(controllerRevisions),
    informers.of(persistentVolumeClaims),
  );
  const history = followHistory(STATEFUL_SET, sets, allPods, revisions);
  const byClaimPrefix = sets.index((set) =>
    set.spec.volumeClaimTemplates?.map((template) =>
      keyFor({ namespace: set.metadata.namespace, name: claimPrefixOf(set, template) }),
    ),
  );
  reconcile<Observed>(context, {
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
