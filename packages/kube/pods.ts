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

/** Counts as one of its owner's replicas. */
export const isPodActive = (pod: Pod): boolean => !isPodFinished(pod) && !isTerminating(pod);

/** An init container that keeps running beside the others. */
export const isSidecar = (initContainer: Container): boolean => initContainer.restartPolicy === "Always";

export const allContainers = ({ initContainers = [], containers }: PodSpec): Container[] => [
  ...initContainers,
  ...containers,
];

/** With those that `kubectl debug` adds, which hold no resources and have no say in the pod's phase. */
export const withEphemeralContainers = (spec: PodSpec): Container[] => [
  ...allContainers(spec),
  ...(spec.ephemeralContainers ?? []),
];

/** Sidecars and ordinary containers: those that run for the pod's whole life. */
export const lastingContainers = ({ initContainers = [], containers }: PodSpec): Container[] => [
  ...initContainers.filter(isSidecar),
  ...containers,
];

export const hostPortsOf = (spec: PodSpec): ContainerPort[] =>
  lastingContainers(spec).flatMap(({ ports = [] }) => ports.filter(({ hostPort }) => hostPort));

/** A DaemonSet's pod belongs to its node, and moves nowhere. */
export const isDaemonPod = (pod: Pod): boolean => controllerOf(pod)?.kind === "DaemonSet";

/** In the order of `allContainers`. */
export const containerStatusesOf = ({ status }: Pick<Pod, "status">): ContainerStatus[] => [
  ...(status.initContainerStatuses ?? []),
  ...(status.containerStatuses ?? []),
];

export const restartsOf = (pod: Pod): number =>
  sum(containerStatusesOf(pod), ({ restartCount }) => restartCount);

/** How long a probe may fail from the container's start before it has failed for good; 0 without one. */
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
export function withoutHash({ metadata, spec }: PodTemplateSpec = {}): PodTemplateSpec {
  const { [TEMPLATE_HASH_LABEL]: hash, ...labels } = metadata?.labels ?? {};
  return { metadata: { ...metadata, labels }, spec };
}
