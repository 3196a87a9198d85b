// The conditions that a node reports of itself, and the events that mark their changes.
import { normal, type EventNote } from "#component/event-recorder";
import { isConditionTrue } from "#kube/conditions";
import type { NodeCondition } from "#kube/types";
import type { PressureCondition } from "../eviction/thresholds.ts";

export interface NodeHealth {
  readonly runtimeUp: boolean;
  readonly pressures: readonly PressureCondition[];
}

type Wording = readonly [reason: string, message: string];

/** When false, and when true. */
const WORDINGS: Readonly<Record<PressureCondition | "PIDPressure" | "Ready", readonly [Wording, Wording?]>> =
  {
    MemoryPressure: [
      ["KubeletHasSufficientMemory", "kubelet has sufficient memory available"],
      ["KubeletHasInsufficientMemory", "kubelet has insufficient memory available"],
    ],
    DiskPressure: [
      ["KubeletHasNoDiskPressure", "kubelet has no disk pressure"],
      ["KubeletHasDiskPressure", "kubelet has disk pressure"],
    ],
    PIDPressure: [["KubeletHasSufficientPID", "kubelet has sufficient PID available"]],
    Ready: [
      ["KubeletNotReady", "container runtime is down"],
      ["KubeletReady", "kubelet is posting ready status"],
    ],
  };

export function conditionsOf({ runtimeUp, pressures }: NodeHealth): NodeCondition[] {
  const holding: readonly string[] = runtimeUp ? [...pressures, "Ready"] : pressures;
  return Object.entries(WORDINGS).map(([type, wordings]) => {
    const holds = holding.includes(type);
    const [reason, message] = wordings[Number(holds)] ?? [];
    return { type, status: holds ? "True" : "False", reason, message };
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
