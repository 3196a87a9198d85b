// Finds how many pods a budget should expect, from the scale of their controllers.
// Upstream: pkg/controller/disruption/disruption.go.
import { sum } from "#base/collections";
import type { ApiClient } from "#component/api-client";
import { ignoreNotFound } from "#kube/api-error";
import { controllerOf } from "#kube/meta";
import {
  deployments,
  pods as podResource,
  replicaSets,
  replicationControllers,
  statefulSets,
  type Resource,
  type ServedResource,
} from "#kube/resources";
import type { KubeObject, OwnerReference, Pod, Scale } from "#kube/types";
import type { ObjectGraph, ResourceObject } from "../shared/object-graph.ts";
import type { ExpectedScale } from "./plan.ts";

type Owners = Pick<ObjectGraph, "get" | "resourceOf">;

const BUILT_IN = [deployments, replicaSets, replicationControllers, statefulSets].map(({ id }) => id);

const hasScale = (resource: Resource): boolean => (resource as ServedResource).subresources.includes("scale");

export const builtInReplicas = (object: KubeObject | undefined): number | undefined =>
  (object as { readonly spec?: { readonly replicas?: number } } | undefined)?.spec?.replicas;

/**
 * The controller whose scale counts for a pod. A Deployment stands for its ReplicaSets, so that a rollout does
 * not count its pods twice.
 */
function scaledBy(reference: OwnerReference, owners: Owners): ResourceObject | undefined {
  const owner = owners.get(reference.uid);
  const parent = owner?.resource.id === replicaSets.id ? controllerOf(owner.object) : undefined;
  return (parent?.kind === deployments.kind ? owners.get(parent.uid) : undefined) ?? owner;
}

/** The pods whose budgets may count this controller's scale: its own, and those of its ReplicaSets. */
export function podsScaledBy({ metadata }: KubeObject, graph: Pick<ObjectGraph, "dependentsOf">): Pod[] {
  return graph
    .dependentsOf(metadata.uid)
    .flatMap((each) =>
      each.resource.id === replicaSets.id ? graph.dependentsOf(each.object.metadata.uid) : each,
    )
    .flatMap(({ resource, object }) => (resource.id === podResource.id ? (object as Pod) : []));
}

async function replicasOf({ resource, object }: ResourceObject, api: ApiClient): Promise<number | undefined> {
  if (BUILT_IN.includes(resource.id)) return builtInReplicas(object) ?? 0;
  const scale = await api.getSubresource<Scale>(resource, object.metadata, "scale").catch(ignoreNotFound);
  return scale && (scale.spec?.replicas ?? 0);
}

/** Adds up the sizes of the pods' controllers, each once. A pod without one adds nothing. */
export async function scaleOf(pods: readonly Pod[], owners: Owners, api: ApiClient): Promise<ExpectedScale> {
  const sizes = new Map<string, number>();
  for (const pod of pods) {
    const reference = controllerOf(pod);
    if (!reference) continue;
    const resource = owners.resourceOf(reference);
    if (resource && !hasScale(resource))
      return { failure: `${resource.id} does not implement the scale subresource` };
    const owner = scaledBy(reference, owners);
    const size = owner && (sizes.get(owner.object.metadata.uid) ?? (await replicasOf(owner, api)));
    if (!owner || size === undefined)
      return { failure: `found no controllers for pod "${pod.metadata.name}"` };
    sizes.set(owner.object.metadata.uid, size);
  }
  return { replicas: sum(sizes.values()) };
}
