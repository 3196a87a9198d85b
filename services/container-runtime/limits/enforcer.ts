import type { Clock, Timer } from "#base/clock";
import { sum } from "#base/collections";
import { realMs } from "#base/time";
import type { ResourcesInit } from "#proto/node";
import type { ProcessIndex, ProcessSet } from "../processes/process-set.ts";
import { PERIOD_MS } from "./cpu-budget.ts";
import { byPod, shareNode } from "./cpu-shares.ts";
import { ContainerLimiter, type LimitViolation, type LimiterSpec } from "./container-limiter.ts";
import { enforceSharedLimit } from "./shared-memory.ts";
import { starvedMs } from "./starvation.ts";

const IDLE_CHECK_PERIODS = 5;
/**
 * How early a check may run. Timers fire up to a millisecond early, and a check that is nearly due can share a
 * wake-up.
 */
const SLACK_MS = 1.5;
/** The window over which starvation is measured. Waiting that a container makes up for within it costs nothing. */
const WINDOW_MS = 1000;

/** Enforces the CPU and memory limits of a node's containers, and the node's capacity, by sampling on one timer. */
export class LimitEnforcer {
  private readonly containers = new Set<ContainerLimiter>();
  private periodStartMs = 0;
  private endedCpuMs = 0;
  private windowStartMs = 0;
  private allStarvedMs = 0;
  private timer?: Timer;

  constructor(
    private readonly clock: Clock,
    private readonly index: ProcessIndex,
    private readonly capacityMillis: number,
    private readonly memoryBytes: number,
  ) {}

  /** The CPU time used by all the containers that have run on this node. */
  get cpuMs(): number {
    return this.endedCpuMs + sum(this.containers, ({ processes }) => processes.cpuMs);
  }

  /**
   * The CPU time that the host failed to give to all the containers that have run here. Undefined if the host does
   * not report it.
   */
  get starvedMs(): number | undefined {
    return this.index.table.runQueueMs ? this.allStarvedMs : undefined;
  }

  add(
    processes: ProcessSet,
    resources: ResourcesInit,
    spec: LimiterSpec,
    onViolation: (violation: LimitViolation) => void,
  ): ContainerLimiter {
    const nowMs = this.clock.monotonicMs();
    const limiter = new ContainerLimiter(processes, resources, spec, onViolation, {
      capacityMillis: this.capacityMillis,
      nowMs,
    });
    if (this.containers.size === 0) {
      this.periodStartMs = nowMs;
      this.windowStartMs = nowMs;
    }
    this.containers.add(limiter);
    limiter.enforce(nowMs);
    this.scheduleTick();
    return limiter;
  }

  remove(limiter: ContainerLimiter): void {
    const wasTracked = this.containers.delete(limiter);
    if (wasTracked) this.endedCpuMs += limiter.processes.cpuMs;
    if (this.containers.size === 0) this.timer?.cancel();
  }

  /** Samples every container now. */
  sampleAll(): void {
    if (this.containers.size > 0) this.tick({ sampleAll: true });
  }

  private tick({ sampleAll }: { readonly sampleAll: boolean }): void {
    const nowMs = this.clock.monotonicMs();
    const periods = Math.floor((nowMs + SLACK_MS - this.periodStartMs) / PERIOD_MS);
    const due = [...this.containers].filter(
      ({ dueAtMs }) => sampleAll || periods > 0 || dueAtMs <= nowMs + SLACK_MS,
    );
    this.index.discover();
    for (const limiter of due) limiter.sample(nowMs);
    if (sampleAll) for (const limiter of due) limiter.measureExactly();
    this.enforceSharedMemoryLimits();
    if (periods > 0) {
      const lateMs = Math.max(0, nowMs - this.periodStartMs - PERIOD_MS);
      this.periodStartMs += periods * PERIOD_MS;
      const claims = due.map((limiter) => limiter.claim(periods));
      shareNode(this.capacityMillis, claims).forEach((share, at) =>
        due[at]?.startPeriod(share, periods, lateMs),
      );
    }
    for (const limiter of due) limiter.enforce(nowMs);
    if (periods > 0 && nowMs - this.windowStartMs >= WINDOW_MS - SLACK_MS) this.endWindow(due, nowMs);
    this.scheduleTick();
  }

  private enforceSharedMemoryLimits(): void {
    const all = [...this.containers];
    for (const limiter of all) limiter.sharedRoomBytes = Infinity;
    for (const [, members] of byPod(all.filter(({ pod }) => pod.memoryLimitBytes > 0))) {
      enforceSharedLimit(members, members[0]?.pod.memoryLimitBytes ?? Infinity, "memory");
    }
    enforceSharedLimit(all, this.memoryBytes, "node-memory");
  }

  private endWindow(all: readonly ContainerLimiter[], nowMs: number): void {
    const windows = all.map((limiter) => limiter.endWindow());
    const starved = starvedMs(this.capacityMillis, nowMs - this.windowStartMs, windows);
    this.windowStartMs = nowMs;
    for (const [at, limiter] of all.entries()) {
      limiter.starvedMs += starved[at] ?? 0;
      this.allStarvedMs += starved[at] ?? 0;
    }
  }

  private scheduleTick(): void {
    const all = [...this.containers];
    const periods = all.every((limiter) => limiter.canSkipChecksFor(IDLE_CHECK_PERIODS * PERIOD_MS))
      ? IDLE_CHECK_PERIODS
      : 1;
    const atMs = Math.min(this.periodStartMs + periods * PERIOD_MS, ...all.map(({ dueAtMs }) => dueAtMs));
    const delayMs = Math.max(1, Math.round(atMs - this.clock.monotonicMs()));
    this.timer?.cancel();
    this.timer = this.clock.after(realMs(delayMs), () => this.tick({ sampleAll: false }));
  }
}
