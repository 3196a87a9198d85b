import { epochMsOf } from "#base/time";
import type { ContainerState, ContainerStatus, PodStatus } from "#kube/types";
import type { ContainerStatus as RuntimeContainer } from "#proto/node";
import type { EnforcedResources } from "./runtime-client.ts";

export interface InstanceExit {
  readonly code: number;
  readonly reason: string;
  readonly message: string;
  readonly finishedAtMs: number;
  /** Whether the log has been read in place of a termination message that the container did not write. */
  readonly logRead?: boolean;
}

/** An instance of a container, from its start to its exit. Each restart makes a new instance. */
export interface ContainerInstance {
  readonly id: string;
  /** The restart count. */
  readonly attempt: number;
  readonly image: string;
  readonly imageId: string;
  readonly startedAtMs: number;
  /** The requests and limits that the runtime enforces. */
  readonly resources?: EnforcedResources;
  readonly user?: ContainerStatus["user"];
  /** Whether the runtime has seen it listen on its ports, and wait. */
  readonly listening?: boolean;
  readonly exit?: InstanceExit;
  /** Whether the runtime no longer has the instance, because it ran before the node died. */
  readonly lost?: boolean;
}

const ID_SCHEME = "kubedrill://";

export const containerIdOf = (instance: ContainerInstance): string => `${ID_SCHEME}${instance.id}`;
export const instanceIdOf = (containerId: string): string => containerId.slice(ID_SCHEME.length);

/** As in containerd, the supplemental groups include the primary one. */
function userOf({ user }: RuntimeContainer): ContainerStatus["user"] {
  if (!user) return undefined;
  const [uid, gid] = [user.uid ?? 0, user.gid ?? 0];
  return { linux: { uid, gid, supplementalGroups: [...new Set([gid, ...(user.groups ?? [])])] } };
}

export function instanceFromRuntime(container: RuntimeContainer): ContainerInstance {
  const { id, attempt, image, imageId, startedAtMs, exit } = container;
  const instance = {
    id,
    attempt,
    image,
    imageId,
    startedAtMs,
    resources: container.resources ?? undefined,
    user: userOf(container),
    ...(container.listening && { listening: true }),
  };
  if (!exit) return instance;
  const { code = 0, reason = "", message = "", finishedAtMs = 0 } = exit;
  return { ...instance, exit: { code, reason, message, finishedAtMs } };
}

/** Recovers the instances that an earlier agent recorded in a container's status, newest first. */
export function instancesFromStatus(status: ContainerStatus): ContainerInstance[] {
  const { image, imageID: imageId, restartCount, user } = status;
  const states = [status.state, status.lastState].filter((state) => state?.running ?? state?.terminated);
  return states.flatMap(({ running, terminated }: ContainerState = {}, age) => {
    const containerId = terminated ? terminated.containerID : status.containerID;
    if (!containerId) return [];
    const exit = terminated && {
      code: terminated.exitCode,
      reason: terminated.reason ?? "",
      message: terminated.message ?? "",
      finishedAtMs: epochMsOf(terminated.finishedAt ?? 0),
    };
    const startedAtMs = epochMsOf((running ?? terminated)?.startedAt ?? 0);
    return [
      { id: instanceIdOf(containerId), attempt: restartCount - age, image, imageId, startedAtMs, user, exit },
    ];
  });
}

/** Marks an instance as lost, with the exit that containerd reports for a container whose machine went down. */
export const asLost = (instance: ContainerInstance, nowMs: number): ContainerInstance => ({
  ...instance,
  lost: true,
  exit: instance.exit ?? { code: 255, reason: "Unknown", message: "", finishedAtMs: nowMs },
});

export const allContainerStatuses = (status: PodStatus): ContainerStatus[] => [
  ...(status.initContainerStatuses ?? []),
  ...(status.containerStatuses ?? []),
  ...(status.ephemeralContainerStatuses ?? []),
];

export const findContainerStatus = (status: PodStatus, container: string): ContainerStatus | undefined =>
  allContainerStatuses(status).find(({ name }) => name === container);
