// The messages of FailedScheduling events.
// Upstream: `FitError` in pkg/scheduler/framework/types.go.
import { addTo } from "#base/collections";

export const unavailable = (nodeCount: number, why: string): string =>
  `0/${nodeCount} nodes are available: ${why}.`;

/** Lists each reason with its count. As in Kubernetes, the list is sorted as text, so "10 …" comes before "2 …". */
export function countReasons(reasons: readonly string[]): string {
  const counts = new Map<string, number>();
  for (const reason of reasons) addTo(counts, reason, 1);
  return [...counts]
    .map(([reason, count]) => `${count} ${reason}`)
    .sort()
    .join(", ");
}

/**
 * Appends why preemption failed. The first clause comes from Kubernetes' DynamicResources plugin, which runs
 * before preemption.
 */
export const withPreemptionFailure = (message: string, failure: string): string =>
  `${message} no new claims to deallocate, preemption: ${failure}`;

/**
 * The message for a pod that can run on no node at all. Kubernetes 1.34 ends it with "not found", from that same
 * plugin, and tries no preemption.
 */
export const podRefusalMessage = (nodeCount: number, reasons: readonly string[]): string =>
  `${unavailable(nodeCount, reasons.join(", "))} not found`;
