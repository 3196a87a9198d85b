// A pod's STATUS and READY, as kubectl shows them.
// Upstream: pkg/printers/internalversion/printers.go.
import { findCondition, isConditionTrue } from "./conditions.ts";
import { isPodFinished, isPodReady, isSidecar, longRunningContainers } from "./pods.ts";
import type { ContainerStateTerminated, ContainerStatus, Pod } from "./types.ts";

const terminationReason = ({ reason, signal, exitCode = 0 }: ContainerStateTerminated): string =>
  reason || (signal ? `Signal:${signal}` : `ExitCode:${exitCode}`);

export const isSidecarStatus = ({ spec }: Pod, { name }: ContainerStatus): boolean =>
  spec.initContainers?.some((container) => container.name === name && isSidecar(container)) ?? false;

interface InitProgress {
  /** The STATUS of a pod that an init container holds up. */
  readonly initState?: string;
  /** The statuses of the init containers that have started or are next to start. */
  readonly reached: readonly ContainerStatus[];
  /** Whether initialization is over, so that the ordinary containers may run. */
  readonly initialized: boolean;
}

export function initProgressOf(pod: Pod): InitProgress {
  const statuses = pod.status.initContainerStatuses ?? [];
  const index = statuses.findIndex(
    (status) => status.state?.terminated?.exitCode !== 0 && !(status.started && isSidecarStatus(pod, status)),
  );
  if (index < 0) return { reached: statuses, initialized: true };
  const { terminated, waiting } = statuses[index]?.state ?? {};
  const stuck = terminated
    ? terminationReason(terminated)
    : waiting?.reason !== "PodInitializing" && waiting?.reason;
  return {
    initState: `Init:${stuck || `${index}/${pod.spec.initContainers?.length ?? 0}`}`,
    reached: statuses.slice(0, index + 1),
    initialized: isConditionTrue(pod.status.conditions, "Initialized"),
  };
}

const isServing = ({ ready, state }: ContainerStatus): boolean => ready && state?.running !== undefined;

function containersText(pod: Pod): string | undefined {
  const statuses = pod.status.containerStatuses ?? [];
  const reason = statuses
    .map(({ state }) => state?.waiting?.reason || (state?.terminated && terminationReason(state.terminated)))
    .find(Boolean);
  if (reason !== "Completed") return reason;
  if (statuses.some(isServing) && isPodReady(pod)) return "Running";
  const failure = statuses.map(({ state }) => state?.terminated).find((ended) => ended?.exitCode);
  if (failure) return terminationReason(failure);
  return statuses.some(isServing) ? "NotReady" : reason;
}

export function statusText(pod: Pod): string {
  const { reason, phase = "", conditions } = pod.status;
  if (pod.metadata.deletionTimestamp && reason === "NodeLost") return "Unknown";
  if (pod.metadata.deletionTimestamp && !isPodFinished(pod)) return "Terminating";
  const { initState, initialized } = initProgressOf(pod);
  const isGated = findCondition(conditions, "PodScheduled")?.reason === "SchedulingGated";
  return (
    (initialized ? containersText(pod) : undefined) ??
    initState ??
    (isGated ? "SchedulingGated" : reason || phase)
  );
}

export function readyText(pod: Pod): string {
  const { reached, initialized } = initProgressOf(pod);
  const sidecars = reached.filter((status) => status.started && status.ready && isSidecarStatus(pod, status));
  const others = initialized ? (pod.status.containerStatuses ?? []).filter(isServing) : [];
  return `${sidecars.length + others.length}/${longRunningContainers(pod.spec).length}`;
}
