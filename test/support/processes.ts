import { readdirSync, readFileSync } from "node:fs";
import { birthOf } from "#cluster/supervisor-contact";

const readOr = (path, fallback) => {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return fallback;
  }
};

function parentOf(pid) {
  return Number(/^PPid:\s*(\d+)/m.exec(readOr(`/proc/${pid}/status`, ""))?.[1]);
}

/** A process and all that descend from it, as `{ pid, birth, command }`. */
export function processTree(rootPid) {
  const pids = readdirSync("/proc").map(Number).filter(Boolean);
  const parents = new Map(pids.map((pid) => [pid, parentOf(pid)]));
  const descends = (pid) => pid === rootPid || (parents.has(pid) && descends(parents.get(pid)));
  return pids
    .filter(descends)
    .map((pid) => ({
      pid,
      birth: birthOf(pid),
      command: readOr(`/proc/${pid}/cmdline`, "").replaceAll("\0", " "),
    }))
    .filter(({ birth }) => birth);
}

export const survivorsOf = (processes) => processes.filter(({ pid, birth }) => birthOf(pid) === birth);
