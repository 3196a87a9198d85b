import * as kube from "#kube/resources";
import type { KubeObject } from "#kube/types";
import { setAutoscalerDefaults } from "./autoscaling/defaults.ts";
import { namespaceRules } from "./cluster/namespace.ts";
import { nodeRules } from "./cluster/node.ts";
import type { KindRules } from "./kind-rules.ts";
import { allocate } from "./networking/service-allocation.ts";
import { completeService, setServiceDefaults } from "./networking/service-defaults.ts";
import { admitNewPod, admitPodUpdate } from "./pods/admission.ts";
import { setPodDefaults } from "./pods/defaults.ts";
import { setDeploymentDefaults, setReplicaSetDefaults } from "./workloads/defaults.ts";

const entry = <T extends KubeObject>({ id }: kube.Resource<T>, rules: KindRules<T>): [string, KindRules] => [
  id,
  rules as unknown as KindRules,
];

const RULES = new Map([
  entry(kube.pods, {
    setDefaults: setPodDefaults,
    prepare: (pod, old, context) => (old ? admitPodUpdate(pod, old) : admitNewPod(pod, context)),
  }),
  entry(kube.deployments, { setDefaults: setDeploymentDefaults }),
  entry(kube.replicaSets, { setDefaults: setReplicaSetDefaults }),
  entry(kube.horizontalPodAutoscalers, { setDefaults: setAutoscalerDefaults }),
  entry(kube.namespaces, namespaceRules),
  entry(kube.nodes, nodeRules),
  entry(kube.services, {
    setDefaults: setServiceDefaults,
    prepare(service, old, context) {
      completeService(service, old);
      allocate(service, old, context);
    },
  }),
]);

/** The rules of a resource such as `pods` or `deployments.apps`. */
export const rulesFor = (resourceId: string): KindRules | undefined => RULES.get(resourceId);
