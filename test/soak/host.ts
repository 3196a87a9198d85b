// What the kernel says of a cluster, with no help from the cluster.
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { POD_MARK } from "./workloads.ts";

const [EXITING_FLAG, SIGKILL_BIT] = [0x4, 0x100];

/** Processes and files go while they are read. */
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
  const doomed = Boolean(fields[6] & EXITING_FLAG || fields[28] & SIGKILL_BIT);
  return { pid, program, parent: Number(fields[1]), birth: fields[19], stopped: fields[0] === "T", doomed };
}

const allProcesses = () =>
  entriesOf("/proc").flatMap((name) => (Number(name) && processOf(Number(name))) || []);
const markOf = ({ pid }) =>
  new RegExp(`(?:^|\0)${POD_MARK}=([^\0]*)`).exec(textOf(`/proc/${pid}/environ`))?.[1];

/** The processes that descend from a supervisor. One that loses its parent is still known. */
export class Family {
  members;
  /** By process: the node of the runtime that it descends from. */
  #nodes = new Map();

  constructor(supervisorPid) {
    this.members = [processOf(supervisorPid)];
  }

  /** `runtimes` maps process ids to nodes. */
  refresh(runtimes) {
    const all = allProcesses();
    const idOf = ({ pid, birth }) => `${pid}@${birth}`;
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

  /** The first process of each container. Reading takes time, so only those alive after it are given. */
  containers() {
    const byPid = new Map(
      this.members.map((process) => [process.pid, { ...process, mark: markOf(process) }]),
    );
    const isInside = ({ parent }) =>
      byPid.has(parent) && (byPid.get(parent).mark || isInside(byPid.get(parent)));
    return [...byPid.values()]
      .filter((process) => process.mark && !isInside(process))
      .filter(({ pid, birth, parent }) => {
        const now = processOf(pid);
        return now?.birth === birth && now.parent === parent && !now.doomed;
      })
      .map(({ pid, node, mark, stopped }) => {
        const [name, uid] = mark.split("/");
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
