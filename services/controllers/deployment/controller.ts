import { isPodFinished } from "#kube/pods";
import { deployments, pods, replicaSets } from "#kube/resources";
import { controllerKey, indexDependents } from "../shared/ownership.ts";
import { startReconciler, synced, type ControllerContext } from "../shared/context.ts";
import { byControllerUid } from "../shared/indexes.ts";
import { DEPLOYMENT, planDeployment, type Observed } from "./plan.ts";

export async function startDeployments(context: ControllerContext): Promise<void> {
  const { informers } = context;
  const [all, sets, allPods] = await synced(
    informers.of(deployments),
    informers.of(replicaSets),
    informers.of(pods),
  );
  const dependentIndex = indexDependents(DEPLOYMENT, all, sets);
  const podsOf = byControllerUid(allPods);
  startReconciler<Observed>(context, {
    name: "deployment",
    kind: "Deployment",
    watch(enqueue) {
      dependentIndex.watch(enqueue);
      // Recreate waits for terminating pods, which no ReplicaSet's status counts.
      allPods.onChange(({ before, after, storedAtMs }) => {
        const setKey = controllerKey(before, replicaSets);
        if (after && !isPodFinished(after) && controllerKey(after, replicaSets) === setKey) return;
        const key = setKey && controllerKey(sets.get(setKey), deployments);
        if (key && all.get(key)?.spec.strategy?.type === "Recreate") enqueue(key, storedAtMs);
      });
    },
    observe(key) {
      const deployment = all.get(key);
      return (
        deployment && {
          deployment,
          candidates: dependentIndex.candidatesOf(deployment),
          isNameTaken: (name) => sets.get({ namespace: deployment.metadata.namespace, name }) !== undefined,
          podsOf: ({ metadata }) => podsOf(metadata.uid),
        }
      );
    },
    plan: planDeployment,
  });
}
