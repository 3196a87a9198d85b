import type { ResourcesInit } from "#proto/node";
import type { ProcessSet } from "../processes/process-set.ts";
import { demandMillis, initialBudget, isSpent, nextCpuCheckMs, refill, spend } from "./cpu-budget.ts";
import type { CpuBudget } from "./cpu-budget.ts";
import type { CpuClaim } from "./cpu-shares.ts";
import { followMemory, isOverLimit, nextMemoryCheckMs, type MemoryTrend } from "./memory.ts";
import type { CpuStretch } from "./starvation.ts";

export const MAX_PROCESSES = 256;

export type Breach = "memory" | "processes";

/** One container under its limits. */
export class Limited {
  throttledMs = 0;
  cpuPeriods = 0;
  throttledPeriods = 0;
  starvedMs = 0;
  /** When it needs a look before the end of the period. */
  dueAtMs = 0;
  private allowedMillis: number;
  private budget: CpuBudget;
  private memory: MemoryTrend;
  private sampledAtMs: number;
  private stretch = { cpuBeforeMs: 0, lateMs: 0, wasStopped: false };

  constructor(
    readonly processes: ProcessSet,
    public resources: ResourcesInit,
    private readonly onBreach: (breach: Breach) => void,
    { capacityMillis, nowMs }: { readonly capacityMillis: number; readonly nowMs: number },
  ) {
    this.allowedMillis = Math.min(resources.cpuLimitMillis || Infinity, capacityMillis);
    this.budget = initialBudget(this.allowedMillis);
    this.memory = { bytes: 0, grewAtMs: nowMs };
    this.sampledAtMs = nowMs;
  }

  get memoryBytes(): number {
    return this.memory.bytes;
  }

  /** It has no limit to break, and is doing nothing that could fill the node. */
  get isAtRest(): boolean {
    const { cpuLimitMillis, memoryLimitBytes } = this.resources;
    return !cpuLimitMillis && !memoryLimitBytes && this.budget.watchedPeriods === 0;
  }

  sample(nowMs: number): void {
    const { processes } = this;
    const elapsedMs = nowMs - this.sampledAtMs;
    const cpuBeforeMs = processes.cpuMs;
    this.sampledAtMs = nowMs;
    if (processes.isHeldFor("throttled")) this.throttledMs += elapsedMs;
    processes.sample();
    this.budget = spend(this.budget, processes.cpuMs - cpuBeforeMs, elapsedMs);

    const limitBytes = this.resources.memoryLimitBytes ?? 0;
    const looksOver = isOverLimit(processes.memoryBytes, limitBytes);
    const bytes = looksOver ? processes.exactMemoryBytes() : processes.memoryBytes;
    this.memory = followMemory(this.memory, bytes, nowMs);
    if (isOverLimit(bytes, limitBytes)) this.onBreach("memory");
    else if (processes.size > MAX_PROCESSES) this.onBreach("processes");
  }

  claim(periods: number): CpuClaim {
    return {
      requestMillis: this.resources.cpuRequestMillis ?? 0,
      limitMillis: this.resources.cpuLimitMillis ?? 0,
      demandMillis: demandMillis(this.budget, periods),
    };
  }

  /** Begins a period, `lateMs` after it should have. */
  allow(millis: number, periods: number, lateMs: number): void {
    const wasThrottled = this.processes.isHeldFor("throttled");
    const wasHeld = wasThrottled || this.processes.isHeldFor("contended");
    if (this.resources.cpuLimitMillis && (wasHeld || this.budget.spentThisPeriodMs > 0))
      this.cpuPeriods += periods;
    if (wasThrottled) this.throttledPeriods += periods;
    if (wasHeld) this.stretch.lateMs += lateMs;
    this.allowedMillis = millis;
    this.budget = refill(this.budget, millis, periods);
  }

  /** What it used and waited for since the last call. */
  endStretch(): CpuStretch {
    const { cpuBeforeMs, lateMs, wasStopped } = this.stretch;
    const { cpuMs } = this.processes;
    const usedMs = cpuMs - cpuBeforeMs;
    this.stretch = { cpuBeforeMs: cpuMs, lateMs: 0, wasStopped: false };
    // The kernel books a wait when it ends, so one that has not run has nothing new to read.
    const waitedMs = lateMs + (usedMs > 0 ? this.processes.takeRunQueueMs() : 0);
    return { ...this.claim(1), usedMs, waitedMs, wasStopped };
  }

  /** Stops or continues it as its budget says, and plans the next look. */
  enforce(nowMs: number): void {
    const byOwnLimit = this.allowedMillis === this.resources.cpuLimitMillis;
    const reason = isSpent(this.budget) ? (byOwnLimit ? "throttled" : "contended") : undefined;
    if (reason) this.processes.hold(reason);
    if (reason) this.stretch.wasStopped = true;
    if (reason !== "throttled") this.processes.release("throttled");
    if (reason !== "contended") this.processes.release("contended");

    const memoryCheckMs = nextMemoryCheckMs(this.memory, this.resources.memoryLimitBytes ?? 0, nowMs);
    this.dueAtMs = reason ? Infinity : nowMs + Math.min(nextCpuCheckMs(this.budget), memoryCheckMs);
  }
}
