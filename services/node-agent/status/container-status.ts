import { formatTimestamp } from "#base/time";
import { isSidecar } from "#kube/pods";
import type { Container, ContainerState, ContainerStatus } from "#kube/types";
import { healthOf, initProgress, isInit, isOver, runsOf, type PodState } from "../pods/pod-state.ts";
import { resourcesInForce } from "../resources/resize.ts";
import { containerIdOf, type Run } from "../runtime/runs.ts";

const NEVER_STARTED: ContainerState = {
  terminated: {
    exitCode: 137,
    reason: "ContainerStatusUnknown",
    message: "The container could not be located when the pod was terminated",
  },
};

function stateOfRun(run: Run | undefined): ContainerState {
  if (!run) return {};
  const startedAt = formatTimestamp(run.startedAtMs);
  if (!run.exit) return { running: { startedAt } };
  const { code, reason, message, finishedAtMs } = run.exit;
  return {
    terminated: {
      exitCode: code,
      reason,
      message: message || undefined,
      startedAt,
      finishedAt: formatTimestamp(finishedAtMs),
      containerID: containerIdOf(run),
    },
  };
}

function statesOf(state: PodState, container: Container): Pick<ContainerStatus, "state" | "lastState"> {
  const [latest, previous] = runsOf(state, container);
  const waiting = state.notes.get(container.name)?.waiting;
  if (latest?.exit && waiting && !state.ended && !isOver(state, container)) {
    return { state: { waiting }, lastState: stateOfRun(latest) };
  }
  if (latest) return { state: stateOfRun(latest), lastState: stateOfRun(previous) };

  const initCount = state.pod.spec.initContainers?.length ?? 0;
  if (state.ended && initProgress(state) === initCount) return { state: NEVER_STARTED, lastState: {} };
  const reason = initCount > 0 ? "PodInitializing" : "ContainerCreating";
  return { state: { waiting: waiting ?? { reason } }, lastState: {} };
}

export function containerStatusOf(state: PodState, container: Container): ContainerStatus {
  const [latest] = runsOf(state, container);
  const containerID = latest && containerIdOf(latest);
  const health = latest && !latest.exit ? healthOf(state, container, latest) : undefined;
  const runsOnce = isInit(state, container) && !isSidecar(container);
  return {
    name: container.name,
    ...statesOf(state, container),
    ready: runsOnce ? latest?.exit?.code === 0 : (health?.ready ?? false),
    restartCount: latest?.attempt ?? 0,
    image: latest?.image ?? container.image ?? "",
    imageID: latest?.imageId ?? "",
    containerID,
    started: health?.started ?? false,
    allocatedResources: latest && container.resources?.requests,
    resources: latest && resourcesInForce(state.pod, container, latest),
    volumeMounts: container.volumeMounts?.map(({ name, mountPath, readOnly }) => ({
      name,
      mountPath,
      ...(readOnly && { readOnly, recursiveReadOnly: "Disabled" }),
    })),
  };
}
