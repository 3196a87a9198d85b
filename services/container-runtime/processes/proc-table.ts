import { closeSync, existsSync, openSync, readdirSync, readFileSync, readlinkSync, readSync } from "node:fs";
import type {
  ProcessIds,
  ProcessInfo,
  ProcessTable,
  ProportionalMemory,
  SharedSegment,
} from "./process-table.ts";

/** The length of a clock tick. USER_HZ is 100 on every architecture that Node runs on. */
const TICK_MS = 10;
const SIGSTOP_BIT = 1 << 18;
/**
 * How many listings in a row may be skipped because the last PID is unchanged. Some sandboxed kernels fake that
 * number.
 */
const MAX_SKIPPED_LISTINGS = 20;

/** The processes beyond this many are opened anew for each read, so that no container can use up our descriptors. */
const MAX_KEPT_OPEN = 1000;
/** The names that /proc gives anonymous shared memory, System V segments and memfds. */
const SEGMENT =
  /^\S+ \S+ \S+ (\S+ \d+) +(\/dev\/zero \(deleted\)|\[anon_shmem:|\/SYSV|\/memfd:).*\n(?:.*\n)*?Pss: +(\d+)/gm;

type Stat = Omit<ProcessInfo, keyof ProportionalMemory> & { readonly residentPages: number };

export function parseStat(text: string): Stat {
  // The command's name comes before the last bracket, and may itself hold spaces and brackets.
  const fields = text.slice(text.lastIndexOf(")") + 2).split(" ", 22);
  const at = (index: number): number => Number(fields[index]);
  return {
    pid: parseInt(text),
    parent: at(1),
    group: at(2),
    stopped: fields[0] === "T",
    runnable: fields[0] === "R",
    faults: at(7),
    childFaults: at(8),
    cpuMs: (at(11) + at(12) + at(13) + at(14)) * TICK_MS,
    residentPages: at(21),
  };
}

function textOf(file: string): string {
  try {
    return readFileSync(file, "latin1");
  } catch {
    return "";
  }
}

function bytesOf(field: string, text: string): number | undefined {
  const kibibytes = new RegExp(`^${field}:\\s*(\\d+)`, "m").exec(text)?.[1];
  return kibibytes === undefined ? undefined : Number(kibibytes) * 1024;
}

export const parseSegments = (smaps: string): SharedSegment[] =>
  [...smaps.matchAll(SEGMENT)].map(([, id = "", name, kibibytes]) => ({
    id,
    bytes: Number(kibibytes) * 1024,
    isFixed: name !== "/memfd:",
  }));

function residentMemory(pid: number): ProportionalMemory {
  const status = textOf(`/proc/${pid}/status`);
  return { memoryBytes: bytesOf("RssAnon", status) ?? 0, sharedBytes: bytesOf("RssShmem", status) ?? 0 };
}

function proportionalMemory(pid: number): ProportionalMemory | undefined {
  const text = textOf(`/proc/${pid}/smaps_rollup`);
  const memoryBytes = bytesOf("Pss_Anon", text);
  if (memoryBytes !== undefined) return { memoryBytes, sharedBytes: bytesOf("Pss_Shmem", text) ?? 0 };
  // Some kernels lack these figures, and none shows them for a process that has made itself undumpable.
  const status = textOf(`/proc/${pid}/status`);
  return status ? { memoryBytes: bytesOf("RssAnon", status) ?? 0, sharedBytes: 0 } : undefined;
}

function mountNamespaceOf(pid: number): string | undefined {
  try {
    return readlinkSync(`/proc/${pid}/ns/mnt`);
  } catch {
    return undefined;
  }
}

function writtenBytes(pid: number): { all: number; toDisk: number } {
  const [, all = 0, toDisk = 0] =
    /^wchar: (\d+)[^]*^write_bytes: (\d+)/m.exec(textOf(`/proc/${pid}/io`)) ?? [];
  return { all: Number(all), toDisk: Number(toDisk) };
}

function runQueueMs(pid: number, threads: "first" | "all"): [string, number][] {
  const folder = `/proc/${pid}/task`;
  try {
    const nanosOf = (thread: string): number => Number(textOf(`${folder}/${thread}/schedstat`).split(" ")[1]);
    return (threads === "all" ? readdirSync(folder) : [String(pid)]).map((thread) => [
      thread,
      nanosOf(thread) / 1e6 || 0,
    ]);
  } catch {
    return [];
  }
}

/**
 * Reads processes from /proc. Descriptors are kept open, which costs a quarter as much as opening the files each
 * time.
 */
export class ProcTable implements ProcessTable {
  readonly runQueueMs = existsSync("/proc/self/schedstat") ? runQueueMs : undefined;
  readonly proportionalMemory = proportionalMemory;
  readonly mountNamespaceOf = mountNamespaceOf;
  readonly writtenBytes = writtenBytes;
  readonly sharedSegments = (pid: number): SharedSegment[] => parseSegments(textOf(`/proc/${pid}/smaps`));
  readonly fineCpuMs = (pid: number): number => parseInt(textOf(`/proc/${pid}/schedstat`)) / 1e6 || 0;
  private readonly buffer = Buffer.alloc(1024);
  private readonly loadavg = openSync("/proc/loadavg", "r");
  private readonly open = new Map<number, { fd?: number; text?: string; info?: Stat & ProportionalMemory }>();
  private listed = new Set(readdirSync("/proc"));
  private lastPid = "";
  private skipped = 0;

  newProcesses(): readonly ProcessIds[] {
    const lastPid = this.reread(this.loadavg).split(" ")[4] ?? "";
    this.skipped++;
    if (lastPid === this.lastPid && this.skipped < MAX_SKIPPED_LISTINGS) return [];
    this.lastPid = lastPid;
    this.skipped = 0;
    const before = this.listed;
    this.listed = new Set(readdirSync("/proc"));
    return [...this.listed]
      .filter((name) => !before.has(name) && /^\d/.test(name))
      .map((name) => textOf(`/proc/${name}/stat`))
      .filter(Boolean)
      .map(parseStat);
  }

  read(pid: number): ProcessInfo | undefined {
    try {
      let entry = this.open.get(pid);
      if (!entry) {
        entry = { fd: this.open.size < MAX_KEPT_OPEN ? openSync(`/proc/${pid}/stat`, "r") : undefined };
        this.open.set(pid, entry);
      }
      const text =
        entry.fd === undefined ? readFileSync(`/proc/${pid}/stat`, "latin1") : this.reread(entry.fd);
      if (text === entry.text) return entry.info;
      const stat = parseStat(text);
      const { memoryBytes, sharedBytes } =
        stat.residentPages === entry.info?.residentPages ? entry.info : residentMemory(pid);
      entry.text = text;
      entry.info = Object.assign(stat, { memoryBytes, sharedBytes });
      return entry.info;
    } catch {
      return undefined;
    }
  }

  forget(pid: number): void {
    const entry = this.open.get(pid);
    if (entry?.fd !== undefined) closeSync(entry.fd);
    this.open.delete(pid);
  }

  wasStoppedAgain(pid: number): boolean {
    const pending = /^State:\s*T[^]*^ShdPnd:\s*\w*(\w{8})$/m.exec(textOf(`/proc/${pid}/status`))?.[1];
    return (parseInt(pending ?? "0", 16) & SIGSTOP_BIT) !== 0;
  }

  private reread(fd: number): string {
    return this.buffer.toString("latin1", 0, readSync(fd, this.buffer, 0, this.buffer.length, 0));
  }
}
