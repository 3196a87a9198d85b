import { controllerOf } from "#kube/meta";
import { isPodActive } from "#kube/pods";
import { planReplicas, REPLICA_SET } from "../replica-set/plan.ts";
import { Simulation } from "../shared/simulation.fixtures.ts";
import { planDeployment } from "./plan.ts";

/** The Deployment's planner and the ReplicaSets', from a finished rollout on. */
export class Rollout extends Simulation {
  constructor(deployment, check = () => {}) {
    super(["Deployment", "ReplicaSet"], ["Pod"]);
    this.put(deployment);
    this.converge();
    this.afterWrite = () => check(this.pods.filter(isPodActive), this.pods);
  }

  plan(object) {
    const pods = this.seen("Pod");
    const podsOf = (set) => pods.filter((pod) => controllerOf(pod).uid === set.metadata.uid);
    if (object.kind === "ReplicaSet") {
      return planReplicas(
        { relation: REPLICA_SET, set: object, candidates: podsOf(object), relatedPods: () => pods },
        this.now,
      );
    }
    const sets = this.cached.ReplicaSet;
    const lookups = { isNameTaken: (name) => sets.has(name), hasLivePods: (set) => podsOf(set).length > 0 };
    return planDeployment({ deployment: object, candidates: [...sets.values()], ...lookups }, this.now);
  }
}
