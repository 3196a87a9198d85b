// Reads the kernel's counters of CPU time: the host's, and those of the processes that run a cluster.
import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import { sum } from "#base/collections";

/** The time that a process's main thread has run, and has waited for a CPU, since it started. */
export interface ProcessTimes {
  readonly ranMs: number;
  readonly waitedMs: number;
}

/** The ids of a cluster's processes, apart from its pods. One process may be in both lists. */
export interface ClusterPids {
  /** Those that act on changes to objects. Empty if they are not known, as for an external cluster. */
  readonly components: readonly number[];
  /** Those that send or carry requests. */
  readonly requestPath: readonly number[];
}

export interface HostReading {
  readonly atMs: number;
  /** The number of CPUs that this process may run on. */
  readonly cpuCount: number;
  /** The idle time of those CPUs together, since the host started. */
  readonly idleMs: number;
  /** The time that a hypervisor has taken from those CPUs together. */
  readonly stolenMs: number;
  /** The number of tasks that are running or waiting for a CPU. Infinity if the system does not report it. */
  readonly runnable: number;
  /** The total time for which a CPU quota has throttled this process's cgroup. */
  readonly throttledMs: number;
  /** The times of this process. `ranMs` is that of all its threads. */
  readonly own: ProcessTimes;
  /** By process id. Empty if the system does not report waits. */
  readonly components: ReadonlyMap<number, ProcessTimes>;
  readonly requestPath: ReadonlyMap<number, ProcessTimes>;
}

/** The kernel's unit in /proc/stat. */
const TICK_MS = 10;

/** The first capture group of the pattern in a file of the Linux kernel. Undefined on other systems. */
function kernelValue(file: string, pattern: RegExp): string | undefined {
  try {
    return pattern.exec(readFileSync(file, "latin1"))?.[1];
  } catch {
    return undefined;
  }
}

function allowedCpus(): (cpu: number) => boolean {
  const ranges = kernelValue("/proc/self/status", /^Cpus_allowed_list:\s*(\S+)/m)
    ?.split(",")
    .map((range) => range.split("-").map(Number));
  return (cpu) => ranges?.some(([first = 0, last = first]) => first <= cpu && cpu <= last) ?? true;
}

/** The times of each CPU. On Linux, idle time includes the time that an idle CPU waited for a disk. */
function cpuTimes(): { cpu: number; idleMs: number; stolenMs: number }[] {
  const lines = kernelValue("/proc/stat", /^((?:cpu.*\n)+)/);
  if (lines === undefined) return cpus().map(({ times }, cpu) => ({ cpu, idleMs: times.idle, stolenMs: 0 }));
  return [...lines.matchAll(/^cpu(\d+)(?: \d+){3} (\d+) (\d+)(?: \d+){2} (\d+)/gm)].map(
    ([, cpu, idle, diskWait, stolen]) => ({
      cpu: Number(cpu),
      idleMs: TICK_MS * (Number(idle) + Number(diskWait)),
      stolenMs: TICK_MS * Number(stolen),
    }),
  );
}

/** Undefined if the process has ended, or if the kernel keeps no such counters and shows zeros or no file. */
function timesOf(pid: number): ProcessTimes | undefined {
  const [ranNs, waitedNs] = kernelValue(`/proc/${pid}/schedstat`, /^([1-9]\d* \d+)/)?.split(" ") ?? [];
  return ranNs === undefined ? undefined : { ranMs: Number(ranNs) / 1e6, waitedMs: Number(waitedNs) / 1e6 };
}

const timesByPid = (pids: readonly number[]): Map<number, ProcessTimes> =>
  new Map(
    pids.flatMap((pid) => {
      const times = timesOf(pid);
      return times ? [[pid, times] as const] : [];
    }),
  );

/** Gives the function that takes a reading. */
export function hostReader(): (atMs: number, pids: ClusterPids) => HostReading {
  const isAllowed = allowedCpus();
  const cgroup = kernelValue("/proc/self/cgroup", /^0::(.*)/m) ?? "";
  return (atMs, pids) => {
    const allowed = cpuTimes().filter(({ cpu }) => isAllowed(cpu));
    return {
      atMs,
      cpuCount: allowed.length,
      idleMs: sum(allowed, ({ idleMs }) => idleMs),
      stolenMs: sum(allowed, ({ stolenMs }) => stolenMs),
      runnable: Number(kernelValue("/proc/loadavg", / (\d+)\//) ?? Infinity),
      throttledMs:
        Number(kernelValue(`/sys/fs/cgroup${cgroup}/cpu.stat`, /^throttled_usec (\d+)/m) ?? 0) / 1000,
      own: {
        ranMs: sum(Object.values(process.cpuUsage())) / 1000,
        waitedMs: timesOf(process.pid)?.waitedMs ?? 0,
      },
      components: timesByPid(pids.components),
      requestPath: timesByPid(pids.requestPath),
    };
  };
}
