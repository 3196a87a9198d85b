import type { Informers } from "#component/informers";
import { controllerOf } from "#kube/meta";
import {
  namespaces,
  podDisruptionBudgets,
  replicaSets,
  replicationControllers,
  services,
  statefulSets,
} from "#kube/resources";
import { hasLabels } from "#kube/selectors";
import type { LabelSelector, Pod } from "#kube/types";
import type { Lookups } from "./state/cluster-state.ts";
import { storageLookups } from "./state/storage.ts";

const labelKey = (namespace = "", [key, value]: [string, string]): string => `${namespace}/${key}=${value}`;

export function lookupsFrom(informers: Pick<Informers, "of">): Lookups {
  const namespaceCache = informers.of(namespaces);
  const replicaSetCache = informers.of(replicaSets);
  const statefulSetCache = informers.of(statefulSets);
  const replicationControllerCache = informers.of(replicationControllers);
  // A pod that a Service selects must have the selector's first label, so indexing by that label is enough.
  const servicesByLabel = informers.of(services).index(({ metadata, spec }) => {
    const [first] = Object.entries(spec.selector ?? {});
    return first && labelKey(metadata.namespace, first);
  });

  const ownerSelector = (pod: Pod): LabelSelector | undefined => {
    const { apiVersion, kind, name = "" } = controllerOf(pod) ?? {};
    const key = { namespace: pod.metadata.namespace, name };
    switch (`${apiVersion} ${kind}`) {
      case "apps/v1 ReplicaSet":
        return replicaSetCache.get(key)?.spec.selector;
      case "apps/v1 StatefulSet":
        return statefulSetCache.get(key)?.spec.selector;
      case "v1 ReplicationController":
        return { matchLabels: replicationControllerCache.get(key)?.spec.selector };
      default:
        return undefined;
    }
  };

  return {
    namespaceLabels: (namespace) => namespaceCache.get(namespace)?.metadata.labels,
    budgets: informers.of(podDisruptionBudgets).index(({ metadata }) => metadata.namespace),
    storage: storageLookups(informers),
    siblingSelector(pod) {
      const { namespace, labels = {} } = pod.metadata;
      const owner = ownerSelector(pod);
      const matchLabels = { ...owner?.matchLabels };
      for (const { spec } of Object.entries(labels).flatMap((label) =>
        servicesByLabel(labelKey(namespace, label)),
      )) {
        if (hasLabels(spec.selector, labels)) Object.assign(matchLabels, spec.selector);
      }
      return { matchLabels, matchExpressions: owner?.matchExpressions };
    },
  };
}
