// The state of one pod on its node, and the queries on it that both plans and statuses need.
import type { Duration } from "#base/time";
import { isSidecar } from "#kube/pods";
import type { Container, Pod } from "#kube/types";
import type { ContainerInstance } from "../runtime/container-instance.ts";
import type { Sandbox } from "../runtime/runtime-pod-cache.ts";
import type { BackOff } from "./back-off.ts";

/** An explanation in the form that statuses and events use. */
export interface ReasonAndMessage {
  readonly reason: string;
  readonly message: string;
}

/** The results of one container instance's probes. */
export interface ContainerHealth {
  readonly started: boolean;
  readonly ready: boolean;
  readonly failed?: "startup" | "liveness";
}

/** Why a container is waiting, and when it may next be started. */
export interface ContainerStartState {
  /** Why the container is not running, where the exit of its last instance does not say. */
  readonly waiting?: ReasonAndMessage;
  /** The back-off that applies to the container's next exit. */
  readonly restartBackOff?: BackOff;
  readonly pullBackOff?: BackOff;
  /** The wait before the next try, after a start that failed before the runtime created a container. */
  readonly retry?: BackOff;
}

export interface ResizeState {
  /** Why the node has not allocated the size that this generation of the pod asks for. */
  pending?: ReasonAndMessage & { readonly generation?: number };
  /** A size that is allocated, but that the runtime does not enforce yet. */
  inProgress?: { readonly generation?: number; readonly error?: string; readonly failedAtMs?: number };
}

/** How an evicted pod is ended. */
export interface EvictionTerms {
  /** The longest grace period that the pod gets, whatever its spec asks for. */
  readonly graceSeconds: number;
  /** True if the node's shortage or shutdown is the cause, and not the pod's own limit. A Job's failure policy can tell. */
  readonly isDisruption: boolean;
}

export interface PodState {
  /** The pod, with the resources that the node has allocated to it. The API may already ask for others. */
  pod: Pod;
  readonly resize: ResizeState;
  /** Whether the pod has been removed from the API. */
  removedFromApi: boolean;
  readonly startedAtMs: number;
  /** The sandbox. Like `instances`, it is not updated while actions run, so no status shows half of a restart. */
  sandbox?: Sandbox;
  /** The instances of each container, by container name, newest first. */
  instances: ReadonlyMap<string, readonly ContainerInstance[]>;
  /** The results of probes, by instance id. */
  readonly health: Map<string, ContainerHealth>;
  /** The start state of each container, by container name. */
  readonly startStates: Map<string, ContainerStartState>;
  volumes: "unmounted" | "stale" | "current";
  /** When a kubelet would last have synced the pod, not counting periodic syncs that found nothing new. */
  syncedAtMs: number;
  /** The periodic sync that will bring a changed source into the volumes. */
  volumeSync?: { readonly sinceMs: number; readonly wait: Duration };
  setUpBackOff?: BackOff;
  /** Why the node refused to admit the pod. */
  rejection?: ReasonAndMessage;
  /** Why the node ends the pod. */
  failure?: ReasonAndMessage;
  /** Present if the failure is an eviction or the node's shutdown. */
  eviction?: EvictionTerms;
  /** Whether all of the pod's containers have stopped for good. */
  ended: boolean;
}

export const instancesOf = (state: PodState, { name }: Container): readonly ContainerInstance[] =>
  state.instances.get(name) ?? [];

export function runningInstanceOf(state: PodState, container: Container): ContainerInstance | undefined {
  const [latest] = instancesOf(state, container);
  return latest?.exit ? undefined : latest;
}

export function healthOf(
  state: PodState,
  container: Container,
  instance: ContainerInstance,
): ContainerHealth {
  const { startupProbe, readinessProbe } = container;
  return state.health.get(instance.id) ?? { started: !startupProbe, ready: !startupProbe && !readinessProbe };
}

export const isInit = ({ pod }: PodState, { name }: Container): boolean =>
  pod.spec.initContainers?.some((container) => container.name === name) ?? false;

export const isEphemeral = ({ pod }: PodState, { name }: Container): boolean =>
  pod.spec.ephemeralContainers?.some((container) => container.name === name) ?? false;

export function restartPolicyOf(state: PodState, container: Container): "Always" | "OnFailure" | "Never" {
  if (isEphemeral(state, container)) return "Never";
  const { restartPolicy = "Always" } = state.pod.spec;
  if (!isInit(state, container)) return restartPolicy;
  if (isSidecar(container)) return "Always";
  return restartPolicy === "Never" ? "Never" : "OnFailure";
}

/**
 * Tells whether a container has exited and is not to be restarted. Compare `ShouldContainerBeRestarted` in
 * `pkg/kubelet/container/helpers.go`.
 */
export function hasFinished(state: PodState, container: Container): boolean {
  const [latest] = instancesOf(state, container);
  if (!latest?.exit) return false;
  // An init container runs again after a reboot, because whatever it prepared is gone.
  if (latest.lost && latest.exit.code === 0 && isInit(state, container)) return false;
  const policy = restartPolicyOf(state, container);
  return policy === "Never" || (policy === "OnFailure" && latest.exit.code === 0);
}

export const hasSucceeded = (state: PodState, container: Container): boolean =>
  instancesOf(state, container)[0]?.exit?.code === 0;

/** Counts the init containers that have completed or, for sidecars, started, since the node last started. */
export function initProgress(state: PodState): number {
  const { initContainers = [], containers } = state.pod.spec;
  const hasStarted = (container: Container): boolean =>
    instancesOf(state, container).some(({ lost }) => !lost);
  if (containers.some(hasStarted)) return initContainers.length;
  const furthest = initContainers.findLastIndex(hasStarted);
  const container = initContainers[furthest];
  if (!container) return 0;
  const instance = runningInstanceOf(state, container);
  const passed = isSidecar(container)
    ? instance && healthOf(state, container, instance).started
    : hasSucceeded(state, container);
  return passed ? furthest + 1 : furthest;
}

export function updateStartState(
  state: PodState,
  { name }: Container,
  startState: ContainerStartState,
): void {
  state.startStates.set(name, { ...state.startStates.get(name), ...startState });
}

/** Formats a pod's name as the kubelet does in messages. */
export const formatPod = ({ metadata }: Pod): string =>
  `${metadata.name}_${metadata.namespace}(${metadata.uid})`;
