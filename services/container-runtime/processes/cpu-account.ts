import type { ProcessInfo } from "./process-table.ts";

type Reading = Pick<ProcessInfo, "parent" | "cpuMs" | "childFaults" | "runnable" | "stopped">;
type Readings = ReadonlyMap<number, Reading>;

/** The longest interval of which an unseen part is estimated. After a longer one, a guess would be mostly noise. */
const MAX_ESTIMATED_MS = 20;

export interface CpuUse {
  readonly usedMs: number;
  /** The time of ended children that their parent has yet to show. Pass it to the next call. */
  readonly awaitedMs: number;
  /** Whether a child has ended that its parent did not wait for. The kernel keeps no account of its time. */
  readonly hasLostChild: boolean;
}

/**
 * Estimates the time that a child used after its last reading, which is half an interval on average. One that was
 * younger than that also stands for those that lived between two readings.
 */
function unseenMs({ cpuMs, runnable, stopped }: Reading, runningMs: number): number {
  const intervalMs = Math.min(runningMs, MAX_ESTIMATED_MS);
  return runnable || stopped ? Math.max(intervalMs / 2, intervalMs - cpuMs) : 0;
}

/**
 * The CPU time used between two readings of a container's processes, for `runningMs` of which it was not suspended.
 * When a parent waits for a child, the kernel adds the child's time to the parent's, where it must not be counted
 * again. If the parent was read just before that, `awaitedMs` carries the amount to the next call, and no further.
 */
export function cpuUsed(before: Readings, after: Readings, awaitedMs: number, runningMs: number): CpuUse {
  let grownMs = 0;
  for (const [pid, { cpuMs }] of after) grownMs += Math.max(0, cpuMs - (before.get(pid)?.cpuMs ?? 0));

  let movedMs = 0;
  let lostMs = 0;
  let hasLostChild = false;
  for (const [pid, child] of before) {
    const heir = after.has(pid) ? undefined : livingAncestor(child, before, after);
    if (heir === undefined) continue;
    const faults = after.get(heir)?.childFaults;
    if (faults === undefined || faults !== before.get(heir)?.childFaults) movedMs += child.cpuMs;
    else {
      hasLostChild = true;
      lostMs += unseenMs(child, runningMs);
    }
  }

  const usedMs = Math.max(0, grownMs - awaitedMs) - movedMs;
  return { usedMs: Math.max(0, usedMs) + lostMs, awaitedMs: Math.max(0, -usedMs), hasLostChild };
}

/** The nearest ancestor of an ended process that is still among the readings. */
export function livingAncestor({ parent }: Reading, before: Readings, after: Readings): number | undefined {
  let pid: number | undefined = parent;
  // The count ends a cycle, which reused PIDs could make.
  for (let left = before.size; pid !== undefined && left >= 0; left--) {
    if (after.has(pid)) return pid;
    pid = before.get(pid)?.parent;
  }
  return undefined;
}
