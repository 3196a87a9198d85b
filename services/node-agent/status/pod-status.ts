// A pod's status, by the rules of `pkg/kubelet/kubelet_pods.go` and, for conditions,
// `pkg/kubelet/status/generate.go`.
import { formatTimestamp, type Moment } from "#base/time";
import { findCondition } from "#kube/conditions";
import { qosClass } from "#kube/pod-resources";
import { isSidecar } from "#kube/pods";
import type { Container, ContainerStatus, Pod, PodCondition, PodStatus } from "#kube/types";
import { hasSucceeded, initProgress, instancesOf, type PodState } from "../state/pod-state.ts";
import { RESIZE_IN_PROGRESS, RESIZE_PENDING, resizeConditions } from "../state/resize.ts";
import { containerStatusOf } from "./container-status.ts";

type Phase = NonNullable<PodStatus["phase"]>;
type ConditionState = Pick<PodCondition, "status" | "reason" | "message">;

const TRUE: ConditionState = { status: "True" };
const FALSE: ConditionState = { status: "False" };

/** Builds the agent's part of a pod's status. `previous` is the last result, which holds the transition times. */
export function podStatusOf(
  state: PodState,
  previous: PodStatus | undefined,
  hostIp: string,
  now: Moment,
): PodStatus {
  const { pod, rejection, failure } = state;
  const before = previous ?? pod.status;
  const observedGeneration = pod.metadata.generation;
  const startTime = formatTimestamp(state.startedAtMs);
  const qos = qosClass(pod.spec);
  if (rejection) {
    const message = `Pod was rejected: ${rejection.message}`;
    return {
      observedGeneration,
      startTime,
      qosClass: qos,
      phase: "Failed",
      reason: rejection.reason,
      message,
    };
  }

  const phase = phaseOf(state);
  const initContainerStatuses = pod.spec.initContainers?.map((container) =>
    containerStatusOf(state, container),
  );
  const containerStatuses = pod.spec.containers.map((container) => containerStatusOf(state, container));
  const sidecars = initContainerStatuses?.filter(
    (_, i) => pod.spec.initContainers?.[i]?.restartPolicy === "Always",
  );
  const containersReady = containersReadyCondition(phase, [...(sidecars ?? []), ...containerStatuses]);
  const condition = (type: string, own: Omit<PodCondition, "type">): PodCondition => {
    const old = findCondition(before.conditions, type);
    const since = old?.status === own.status ? old.lastTransitionTime : undefined;
    return {
      type,
      observedGeneration: "observedGeneration" in own ? own.observedGeneration : observedGeneration,
      status: own.status,
      reason: own.reason,
      message: own.message,
      lastTransitionTime: since ?? now.timestamp,
    };
  };
  const conditions = [
    ...[...disruptionConditions(state), ...resizeConditions(state)].map((own) => condition(own.type, own)),
    condition("PodReadyToStartContainers", state.sandbox?.running && !state.ended ? TRUE : FALSE),
    condition("Initialized", initializedCondition(state, phase)),
    condition("Ready", containersReady.status === "True" ? readinessGatesCondition(pod) : containersReady),
    condition("ContainersReady", containersReady),
    condition("PodScheduled", TRUE),
  ];
  const podIP = pod.spec.hostNetwork ? hostIp : state.sandbox?.ip || before.podIP;
  const status: PodStatus = {
    observedGeneration,
    startTime,
    qosClass: qos,
    phase,
    conditions,
    hostIP: hostIp,
    hostIPs: [{ ip: hostIp }],
    podIP,
    podIPs: podIP ? [{ ip: podIP }] : undefined,
    initContainerStatuses,
    containerStatuses,
    ephemeralContainerStatuses: pod.spec.ephemeralContainers?.map((container) => ({
      ...containerStatusOf(state, container),
      ready: false,
      started: undefined,
    })),
  };
  // The reason belongs to the phase Failed, so a pod that still runs or that has succeeded has none.
  return phase === "Failed" && failure ? { ...status, ...failure } : status;
}

/** Gives the status to store: the agent's part over the stored one, keeping the conditions that others own. */
export function mergeStatus(stored: PodStatus, own: PodStatus): PodStatus {
  if (!own.conditions) return { ...stored, ...own };
  const isOwn = (type: string): boolean =>
    type === RESIZE_PENDING || type === RESIZE_IN_PROGRESS || !!findCondition(own.conditions, type);
  const foreign = stored.conditions?.filter(({ type }) => !isOwn(type)) ?? [];
  // The scheduler leaves its nomination behind on a pod that it has bound.
  const replaced = { nominatedNodeName: undefined, conditions: foreign.concat(own.conditions) };
  return Object.assign({}, stored, own, replaced);
}

function disruptionConditions({ eviction, failure, ended }: PodState): PodCondition[] {
  if (!eviction?.isDisruption || !ended) return [];
  return [
    { type: "DisruptionTarget", status: "True", reason: "TerminationByKubelet", message: failure?.message },
  ];
}

/** Gives the phase, which is final only once no container runs. The exit codes of sidecars do not count. */
function phaseOf(state: PodState): Phase {
  const { containers } = state.pod.spec;
  if (!state.ended) return containers.every((c) => instancesOf(state, c).length > 0) ? "Running" : "Pending";
  // A pod that its node has ended succeeds all the same if its containers exit with 0. One past its deadline does not.
  const mustFail = state.failure && !state.eviction;
  return !mustFail && containers.every((c) => hasSucceeded(state, c)) ? "Succeeded" : "Failed";
}

const listed = (items: readonly { readonly name: string }[]): string =>
  `[${items.map(({ name }) => name).join(" ")}]`;

function initializedCondition(state: PodState, phase: Phase): ConditionState {
  if (phase === "Succeeded") return { status: "True", reason: "PodCompleted" };
  const { initContainers = [], containers } = state.pod.spec;
  const isIncomplete = (container: Container): boolean =>
    isSidecar(container) || !hasSucceeded(state, container);
  const incomplete = initContainers.slice(initProgress(state)).filter(isIncomplete);
  if (incomplete.length === 0 || containers.some((container) => instancesOf(state, container).length > 0))
    return TRUE;
  const message = `containers with incomplete status: ${listed(incomplete)}`;
  return { status: "False", reason: "ContainersNotInitialized", message };
}

function containersReadyCondition(phase: Phase, statuses: readonly ContainerStatus[]): ConditionState {
  if (phase === "Succeeded") return { status: "False", reason: "PodCompleted" };
  if (phase === "Failed") return { status: "False", reason: "PodFailed" };
  const unready = statuses.filter(({ ready }) => !ready);
  if (unready.length === 0) return TRUE;
  return {
    status: "False",
    reason: "ContainersNotReady",
    message: `containers with unready status: ${listed(unready)}`,
  };
}

function readinessGatesCondition({ spec, status }: Pod): ConditionState {
  const problems = (spec.readinessGates ?? []).flatMap(({ conditionType }) => {
    const condition = findCondition(status.conditions, conditionType);
    if (!condition)
      return [`corresponding condition of pod readiness gate "${conditionType}" does not exist.`];
    if (condition.status === "True") return [];
    return [`the status of pod readiness gate "${conditionType}" is not "True", but ${condition.status}`];
  });
  if (problems.length === 0) return TRUE;
  return { status: "False", reason: "ReadinessGatesNotReady", message: problems.join(", ") };
}
