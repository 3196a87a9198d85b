// Measures how much a busy host delays the cluster, so that no verdict blames the manifests for that.
import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import type { Clock } from "#base/clock";
import { sum } from "#base/collections";
import { realMs } from "#base/time";
import type { HostSample } from "../record.ts";

const PERIOD_MS = 200;
/** A timer that is later than this did not merely wait in a run queue: the host stalled. */
const MIN_STALL_MS = 150;
/** The kernel counts idle time in ticks of 10 ms for each CPU. */
const MIN_DELAY_MS = 20;
/** The scheduler shares CPUs by group, so one competitor may take half of ours, whatever the number of tasks. */
const MIN_LOST_SHARE = 0.5;

export interface HostReading {
  readonly atMs: number;
  /** The number of CPUs that this process may run on. */
  readonly cpuCount: number;
  /** The idle time of those CPUs together, since the host started. */
  readonly idleMs: number;
  /** The number of tasks that are running or waiting for a CPU. Infinity if the system does not report it. */
  readonly runnable: number;
  /** The total time for which a CPU quota has throttled this process's cgroup. */
  readonly throttledMs: number;
  readonly ownCpuMs: number;
}

/**
 * Estimates the delay that the host caused between two readings. No task waits for a CPU while one is idle, and for
 * the rest of the time tasks share the CPUs. Undefined if the delay is negligible.
 */
export function hostSampleOf(before: HostReading, after: HostReading): HostSample | undefined {
  const overMs = after.atMs - before.atMs;
  // A timer is also late while this process is itself busy, and that delays no other process.
  const lateMs = overMs - PERIOD_MS - (after.ownCpuMs - before.ownCpuMs);
  const stallMs = lateMs >= MIN_STALL_MS ? lateMs : 0;
  const fullMs = Math.max(0, overMs - (after.idleMs - before.idleMs));
  const lostShare = Math.max(MIN_LOST_SHARE, 1 - after.cpuCount / Math.max(before.runnable, after.runnable));
  const delayMs = Math.min(
    overMs,
    Math.max(stallMs, fullMs * lostShare, after.throttledMs - before.throttledMs),
  );
  return delayMs < MIN_DELAY_MS
    ? undefined
    : { fromMs: before.atMs, toMs: after.atMs, delayMs: Math.round(delayMs), stallMs: Math.round(stallMs) };
}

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

/** The idle time of each CPU. On Linux this includes the time that an idle CPU waited for a disk. */
function idleTimesMs(): [cpu: number, idleMs: number][] {
  const lines = kernelValue("/proc/stat", /^((?:cpu.*\n)+)/);
  if (lines === undefined) return cpus().map(({ times }, cpu) => [cpu, times.idle]);
  return [...lines.matchAll(/^cpu(\d+)(?: \d+){3} (\d+) (\d+)/gm)].map(([, cpu, idle, diskWait]) => [
    Number(cpu),
    10 * (Number(idle) + Number(diskWait)),
  ]);
}

/** Adds to `samples` until the signal aborts. Returns a function that takes a sample at once. */
export function monitorHost(samples: HostSample[], clock: Clock, signal: AbortSignal): () => void {
  const isAllowed = allowedCpus();
  const cgroup = kernelValue("/proc/self/cgroup", /^0::(.*)/m) ?? "";
  const read = (): HostReading => {
    const idle = idleTimesMs().filter(([cpu]) => isAllowed(cpu));
    return {
      atMs: clock.now().epochMs,
      ownCpuMs: sum(Object.values(process.cpuUsage())) / 1000,
      cpuCount: idle.length,
      idleMs: sum(idle, ([, idleMs]) => idleMs),
      runnable: Number(kernelValue("/proc/loadavg", / (\d+)\//) ?? Infinity),
      throttledMs:
        Number(kernelValue(`/sys/fs/cgroup${cgroup}/cpu.stat`, /^throttled_usec (\d+)/m) ?? 0) / 1000,
    };
  };
  let last = read();
  const sample = (): void => {
    if (clock.now().epochMs - last.atMs < PERIOD_MS / 4) return;
    const reading = read();
    const found = hostSampleOf(last, reading);
    if (found) samples.push(found);
    last = reading;
  };
  const timer = clock.every(realMs(PERIOD_MS), sample);
  signal.addEventListener("abort", () => timer.cancel());
  return sample;
}
