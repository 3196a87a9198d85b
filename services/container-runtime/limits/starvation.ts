// The CPU time that containers were due on their node, and that a busy host did not give them.
import { shareNode, type PodClaim } from "./cpu-shares.ts";

/** One container over one window of time. */
export interface CpuWindow {
  readonly pod: PodClaim;
  readonly requestMillis: number;
  readonly limitMillis: number;
  readonly usedMs: number;
  /** Ready to run but not running: in the host's run queues, or stopped for longer than its budget asked. */
  readonly waitedMs: number;
  /** Its limit or its share of the node stopped it. */
  readonly wasStopped: boolean;
}

/** Use is known to within this, so a smaller shortfall against a limit or share shows nothing. */
const RESOLUTION_MS = 20;

/** Waiting counts only up to what the container's limit and its share of the node would have let it use. */
export function starvedMs(capacityMillis: number, elapsedMs: number, all: readonly CpuWindow[]): number[] {
  const claims = all.map(({ usedMs, waitedMs, wasStopped, ...claim }) => ({
    ...claim,
    demandMillis: wasStopped ? Infinity : (1000 * (usedMs + waitedMs)) / elapsedMs,
  }));
  const shares = shareNode(capacityMillis, claims);
  return all.map(({ usedMs, waitedMs, wasStopped }, at) => {
    const dueMs = ((shares[at]?.millis ?? 0) * elapsedMs) / 1000 - (wasStopped ? RESOLUTION_MS : 0);
    return Math.max(0, Math.min(waitedMs, dueMs - usedMs));
  });
}
