import { execFileSync } from "node:child_process";
import { processStartTimeOf } from "#host/process-identity";

/** A process and all that descend from it, as `{ pid, args, birth }`. */
export function processTree(rootPid) {
  const all = processes();
  const parents = new Map(all.map(({ pid, parent }) => [pid, parent]));
  const descends = (pid) => pid === rootPid || (parents.has(pid) && descends(parents.get(pid)));
  return all
    .filter(({ pid }) => descends(pid))
    .map(({ pid, args }) => ({ pid, args, birth: processStartTimeOf(pid) }))
    .filter(({ birth }) => birth);
}

export const survivorsOf = (tree) => tree.filter(({ pid, birth }) => processStartTimeOf(pid) === birth);

/** The machine's living processes, as `ps` sees them. */
export function processes() {
  const text = execFileSync("ps", ["-Aww", "-o", "pid=,ppid=,state=,args="], { encoding: "utf8" });
  return [...text.matchAll(/^ *(\d+) +(\d+) +(\w)\S* +(.*)$/gm)]
    .map(([, pid, parent, state, args]) => ({ pid: Number(pid), parent: Number(parent), state, args }))
    .filter(({ state }) => state !== "Z");
}

/** A number of seconds to sleep for, by which a test can find its own processes. */
export const uniqueSeconds = () => String(1e8 + Math.floor(Math.random() * 1e8));
export const processesWith = (text) => processes().filter(({ args }) => args.includes(text));
