// What a pod's worker knows, and the questions that both its planner and its status ask of it.
import { isSidecar } from "#kube/pods";
import type { Container, Pod } from "#kube/types";
import type { Eviction } from "../pressure/evictions.ts";
import type { ResizeState } from "../resources/resize.ts";
import type { Sandbox } from "../runtime/pod-view.ts";
import type { Run } from "../runtime/runs.ts";
import type { BackOff } from "./back-off.ts";

export interface Cause {
  readonly reason: string;
  readonly message: string;
}

/** What the probes have found of one run. */
export interface Health {
  readonly started: boolean;
  readonly ready: boolean;
  readonly failed?: "startup" | "liveness";
}

export interface ContainerNotes {
  /** Why it is not running, where its last run does not say. */
  readonly waiting?: Cause;
  /** The wait that its next exit earns. */
  readonly restartBackOff?: BackOff;
  readonly pullBackOff?: BackOff;
  /** Its last start failed before there was a container. It is tried again after this. */
  readonly retry?: BackOff;
}

export interface PodState {
  /** With the resources that the node has allocated to it, which a resize may be ahead of. */
  pod: Pod;
  readonly resize: ResizeState;
  /** The API no longer has it. */
  gone: boolean;
  readonly startedAtMs: number;
  /** This and `runs` stand still while the worker acts, so the status never shows half of a restart. */
  sandbox?: Sandbox;
  runs: ReadonlyMap<string, readonly Run[]>;
  /** By run id. */
  readonly health: Map<string, Health>;
  /** By container name. */
  readonly notes: Map<string, ContainerNotes>;
  volumes: "unmounted" | "stale" | "current";
  setUpBackOff?: BackOff;
  /** The node refused to run it. */
  rejection?: Cause;
  /** The node ends it as Failed, whatever its containers exit with. */
  failure?: Cause;
  /** Its failure is an eviction. */
  eviction?: Pick<Eviction, "graceSeconds" | "isDisruption">;
  /** Nothing of it runs, or ever will again. */
  ended: boolean;
}

export const runsOf = (state: PodState, { name }: Container): readonly Run[] => state.runs.get(name) ?? [];

export function liveRunOf(state: PodState, container: Container): Run | undefined {
  const [latest] = runsOf(state, container);
  return latest?.exit ? undefined : latest;
}

export function healthOf(state: PodState, container: Container, run: Run): Health {
  const { startupProbe, readinessProbe } = container;
  return state.health.get(run.id) ?? { started: !startupProbe, ready: !startupProbe && !readinessProbe };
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
export function isOver(state: PodState, container: Container): boolean {
  const [latest] = runsOf(state, container);
  if (!latest?.exit) return false;
  // What an init container prepared is gone after a reboot.
  if (latest.lost && latest.exit.code === 0 && isInit(state, container)) return false;
  const policy = restartPolicyOf(state, container);
  return policy === "Never" || (policy === "OnFailure" && latest.exit.code === 0);
}

export const hasSucceeded = (state: PodState, container: Container): boolean =>
  runsOf(state, container)[0]?.exit?.code === 0;

/** How many init containers no longer hold up the next, since the node last started. */
export function initProgress(state: PodState): number {
  const { initContainers = [], containers } = state.pod.spec;
  const hasRun = (container: Container): boolean => runsOf(state, container).some(({ lost }) => !lost);
  if (containers.some(hasRun)) return initContainers.length;
  const furthest = initContainers.findLastIndex(hasRun);
  const container = initContainers[furthest];
  if (!container) return 0;
  const run = liveRunOf(state, container);
  const passed = isSidecar(container)
    ? run && healthOf(state, container, run).started
    : hasSucceeded(state, container);
  return passed ? furthest + 1 : furthest;
}

export function noteOn(state: PodState, { name }: Container, notes: ContainerNotes): void {
  state.notes.set(name, { ...state.notes.get(name), ...notes });
}

/** As the kubelet names a pod in messages. */
export const describePod = ({ metadata }: Pod): string =>
  `${metadata.name}_${metadata.namespace}(${metadata.uid})`;
