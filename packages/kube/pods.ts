import { sum } from "#base/collections";
import { isConditionTrue } from "./conditions.ts";
import { controllerOf, isTerminating } from "./meta.ts";
import type {
  Container,
  ContainerPort,
  ContainerStatus,
  Pod,
  PodAffinityTerm,
  PodSpec,
  PodTemplateSpec,
  Probe,
} from "./types.ts";
import { TEMPLATE_HASH_LABEL } from "./well-known.ts";

export const isPodReady = (pod: Pod): boolean => isConditionTrue(pod.status.conditions, "Ready");

export const isPodFinished = ({ status: { phase } }: Pod): boolean =>
  phase === "Succeeded" || phase === "Failed";

/** Whether the pod counts as one of its owner's replicas. */
export const isPodActive = (pod: Pod): boolean => !isPodFinished(pod) && !isTerminating(pod);

/** Whether an init container is a sidecar, which keeps running beside the ordinary containers. */
export const isSidecar = (initContainer: Container): boolean => initContainer.restartPolicy === "Always";

export const allContainers = ({ initContainers = [], containers }: PodSpec): Container[] => [
  ...initContainers,
  ...containers,
];

/**
 * All containers, including the ephemeral ones of `kubectl debug`, which hold no resources and do not affect the
 * pod's phase.
 */
export const withEphemeralContainers = (spec: PodSpec): Container[] => [
  ...allContainers(spec),
  ...(spec.ephemeralContainers ?? []),
];

/** The containers that run for the pod's whole life: sidecars and ordinary containers. */
export const longRunningContainers = ({ initContainers = [], containers }: PodSpec): Container[] => [
  ...initContainers.filter(isSidecar),
  ...containers,
];

export const hostPortsOf = (spec: PodSpec): ContainerPort[] =>
  longRunningContainers(spec).flatMap(({ ports = [] }) => ports.filter(({ hostPort }) => hostPort));

/** Whether a DaemonSet controls the pod. Such a pod belongs to its node, and is never moved to another. */
export const isDaemonPod = (pod: Pod): boolean => controllerOf(pod)?.kind === "DaemonSet";

/** The statuses of the pod's containers, in the order of `allContainers`. */
export const containerStatusesOf = ({ status }: Pick<Pod, "status">): ContainerStatus[] => [
  ...(status.initContainerStatuses ?? []),
  ...(status.containerStatuses ?? []),
];

export const restartsOf = (pod: Pod): number =>
  sum(containerStatusesOf(pod), ({ restartCount }) => restartCount);

/**
 * The time from a container's start until a probe that always fails reaches its failure threshold; 0 if there is
 * no probe.
 */
export function probeAllowanceMs(probe: Probe | undefined): number {
  if (!probe) return 0;
  const { initialDelaySeconds = 0, periodSeconds = 10, failureThreshold = 3 } = probe;
  return 1000 * (initialDelaySeconds + periodSeconds * failureThreshold);
}

export function podAffinityTerms({ affinity }: PodSpec): PodAffinityTerm[] {
  return [affinity?.podAffinity, affinity?.podAntiAffinity].flatMap((rules) => [
    ...(rules?.requiredDuringSchedulingIgnoredDuringExecution ?? []),
    ...(rules?.preferredDuringSchedulingIgnoredDuringExecution ?? []).flatMap((t) => t.podAffinityTerm ?? []),
  ]);
}

/** A ReplicaSet's template as its Deployment has it. */
export function withoutTemplateHash({ metadata, spec }: PodTemplateSpec = {}): PodTemplateSpec {
  const { [TEMPLATE_HASH_LABEL]: hash, ...labels } = metadata?.labels ?? {};
  return { metadata: { ...metadata, labels }, spec };
}
