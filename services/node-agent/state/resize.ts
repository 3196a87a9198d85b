// In-place resize. A container has three sizes: the desired one in the API, the one that the node has allocated
// (which `PodState.pod` holds), and the actual one, which the runtime enforces on its instance.
import { findCondition } from "#kube/conditions";
import { sameJson } from "#kube/meta";
import { longRunningContainers } from "#kube/pods";
import { fromMillis, fromUnits } from "#kube/quantity";
import type { Container, Pod, PodCondition, ResourceList, ResourceRequirements } from "#kube/types";
import { toEnforcedResources, resourcesOf } from "../config/container-resources.ts";
import { findContainerStatus, type ContainerInstance } from "../runtime/container-instance.ts";
import type { EnforcedResources } from "../runtime/runtime-client.ts";
import type { PodState, ResizeState } from "./pod-state.ts";

export const RESIZE_PENDING = "PodResizePending";
export const RESIZE_IN_PROGRESS = "PodResizeInProgress";

const FIELDS = [
  { name: "cpu", side: "requests", field: "cpuRequestMillis" },
  { name: "cpu", side: "limits", field: "cpuLimitMillis" },
  { name: "memory", side: "requests", field: "memoryRequestBytes" },
  { name: "memory", side: "limits", field: "memoryLimitBytes" },
] as const;

const differences = (a: EnforcedResources, b: EnforcedResources): (typeof FIELDS)[number][] =>
  FIELDS.filter(({ field }) => a[field] !== b[field]);

/** Gives the pod with its containers resized, or the same object if `sizeOf` changes nothing. */
function withSizes(pod: Pod, sizeOf: (name: string) => ResourceRequirements | undefined): Pod {
  const resized = (container: Container): Container => {
    const resources = sizeOf(container.name);
    const same =
      !resources || sameJson(toEnforcedResources(resources), toEnforcedResources(container.resources));
    return same ? container : { ...container, resources };
  };
  if (longRunningContainers(pod.spec).every((container) => resized(container) === container)) return pod;
  const { containers, initContainers } = pod.spec;
  const lists = { containers: containers.map(resized), initContainers: initContainers?.map(resized) };
  return { ...pod, spec: { ...pod.spec, ...lists } };
}

/** Gives a new version of a pod, with the sizes that were allocated to an earlier version. */
export const withAllocationOf = (pod: Pod, allocated: Pod): Pod =>
  withSizes(pod, (name) => {
    const container = longRunningContainers(allocated.spec).find((other) => other.name === name);
    return container && (container.resources ?? {});
  });

/** Gives the pod with the sizes that its status shows as allocated, for an agent that has restarted. */
export function asLastAllocated(pod: Pod): Pod {
  return withSizes(pod, (name) => {
    const status = findContainerStatus(pod.status, name);
    return status?.resources && { ...status.resources, requests: status.allocatedResources };
  });
}

/** Recovers a resize in progress from the pod's status, for an agent that has restarted. */
export function adoptedResize({ status }: Pod): ResizeState {
  const condition = findCondition(status.conditions, RESIZE_IN_PROGRESS);
  return { inProgress: condition && { generation: condition.observedGeneration } };
}

/** Lists the allocated requests and limits that differ from those of the running instance. */
export const unappliedResources = (
  pod: Pod,
  container: Container,
  instance: ContainerInstance | undefined,
): (typeof FIELDS)[number][] =>
  instance?.resources && !instance.exit ? differences(instance.resources, resourcesOf(pod, container)) : [];

export const needsRestartToResize = (
  pod: Pod,
  container: Container,
  instance: ContainerInstance | undefined,
): boolean =>
  unappliedResources(pod, container, instance).some(({ name }) =>
    container.resizePolicy?.some(
      ({ resourceName, restartPolicy }) => resourceName === name && restartPolicy === "RestartContainer",
    ),
  );

/** Gives the resources for a container's status: its allocation, except where the instance still has an older value. */
export function actualResourcesOf(
  pod: Pod,
  container: Container,
  instance: ContainerInstance,
): ResourceRequirements {
  let resources = container.resources ?? {};
  for (const { name, side, field } of unappliedResources(pod, container, instance)) {
    const amount = instance.resources?.[field] ?? 0;
    const others = Object.entries(resources[side] ?? {}).filter(([other]) => other !== name);
    const quantity = name === "cpu" ? fromMillis(amount) : fromUnits(amount);
    const own = amount > 0 ? { [name]: quantity } : {};
    const list = { ...Object.fromEntries(others), ...own };
    resources = { ...resources, [side]: Object.keys(list).length > 0 ? list : undefined };
  }
  return resources;
}

export function resizeConditions({ resize: { pending, inProgress }, ended }: PodState): PodCondition[] {
  const conditions: PodCondition[] = [];
  if (pending && !ended) {
    const { generation: observedGeneration, ...cause } = pending;
    conditions.push({ type: RESIZE_PENDING, status: "True", observedGeneration, ...cause });
  }
  if (inProgress && !ended) {
    const { generation: observedGeneration, error } = inProgress;
    const cause = error ? { reason: "Error", message: error } : {};
    conditions.push({ type: RESIZE_IN_PROGRESS, status: "True", observedGeneration, ...cause });
  }
  return conditions;
}

export function resizeCompletedMessage({ spec }: Pod): string {
  const sorted = (list: ResourceList | undefined): object | undefined =>
    list && Object.fromEntries(Object.entries(list).sort(([a], [b]) => (a < b ? -1 : 1)));
  const sizes = (containers: readonly Container[] | undefined): object[] | undefined =>
    containers?.map(({ name, resources }) => ({
      name,
      resources: { limits: sorted(resources?.limits), requests: sorted(resources?.requests) },
    }));
  const summary = { initContainers: sizes(spec.initContainers), containers: sizes(spec.containers) };
  return `Pod resize completed: ${JSON.stringify(summary)}`;
}
