import { closeSync, existsSync, openSync, readdirSync, readFileSync, readSync } from "node:fs";
import type { ProcessIds, ProcessInfo, ProcessTable } from "./process-table.ts";

/** The length of a clock tick. USER_HZ is 100 on every architecture that Node runs on. */
const TICK_MS = 10;
const SIGSTOP_BIT = 1 << 18;
/**
 * How many listings in a row may be skipped because the last PID is unchanged. Some sandboxed kernels fake that
 * number.
 */
const MAX_SKIPPED_LISTINGS = 20;

type Stat = Omit<ProcessInfo, "memoryBytes"> & { readonly residentPages: number };

export function parseStat(text: string): Stat {
  // The command's name comes before the last bracket, and may itself hold spaces and brackets.
  const fields = text.slice(text.lastIndexOf(")") + 2).split(" ", 22);
  const at = (index: number): number => Number(fields[index]);
  return {
    pid: parseInt(text),
    parent: at(1),
    group: at(2),
    stopped: fields[0] === "T",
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

function runQueueMs(pid: number): [string, number][] {
  const folder = `/proc/${pid}/task`;
  try {
    const nanosOf = (thread: string): number => Number(textOf(`${folder}/${thread}/schedstat`).split(" ")[1]);
    return readdirSync(folder).map((thread) => [thread, nanosOf(thread) / 1e6 || 0]);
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
  private readonly buffer = Buffer.alloc(1024);
  private readonly loadavg = openSync("/proc/loadavg", "r");
  private readonly open = new Map<number, { fd: number; residentPages: number; memoryBytes: number }>();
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
        entry = { fd: openSync(`/proc/${pid}/stat`, "r"), residentPages: 0, memoryBytes: 0 };
        this.open.set(pid, entry);
      }
      const stat = parseStat(this.reread(entry.fd));
      if (stat.residentPages !== entry.residentPages) {
        entry.residentPages = stat.residentPages;
        entry.memoryBytes = bytesOf("RssAnon", textOf(`/proc/${pid}/status`)) ?? 0;
      }
      return { ...stat, memoryBytes: entry.memoryBytes };
    } catch {
      return undefined;
    }
  }

  forget(pid: number): void {
    const entry = this.open.get(pid);
    if (entry) closeSync(entry.fd);
    this.open.delete(pid);
  }

  wasStoppedAgain(pid: number): boolean {
    const pending = /^State:\s*T[^]*^ShdPnd:\s*\w*(\w{8})$/m.exec(textOf(`/proc/${pid}/status`))?.[1];
    return (parseInt(pending ?? "0", 16) & SIGSTOP_BIT) !== 0;
  }

  proportionalMemoryBytes(pid: number): number | undefined {
    return bytesOf("Pss_Anon", textOf(`/proc/${pid}/smaps_rollup`));
  }

  private reread(fd: number): string {
    return this.buffer.toString("latin1", 0, readSync(fd, this.buffer, 0, this.buffer.length, 0));
  }
}
