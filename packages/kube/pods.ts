import { isConditionTrue } from "./conditions.ts";
import { isTerminating } from "./meta.ts";
import type { Container, ContainerPort, Pod, PodSpec } from "./types.ts";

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
