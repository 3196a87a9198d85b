// A pod's STATUS and READY, as kubectl shows them.
import { findCondition, isConditionTrue } from "./conditions.ts";
import { isPodFinished, isPodReady, isSidecar, lastingContainers } from "./pods.ts";
import type { ContainerStateTerminated, ContainerStatus, Pod } from "./types.ts";

const howItEnded = ({ reason, signal, exitCode = 0 }: ContainerStateTerminated): string =>
  reason || (signal ? `Signal:${signal}` : `ExitCode:${exitCode}`);

export const isOfSidecar = ({ spec }: Pod, { name }: ContainerStatus): boolean =>
  spec.initContainers?.some((container) => container.name === name && isSidecar(container)) ?? false;

interface Progress {
  /** The STATUS of a pod that an init container holds up. */
  readonly initState?: string;
  /** The init containers reached so far. */
  readonly reached: readonly ContainerStatus[];
  /** Whether the ordinary containers have their turn. */
  readonly initialized: boolean;
}

export function progressOf(pod: Pod): Progress {
  const statuses = pod.status.initContainerStatuses ?? [];
  const index = statuses.findIndex(
    (status) => status.state?.terminated?.exitCode !== 0 && !(status.started && isOfSidecar(pod, status)),
  );
  if (index < 0) return { reached: statuses, initialized: true };
  const { terminated, waiting } = statuses[index]?.state ?? {};
  const stuck = terminated
    ? howItEnded(terminated)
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
    .map(({ state }) => state?.waiting?.reason || (state?.terminated && howItEnded(state.terminated)))
    .find(Boolean);
  if (reason !== "Completed") return reason;
  if (statuses.some(isServing) && isPodReady(pod)) return "Running";
  const failure = statuses.map(({ state }) => state?.terminated).find((ended) => ended?.exitCode);
  if (failure) return howItEnded(failure);
  return statuses.some(isServing) ? "NotReady" : reason;
}

export function statusText(pod: Pod): string {
  const { reason, phase = "", conditions } = pod.status;
  if (pod.metadata.deletionTimestamp && reason === "NodeLost") return "Unknown";
  if (pod.metadata.deletionTimestamp && !isPodFinished(pod)) return "Terminating";
  const { initState, initialized } = progressOf(pod);
  const isGated = findCondition(conditions, "PodScheduled")?.reason === "SchedulingGated";
  return (
    (initialized ? containersText(pod) : undefined) ??
    initState ??
    (isGated ? "SchedulingGated" : reason || phase)
  );
}

export function readyText(pod: Pod): string {
  const { reached, initialized } = progressOf(pod);
  const sidecars = reached.filter((status) => status.started && status.ready && isOfSidecar(pod, status));
  const others = initialized ? (pod.status.containerStatuses ?? []).filter(isServing) : [];
  return `${sidecars.length + others.length}/${lastingContainers(pod.spec).length}`;
}
