import { findCondition, withCondition } from "#kube/conditions";
import { sameJson } from "#kube/meta";
import type { Pod, PodStatus } from "#kube/types";
import type { Failure } from "./scheduler.ts";

/** The status that a pending pod should have, or undefined if it has that status already. */
export function waitingStatus(
  { status, metadata }: Pod,
  failure: Failure | undefined,
  nominatedNodeName: string | undefined,
  timestamp: string,
): PodStatus | undefined {
  const condition = failure && {
    ...findCondition(status.conditions, "PodScheduled"),
    type: "PodScheduled",
    status: "False",
    observedGeneration: metadata.generation,
    ...failure,
  };
  const conditions = condition ? withCondition(status.conditions, condition, timestamp) : status.conditions;
  const next = { ...status, conditions, nominatedNodeName };
  return sameJson(next, status) ? undefined : next;
}
