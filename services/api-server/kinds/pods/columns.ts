import type { Moment } from "#kit/time";
import { findCondition, isConditionTrue } from "#kube/conditions";
import { isPodFinished, isPodReady, isSidecar, lastingContainers } from "#kube/pods";
import type { ContainerStateTerminated, ContainerStatus, Pod } from "#kube/types";
import { NONE, since, table, text, wide } from "../printing.ts";

const howItEnded = ({ reason, signal, exitCode = 0 }: ContainerStateTerminated): string =>
  reason || (signal ? `Signal:${signal}` : `ExitCode:${exitCode}`);

const isOfSidecar = ({ spec }: Pod, { name }: ContainerStatus): boolean =>
  spec.initContainers?.some((container) => container.name === name && isSidecar(container)) ?? false;

interface Progress {
  /** The STATUS of a pod that an init container holds up. */
  readonly initState?: string;
  /** The init containers reached so far. */
  readonly reached: readonly ContainerStatus[];
  /** Whether the ordinary containers have their turn. */
  readonly initialized: boolean;
}

function progressOf(pod: Pod): Progress {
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

function statusText(pod: Pod): string {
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

function readyText(pod: Pod): string {
  const { reached, initialized } = progressOf(pod);
  const sidecars = reached.filter((status) => status.started && status.ready && isOfSidecar(pod, status));
  const others = initialized ? (pod.status.containerStatuses ?? []).filter(isServing) : [];
  return `${sidecars.length + others.length}/${lastingContainers(pod.spec).length}`;
}

function restartsText(pod: Pod, now: Moment): string {
  const { reached, initialized } = progressOf(pod);
  const counted = initialized
    ? [...reached.filter((status) => isOfSidecar(pod, status)), ...(pod.status.containerStatuses ?? [])]
    : reached;
  const restarts = counted.reduce((total, { restartCount = 0 }) => total + restartCount, 0);
  const last = counted
    .flatMap(({ lastState }) => lastState?.terminated?.finishedAt ?? [])
    .sort()
    .at(-1);
  return restarts > 0 && last ? `${restarts} (${since(last, now)} ago)` : String(restarts);
}

function gatesText({ spec: { readinessGates = [] }, status }: Pod): string {
  const open = readinessGates.filter(({ conditionType }) =>
    isConditionTrue(status.conditions, conditionType),
  );
  return readinessGates.length > 0 ? `${open.length}/${readinessGates.length}` : NONE;
}

export const podColumns = table<Pod>(
  text("Ready", readyText),
  text("Status", statusText),
  text("Restarts", restartsText),
  wide("IP", ({ status }) => status.podIP || NONE),
  wide("Node", ({ spec }) => spec.nodeName || NONE),
  wide("Nominated Node", ({ status }) => status.nominatedNodeName || NONE),
  wide("Readiness Gates", gatesText),
);
