// The conditions that a node reports (`pkg/kubelet/nodestatus/setters.go`), and the events that mark their changes.
import { normal, type EventNote } from "#component/event-recorder";
import { isConditionTrue } from "#kube/conditions";
import type { NodeCondition } from "#kube/types";
import type { PressureCondition } from "../eviction/thresholds.ts";

export interface NodeHealth {
  readonly runtimeUp: boolean;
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

export function conditionsOf({ runtimeUp, pressures }: NodeHealth): NodeCondition[] {
  const trueTypes: readonly string[] = runtimeUp ? [...pressures, "Ready"] : pressures;
  return Object.entries(WORDINGS).map(([type, wordings]) => {
    const status = trueTypes.includes(type) ? "True" : "False";
    const [reason, message] = wordings[status] ?? [];
    return { type, status, reason, message };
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
