// What a pod's worker knows, and the questions that both its planner and its status ask of it.
import { isSidecar } from "#kube/pods";
import type { Container, Pod } from "#kube/types";
import type { Sandbox } from "../runtime/runtime-pod-cache.ts";
import type { ContainerInstance } from "../runtime/container-instance.ts";
import type { BackOff } from "./back-off.ts";

export interface ReasonAndMessage {
  readonly reason: string;
  readonly message: string;
}

/** What the probes have found of one run. */
export interface ContainerHealth {
  readonly started: boolean;
  readonly ready: boolean;
  readonly failed?: "startup" | "liveness";
}

export interface ContainerStartState {
  /** Why it is not running, where its last run does not say. */
  readonly waiting?: ReasonAndMessage;
  /** The wait that its next exit earns. */
  readonly restartBackOff?: BackOff;
  readonly pullBackOff?: BackOff;
  /** Its last start failed before there was a container. It is tried again after this. */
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
  /** True if the node's shortage is the cause, and not the pod's own limit. A Job's failure policy can tell. */
  readonly isDisruption: boolean;
}

export interface PodState {
  /** With the resources that the node has allocated to it, which a resize may be ahead of. */
  pod: Pod;
  readonly resize: ResizeState;
  /** The API no longer has it. */
  removedFromApi: boolean;
  readonly startedAtMs: number;
  /** This and `runs` stand still while the worker acts, so the status never shows half of a restart. */
  sandbox?: Sandbox;
  instances: ReadonlyMap<string, readonly ContainerInstance[]>;
  /** By run id. */
  readonly health: Map<string, ContainerHealth>;
  /** By container name. */
  readonly startStates: Map<string, ContainerStartState>;
  volumes: "unmounted" | "stale" | "current";
  setUpBackOff?: BackOff;
  /** The node refused to run it. */
  rejection?: ReasonAndMessage;
  /** The node ends it as Failed, whatever its containers exit with. */
  failure?: ReasonAndMessage;
  /** Its failure is an eviction. */
  eviction?: EvictionTerms;
  /** Nothing of it runs, or ever will again. */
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

/** It has exited, and its policy does not start it again. */
export function hasFinished(state: PodState, container: Container): boolean {
  const [latest] = instancesOf(state, container);
  if (!latest?.exit) return false;
  // What an init container prepared is gone after a reboot.
  if (latest.lost && latest.exit.code === 0 && isInit(state, container)) return false;
  const policy = restartPolicyOf(state, container);
  return policy === "Never" || (policy === "OnFailure" && latest.exit.code === 0);
}

export const hasSucceeded = (state: PodState, container: Container): boolean =>
  instancesOf(state, container)[0]?.exit?.code === 0;

/** How many init containers no longer hold up the next, since the node last started. */
export function initProgress(state: PodState): number {
  const { initContainers = [], containers } = state.pod.spec;
  const hasRun = (container: Container): boolean => instancesOf(state, container).some(({ lost }) => !lost);
  if (containers.some(hasRun)) return initContainers.length;
  const furthest = initContainers.findLastIndex(hasRun);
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

/** As the kubelet names a pod in messages. */
export const formatPod = ({ metadata }: Pod): string =>
  `${metadata.name}_${metadata.namespace}(${metadata.uid})`;
