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
/** Timers fire up to a millisecond early, and a look that is nearly due may as well share the wake-up. */
const SLACK_MS = 1.5;
/** Starvation is judged over this long, since waiting that a container makes up for costs it nothing. */
const WINDOW_MS = 1000;

/** Holds a node's containers to their limits and to its capacity, on one timer. */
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

  /** Of every container that has run here. */
  get cpuMs(): number {
    return this.endedCpuMs + sum(this.containers, ({ processes }) => processes.cpuMs);
  }

  /** Of every container that has run here. Undefined where the host does not tell. */
  get starvedMs(): number | undefined {
    return this.index.table.runQueueMs && this.allStarvedMs;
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
    if (this.containers.size === 0) this.periodStartMs = this.windowStartMs = nowMs;
    this.containers.add(limiter);
    limiter.enforce(nowMs);
    this.scheduleTick();
    return limiter;
  }

  remove(limiter: ContainerLimiter): void {
    if (this.containers.delete(limiter)) this.endedCpuMs += limiter.processes.cpuMs;
    if (this.containers.size === 0) this.timer?.cancel();
  }

  /** Brings every container's figures up to now. */
  sampleAll(): void {
    if (this.containers.size > 0) this.tick(true);
  }

  private tick(everyone: boolean): void {
    const nowMs = this.clock.monotonicMs();
    const periods = Math.floor((nowMs + SLACK_MS - this.periodStartMs) / PERIOD_MS);
    const due = [...this.containers].filter(
      ({ dueAtMs }) => everyone || periods > 0 || dueAtMs <= nowMs + SLACK_MS,
    );
    this.index.discover();
    for (const limiter of due) limiter.sample(nowMs);
    if (everyone) for (const limiter of due) limiter.measureExactly();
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
    this.timer = this.clock.after(realMs(delayMs), () => this.tick(false));
  }
}
