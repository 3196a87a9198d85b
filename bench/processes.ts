// What a cluster's processes cost, from /proc.
import { readdirSync, readFileSync } from "node:fs";

const TICKS_PER_SECOND = 100;

/** Empty for a process that has just ended. */
function read(path: string): string {
  try {
    return readFileSync(path, "latin1");
  } catch {
    return "";
  }
}

/** The fields of its `stat` from the third on. */
function statOf(pid: number): number[] {
  const stat = read(`/proc/${pid}/stat`);
  return stat
    .slice(stat.lastIndexOf(")") + 2)
    .split(" ")
    .map(Number);
}

export function treeOf(root: number): number[] {
  const children = new Map<number | undefined, number[]>();
  for (const pid of readdirSync("/proc").map(Number).filter(Boolean)) {
    const parent = statOf(pid)[1];
    children.set(parent, [...(children.get(parent) ?? []), pid]);
  }
  const tree = [root];
  for (const pid of tree) tree.push(...(children.get(pid) ?? []));
  return tree;
}

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

/** With that of the children that they have reaped. */
export const cpuSecondsOf = (pids: readonly number[]): number =>
  sum(pids.flatMap((pid) => statOf(pid).slice(11, 15))) / TICKS_PER_SECOND;

export const pssMibOf = (pids: readonly number[]): number =>
  sum(pids.map((pid) => Number(/^Pss: +(\d+)/m.exec(read(`/proc/${pid}/smaps_rollup`))?.[1] ?? 0))) / 1024;
