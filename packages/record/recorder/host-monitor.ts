// Measures how much a busy host delays the cluster, so that no verdict blames the manifests for that.
import type { Clock } from "#base/clock";
import { sum } from "#base/collections";
import { realMs } from "#base/time";
import type { HostSample } from "../record.ts";
import { hostReader, type ClusterPids, type HostReading, type ProcessTimes } from "./host-reading.ts";

const PERIOD_MS = 200;
/** A timer that is later than this did not merely wait in a run queue: the host stalled. */
const MIN_STALL_MS = 150;
/** This process's own work explains its waiting for up to this many times as long as it ran. */
const MAX_OWN_SLOWDOWN = 4;
/** Less than this comes from wake-ups that nothing waits for, such as heartbeats, and must not add up over a long wait. */
const MIN_DELAY_MS = 20;
/** The scheduler shares CPUs by group, so one competitor may take half of ours, whatever the number of tasks. */
const MIN_LOST_SHARE = 0.5;
/** Components wake together for their timers, and then wait for each other. One change keeps only a few of them busy. */
const MAX_PROCESSES_IN_TURN = 4;
/** The time that `HostUse` averages over. */
const RECENT_MS = 1000;

/** How the host has fared in about the last second. Work that can wait paces itself by this. */
export interface HostUse {
  /** The CPU that nothing used. */
  readonly idleCores: number;
  /** The share of the time that the components, or the load, lost to waiting for a CPU. */
  readonly waitShare: number;
}

type TimesByPid = ReadonlyMap<number, ProcessTimes>;

/**
 * The time that work lost as it passed through these processes. The waits of processes that take turns add up. Those of
 * processes that work side by side do not, so the sum is divided by the number that were at work at once.
 */
function lostMsOf(before: TimesByPid, after: TimesByPid, overMs: number): number {
  const increases = [...after].map(([pid, { ranMs, waitedMs }]) => ({
    ranMs: ranMs - (before.get(pid)?.ranMs ?? 0),
    waitedMs: waitedMs - (before.get(pid)?.waitedMs ?? 0),
  }));
  const waits = increases.map(({ waitedMs }) => waitedMs);
  const atOnce = sum(increases, ({ ranMs, waitedMs }) => ranMs + waitedMs) / overMs;
  // A process that is new to the list brings the times of its whole life.
  const longestMs = Math.max(
    0,
    ...[...after.keys()].map((pid, at) => (before.has(pid) ? (waits[at] ?? 0) : 0)),
  );
  const inTurnMs = sum(waits.toSorted((a, b) => b - a).slice(0, MAX_PROCESSES_IN_TURN));
  return Math.max(longestMs, Math.min(inTurnMs, sum(waits) / Math.max(1, atOnce)));
}

/** What a task that always wanted a CPU would have lost. None waits while a CPU is idle, and otherwise tasks share. */
function contentionMsOf(before: HostReading, after: HostReading): number {
  const fullMs = Math.max(0, after.atMs - before.atMs - (after.idleMs - before.idleMs));
  return fullMs * Math.max(MIN_LOST_SHARE, 1 - after.cpuCount / Math.max(before.runnable, after.runnable));
}

function stallMsOf(before: HostReading, after: HostReading): number {
  // A timer is also late while this process is itself at work, and that delays no other process.
  const ranMs = after.own.ranMs - before.own.ranMs;
  const workedMs = ranMs + Math.min(after.own.waitedMs - before.own.waitedMs, MAX_OWN_SLOWDOWN * ranMs);
  const lateMs = after.atMs - before.atMs - PERIOD_MS - workedMs;
  return lateMs >= MIN_STALL_MS ? lateMs : 0;
}

/** The delay that the host caused between two readings. Undefined if it is negligible. */
export function hostSampleOf(before: HostReading, after: HostReading): HostSample | undefined {
  const overMs = after.atMs - before.atMs;
  const stallMs = stallMsOf(before, after);
  const stoppedMs = Math.max(stallMs, after.throttledMs - before.throttledMs);
  const bounded = (ms: number): number => Math.round(Math.min(overMs, Math.max(stoppedMs, ms)));
  const contentionMs = bounded(contentionMsOf(before, after));
  // The kernel does not count a running task as waiting while a hypervisor has taken its CPU.
  const stolenMs = (after.stolenMs - before.stolenMs) / after.cpuCount;
  const delayOf = (key: "components" | "requestPath"): number =>
    before.components.size > 0 && after.components.size > 0
      ? bounded(lostMsOf(before[key], after[key], overMs) + stolenMs)
      : contentionMs;
  const delayMs = delayOf("components");
  const requestDelayMs = delayOf("requestPath");
  if (Math.max(delayMs, requestDelayMs, contentionMs) < MIN_DELAY_MS) return undefined;
  return {
    fromMs: before.atMs,
    toMs: after.atMs,
    delayMs: delayMs < MIN_DELAY_MS ? 0 : delayMs,
    stallMs: Math.round(stallMs),
    requestDelayMs,
    contentionMs,
  };
}

/** Adds to `samples` until the signal aborts. */
export class HostMonitor {
  use: HostUse;
  private readonly read = hostReader();
  private last: HostReading;

  constructor(
    private readonly samples: HostSample[],
    private readonly pids: () => ClusterPids,
    private readonly clock: Clock,
    signal: AbortSignal,
  ) {
    this.last = this.read(clock.now().epochMs, pids());
    this.use = { idleCores: this.last.cpuCount, waitShare: 0 };
    const timer = clock.every(realMs(PERIOD_MS), () => this.sample());
    signal.addEventListener("abort", () => timer.cancel());
  }

  /** Takes a sample at once. */
  sample(): void {
    const { last, use } = this;
    const nowMs = this.clock.now().epochMs;
    const overMs = nowMs - last.atMs;
    if (overMs < PERIOD_MS / 4) return;
    this.last = this.read(nowMs, this.pids());
    const found = hostSampleOf(last, this.last);
    if (found) this.samples.push(found);

    const weight = Math.min(1, (2 * overMs) / (RECENT_MS + overMs));
    const averaged = (old: number, ms: number): number => old + weight * (ms / overMs - old);
    this.use = {
      idleCores: averaged(use.idleCores, this.last.idleMs - last.idleMs),
      waitShare: averaged(use.waitShare, Math.max(found?.delayMs ?? 0, found?.requestDelayMs ?? 0)),
    };
  }
}
