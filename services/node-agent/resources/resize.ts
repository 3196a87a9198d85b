// In-place resize. A container has three sizes: the one in the API, the one that the node has
// allocated (which is what `PodState.pod` holds), and the one that its run is held to.
import type { Moment } from "#base/time";
import type { Plan } from "#component/controller";
import { findCondition } from "#kube/conditions";
import { sameJson } from "#kube/meta";
import { lastingContainers } from "#kube/pods";
import { fromMillis, fromUnits } from "#kube/quantity";
import type { Container, Pod, PodCondition, ResourceList, ResourceRequirements } from "#kube/types";
import { waitLeft } from "../pods/back-off.ts";
import { liveRunOf, type Cause, type PodState } from "../pods/pod-state.ts";
import { findContainerStatus, type Run } from "../runtime/runs.ts";
import { enforcedOf, resourcesOf, type Enforced } from "./container-resources.ts";

export const RESIZE_PENDING = "PodResizePending";
export const RESIZE_IN_PROGRESS = "PodResizeInProgress";
const RETRY_SECONDS = 10;

export interface ResizeState {
  /** Why the node has not allocated the size that this generation of the pod asks for. */
  pending?: Cause & { readonly generation?: number };
  /** Allocated, but not yet in force. */
  inProgress?: { readonly generation?: number; readonly error?: string; readonly failedAtMs?: number };
}

export type ResizeAction =
  | { readonly type: "resize"; readonly containers: readonly Container[] }
  | { readonly type: "complete-resize" };

const FIELDS = [
  { name: "cpu", side: "requests", field: "cpuRequestMillis" },
  { name: "cpu", side: "limits", field: "cpuLimitMillis" },
  { name: "memory", side: "requests", field: "memoryRequestBytes" },
  { name: "memory", side: "limits", field: "memoryLimitBytes" },
] as const;

const differences = (a: Enforced, b: Enforced): (typeof FIELDS)[number][] =>
  FIELDS.filter(({ field }) => a[field] !== b[field]);

/** The pod itself if `sizeOf` changes nothing. */
function withSizes(pod: Pod, sizeOf: (name: string) => ResourceRequirements | undefined): Pod {
  const resized = (container: Container): Container => {
    const resources = sizeOf(container.name);
    const same = !resources || sameJson(enforcedOf(resources), enforcedOf(container.resources));
    return same ? container : { ...container, resources };
  };
  if (lastingContainers(pod.spec).every((container) => resized(container) === container)) return pod;
  const { containers, initContainers } = pod.spec;
  const lists = { containers: containers.map(resized), initContainers: initContainers?.map(resized) };
  return { ...pod, spec: { ...pod.spec, ...lists } };
}

export const withAllocationOf = (pod: Pod, allocated: Pod): Pod =>
  withSizes(pod, (name) => {
    const container = lastingContainers(allocated.spec).find((other) => other.name === name);
    return container && (container.resources ?? {});
  });

/** The pod with the sizes that an earlier agent had allocated to it. */
export function asLastAllocated(pod: Pod): Pod {
  return withSizes(pod, (name) => {
    const status = findContainerStatus(pod.status, name);
    return status?.resources && { ...status.resources, requests: status.allocatedResources };
  });
}

export function adoptedResize({ status }: Pod): ResizeState {
  const condition = findCondition(status.conditions, RESIZE_IN_PROGRESS);
  return { inProgress: condition && { generation: condition.observedGeneration } };
}

const unapplied = (pod: Pod, container: Container, run: Run | undefined): (typeof FIELDS)[number][] =>
  run?.resources && !run.exit ? differences(run.resources, resourcesOf(pod, container)) : [];

export const needsRestartToResize = (pod: Pod, container: Container, run: Run | undefined): boolean =>
  unapplied(pod, container, run).some(({ name }) =>
    container.resizePolicy?.some(
      ({ resourceName, restartPolicy }) => resourceName === name && restartPolicy === "RestartContainer",
    ),
  );

/** For the container's status: its allocation, but for what its run has yet to be given. */
export function resourcesInForce(pod: Pod, container: Container, run: Run): ResourceRequirements {
  let resources = container.resources ?? {};
  for (const { name, side, field } of unapplied(pod, container, run)) {
    const amount = run.resources?.[field] ?? 0;
    const others = Object.entries(resources[side] ?? {}).filter(([other]) => other !== name);
    const own = amount > 0 ? { [name]: name === "cpu" ? fromMillis(amount) : fromUnits(amount) } : {};
    const list = { ...Object.fromEntries(others), ...own };
    resources = { ...resources, [side]: Object.keys(list).length > 0 ? list : undefined };
  }
  return resources;
}

/** A container that must restart is left to its own plan. */
export function planResize(state: PodState, now: Moment): Plan<ResizeAction> {
  const { pod } = state;
  const { inProgress } = state.resize;
  const behind = lastingContainers(pod.spec).filter((c) => unapplied(pod, c, liveRunOf(state, c)).length > 0);
  if (behind.length === 0) return { actions: inProgress ? [{ type: "complete-resize" }] : [] };

  const containers = behind.filter((c) => !needsRestartToResize(pod, c, liveRunOf(state, c)));
  const failedAtMs = inProgress?.failedAtMs;
  const wakeIn = failedAtMs === undefined ? undefined : waitLeft(RETRY_SECONDS, failedAtMs, now);
  return { actions: containers.length > 0 && !wakeIn ? [{ type: "resize", containers }] : [], wakeIn };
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
