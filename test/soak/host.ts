// Reads a cluster's processes, sockets and files from the kernel, without asking the cluster.
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { POD_ID_VARIABLE } from "./workloads.ts";

const EXITING_FLAG = 0x4;
const SIGKILL_BIT = 0x100;

/** Returns the fallback if a process or a file has gone or cannot be read. */
function orElse(read, fallback) {
  try {
    return read();
  } catch (error) {
    if (!["ENOENT", "ESRCH", "EACCES", "EPERM"].includes(error.code)) throw error;
    return fallback;
  }
}
const textOf = (path) => orElse(() => readFileSync(path, "latin1"), "");
const entriesOf = (path) => orElse(() => readdirSync(path), []);

function processOf(pid) {
  const [, program, rest] = /\((.*)\) (.*)/s.exec(textOf(`/proc/${pid}/stat`)) ?? [];
  const fields = rest?.split(" ");
  if (!fields || "ZX".includes(fields[0])) return undefined;
  // On a busy host a killed process lingers, but it runs no more of its program.
  const isExiting = Boolean(fields[6] & EXITING_FLAG || fields[28] & SIGKILL_BIT);
  return {
    pid,
    program,
    parent: Number(fields[1]),
    startTime: fields[19],
    stopped: fields[0] === "T",
    isExiting,
  };
}

const allProcesses = () =>
  entriesOf("/proc").flatMap((name) => (Number(name) && processOf(Number(name))) || []);
const podIdOf = ({ pid }) =>
  new RegExp(`(?:^|\0)${POD_ID_VARIABLE}=([^\0]*)`).exec(textOf(`/proc/${pid}/environ`))?.[1];

/** The processes that descend from a supervisor. A process stays in the tree after its parent has exited. */
export class ProcessTree {
  members;
  /** By process: the node of the runtime that it descends from. */
  #nodes = new Map();

  constructor(supervisorPid) {
    this.members = [processOf(supervisorPid)];
  }

  /** `runtimes` maps process ids to nodes. */
  refresh(runtimes) {
    const all = allProcesses();
    const idOf = ({ pid, startTime }) => `${pid}@${startTime}`;
    const known = new Set(this.members.map(idOf));
    const nodes = new Map();
    const members = new Set(all.filter((process) => known.has(idOf(process))));
    for (const { pid } of members) for (const child of all) if (child.parent === pid) members.add(child);
    const nodeOf = (process) =>
      process &&
      (runtimes.get(process.pid) ??
        this.#nodes.get(idOf(process)) ??
        nodeOf([...members].find(({ pid }) => pid === process.parent)));
    this.members = [...members].map((process) => ({ ...process, node: nodeOf(process) }));
    for (const member of this.members) nodes.set(idOf(member), member.node);
    this.#nodes = nodes;
  }

  /** The first process of each container. Reading takes time, so those that ended meanwhile are left out. */
  containers() {
    const byPid = new Map(
      this.members.map((process) => [process.pid, { ...process, podId: podIdOf(process) }]),
    );
    const isInside = ({ parent }) =>
      byPid.has(parent) && (byPid.get(parent).podId || isInside(byPid.get(parent)));
    return [...byPid.values()]
      .filter((process) => process.podId && !isInside(process))
      .filter(({ pid, startTime, parent }) => {
        const now = processOf(pid);
        return now?.startTime === startTime && now.parent === parent && !now.isExiting;
      })
      .map(({ pid, node, podId, stopped }) => {
        const [name, uid] = podId.split("/");
        return { name, uid, node, pid, stopped };
      });
  }

  sockets() {
    return this.members.flatMap(({ pid }) =>
      entriesOf(`/proc/${pid}/fd`).flatMap(
        (fd) => /^socket:\[(\d+)/.exec(orElse(() => readlinkSync(`/proc/${pid}/fd/${fd}`), ""))?.[1] ?? [],
      ),
    );
  }
}

export function hostState() {
  const column = (table, index) =>
    textOf(`/proc/net/${table}`)
      .split("\n")
      .map((row) => row.trim().split(/\s+/)[index]);
  return {
    processes: allProcesses(),
    sockets: [...["tcp", "tcp6", "udp", "udp6"].flatMap((table) => column(table, 9)), ...column("unix", 6)],
    mounts: textOf("/proc/self/mountinfo").split("\n"),
  };
}

export const memoryMibOf = (pid) =>
  Number(/^RssAnon:\s*(\d+)/m.exec(textOf(`/proc/${pid}/status`))?.[1] ?? 0) / 1024;
export const descriptorsOf = (pid) => entriesOf(`/proc/${pid}/fd`).length;

export function diskMibOf(path) {
  const stats = orElse(() => lstatSync(path));
  const inside = stats?.isDirectory() ? entriesOf(path).map((name) => diskMibOf(join(path, name))) : [];
  return inside.reduce((sum, mib) => sum + mib, (stats?.blocks ?? 0) / 2048);
}
