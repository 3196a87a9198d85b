// Measures starvation: CPU time that containers were entitled to on their node, and that a busy host did not give
// them.
import { shareNode, type PodClaim } from "./cpu-shares.ts";

/** A container's CPU use during one window of time. */
export interface CpuWindow {
  readonly pod: PodClaim;
  readonly requestMillis: number;
  readonly limitMillis: number;
  readonly usedMs: number;
  /** Time spent runnable but not running: in the host's run queues, or suspended for longer than the budget required. */
  readonly waitedMs: number;
  /** Whether the container was suspended by its limit or by its share of the node. */
  readonly wasStopped: boolean;
}

/** The error in a usage reading. A smaller shortfall against a limit or share is not counted. */
const RESOLUTION_MS = 20;

/**
 * The starvation of each container. Waiting counts only up to what its limit and its share of the node would have
 * let it use.
 */
export function starvedMs(capacityMillis: number, elapsedMs: number, all: readonly CpuWindow[]): number[] {
  const claims = all.map(({ pod, requestMillis, limitMillis, usedMs, waitedMs, wasStopped }) => ({
    pod,
    requestMillis,
    limitMillis,
    demandMillis: wasStopped ? Infinity : (1000 * (usedMs + waitedMs)) / elapsedMs,
  }));
  const shares = shareNode(capacityMillis, claims);
  return all.map(({ usedMs, waitedMs, wasStopped }, at) => {
    const dueMs = ((shares[at]?.millis ?? 0) * elapsedMs) / 1000 - (wasStopped ? RESOLUTION_MS : 0);
    return Math.max(0, Math.min(waitedMs, dueMs - usedMs));
  });
}
