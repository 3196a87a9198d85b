import { addTo } from "#base/collections";

export const unavailable = (nodeCount: number, why: string): string =>
  `0/${nodeCount} nodes are available: ${why}.`;

/** Sorted as text, count and all, as Kubernetes does: "10 …" comes before "2 …". */
export function countReasons(reasons: readonly string[]): string {
  const counts = new Map<string, number>();
  for (const reason of reasons) addTo(counts, reason, 1);
  return [...counts]
    .map(([reason, count]) => `${count} ${reason}`)
    .sort()
    .join(", ");
}

/** The first clause is that of Kubernetes' device plugin, which has its turn before preemption. */
export const withPreemptionFailure = (message: string, failure: string): string =>
  `${message} no new claims to deallocate, preemption: ${failure}`;

/** Kubernetes 1.34 ends with "not found" here, from that same plugin, and tries no preemption. */
export const vetoed = (nodeCount: number, reasons: readonly string[]): string =>
  `${unavailable(nodeCount, reasons.join(", "))} not found`;
