import type { ProcessInfo } from "./process-table.ts";

type Readings = ReadonlyMap<number, Pick<ProcessInfo, "parent" | "cpuMs">>;

/**
 * The CPU time used between two readings of a container's processes. When a process exits, the kernel adds its
 * time to its parent's, where it must not be counted again. If the parent was read just before that, `awaitedMs`
 * carries the amount to the next call. It is carried no further, because some parents never wait for their
 * children.
 */
export function cpuUsed(
  before: Readings,
  after: Readings,
  awaitedMs: number,
): { usedMs: number; awaitedMs: number } {
  let grownMs = 0;
  for (const [pid, { cpuMs }] of after) grownMs += Math.max(0, cpuMs - (before.get(pid)?.cpuMs ?? 0));

  const hasLivingAncestor = (parent: number): boolean => {
    const ancestor = before.get(parent);
    return after.has(parent) || (ancestor !== undefined && hasLivingAncestor(ancestor.parent));
  };
  let movedMs = 0;
  for (const [pid, { parent, cpuMs }] of before)
    if (!after.has(pid) && hasLivingAncestor(parent)) movedMs += cpuMs;

  const usedMs = Math.max(0, grownMs - awaitedMs) - movedMs;
  return { usedMs: Math.max(0, usedMs), awaitedMs: Math.max(0, -usedMs) };
}
