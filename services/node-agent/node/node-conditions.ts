// The conditions that a node reports (`pkg/kubelet/nodestatus/setters.go`), and the events that mark their changes.
import { normal, type EventNote } from "#component/event-recorder";
import { isConditionTrue } from "#kube/conditions";
import type { NodeCondition } from "#kube/types";
import { NODE_SHUTDOWN } from "#kube/well-known";
import type { PressureCondition } from "../eviction/thresholds.ts";

export interface NodeHealth {
  readonly runtimeUp: boolean;
  readonly isShuttingDown?: boolean;
  readonly pressures: readonly PressureCondition[];
}

type Wording = readonly [reason: string, message: string];

interface ConditionWordings {
  readonly False: Wording;
  readonly True?: Wording;
}

/** The reason and message of each condition, by its status. */
const WORDINGS: Readonly<Record<PressureCondition | "PIDPressure" | "Ready", ConditionWordings>> = {
  MemoryPressure: {
    False: ["KubeletHasSufficientMemory", "kubelet has sufficient memory available"],
    True: ["KubeletHasInsufficientMemory", "kubelet has insufficient memory available"],
  },
  DiskPressure: {
    False: ["KubeletHasNoDiskPressure", "kubelet has no disk pressure"],
    True: ["KubeletHasDiskPressure", "kubelet has disk pressure"],
  },
  PIDPressure: { False: ["KubeletHasSufficientPID", "kubelet has sufficient PID available"] },
  Ready: {
    False: ["KubeletNotReady", "container runtime is down"],
    True: ["KubeletReady", "kubelet is posting ready status"],
  },
};

export function conditionsOf({ runtimeUp, isShuttingDown, pressures }: NodeHealth): NodeCondition[] {
  const trueTypes: readonly string[] = runtimeUp && !isShuttingDown ? [...pressures, "Ready"] : pressures;
  return Object.entries(WORDINGS).map(([type, wordings]) => {
    const status = trueTypes.includes(type) ? "True" : "False";
    const [reason, message] = wordings[status] ?? [];
    if (type !== "Ready" || !isShuttingDown) return { type, status, reason, message };
    const { notReady } = NODE_SHUTDOWN;
    return { type, status, reason, message: runtimeUp ? notReady : `[${message}, ${notReady}]` };
  });
}

export const transitionEvents = (
  name: string,
  before: readonly NodeCondition[] | undefined,
  health: NodeHealth,
): EventNote[] =>
  conditionsOf(health)
    .filter(({ type, status }) => isConditionTrue(before, type) !== (status === "True"))
    .map(({ reason = "" }) => reason.replace("Kubelet", "Node"))
    .map((reason) => normal(reason, `Node ${name} status is now: ${reason}`));
