import type { ResourcesInit } from "#proto/node";
import type { ProcessSet } from "../processes/process-set.ts";
import { demandMillis, initialBudget, isSpent, nextCpuCheckMs, refill, spend } from "./cpu-budget.ts";
import type { CpuBudget } from "./cpu-budget.ts";
import type { Allowance, CpuClaim, PodClaim } from "./cpu-shares.ts";
import { couldFill, updateTrend, isOverLimit, nextMemoryCheckMs, type MemoryTrend } from "./memory.ts";
import type { CpuWindow } from "./starvation.ts";

export const MAX_PROCESSES = 256;

export type LimitViolation = "memory" | "node-memory" | "processes";

/** The pod that a container shares limits with, and the container's rank for the OOM killer. */
export interface LimiterSpec {
  readonly podUid: string;
  readonly podResources?: ResourcesInit | null;
  readonly oomScoreAdj: number;
}

/** Tracks one container's usage, and suspends or kills it to keep it within its limits. */
export class ContainerLimiter {
  throttledMs = 0;
  cpuPeriods = 0;
  throttledPeriods = 0;
  starvedMs = 0;
  /** The monotonic time of the container's next check, if it needs one before the period ends. */
  dueAtMs = 0;
  /** The memory that its pod and its node have left. */
  sharedRoomBytes = Infinity;
  isKilled = false;
  readonly pod: PodClaim & { readonly memoryLimitBytes: number };
  readonly oomScoreAdj: number;
  private allowance: Allowance;
  private budget: CpuBudget;
  private memory: MemoryTrend;
  private exactBytes?: number;
  private sampledAtMs: number;
  private window = { cpuBeforeMs: 0, lateMs: 0, wasStopped: false };

  constructor(
    readonly processes: ProcessSet,
    public resources: ResourcesInit,
    { podUid, podResources, oomScoreAdj }: LimiterSpec,
    private readonly onViolation: (violation: LimitViolation) => void,
    { capacityMillis, nowMs }: { readonly capacityMillis: number; readonly nowMs: number },
  ) {
    const { cpuRequestMillis = 0, cpuLimitMillis = 0, memoryLimitBytes = 0 } = podResources ?? {};
    this.pod = {
      uid: podUid,
      requestMillis: cpuRequestMillis,
      limitMillis: cpuLimitMillis,
      memoryLimitBytes,
    };
    this.oomScoreAdj = oomScoreAdj;
    const millis = Math.min(resources.cpuLimitMillis || Infinity, capacityMillis);
    this.allowance = { millis, isLimit: millis === resources.cpuLimitMillis };
    this.budget = initialBudget(millis);
    this.memory = { bytes: 0, grewAtMs: nowMs };
    this.sampledAtMs = nowMs;
  }

  get memoryBytes(): number {
    return this.exactBytes ?? this.memory.bytes;
  }

  get largestProcessBytes(): number {
    return this.processes.largestMemoryBytes;
  }

  /**
   * Whether checks can wait this long: the container has no limit, is idle, and could not fill the node's memory
   * by then.
   */
  canSkipChecksFor(ms: number): boolean {
    if (couldFill(this.sharedRoomBytes, ms)) return false;
    const { cpuLimitMillis, memoryLimitBytes } = this.resources;
    return !cpuLimitMillis && !memoryLimitBytes && this.budget.watchedPeriods === 0;
  }

  sample(nowMs: number): void {
    const { processes } = this;
    const elapsedMs = nowMs - this.sampledAtMs;
    const cpuBeforeMs = processes.cpuMs;
    this.sampledAtMs = nowMs;
    if (processes.isSuspendedFor("throttled")) this.throttledMs += elapsedMs;
    processes.sample();
    this.exactBytes = undefined;
    this.budget = spend(this.budget, processes.cpuMs - cpuBeforeMs, elapsedMs);

    const limitBytes = this.resources.memoryLimitBytes ?? 0;
    this.memory = updateTrend(this.memory, processes.memoryBytes, nowMs);
    if (isOverLimit(this.memoryBytes, limitBytes)) this.measureExactly();
    if (isOverLimit(this.memoryBytes, limitBytes)) this.kill("memory");
    else if (processes.size > MAX_PROCESSES) this.kill("processes");
  }

  /**
   * Replaces the sampled memory with an exact figure, which is slow to read. A sample counts pages that are shared
   * since a fork once for each process.
   */
  measureExactly(): void {
    this.exactBytes ??= this.processes.exactMemoryBytes();
  }

  kill(violation: LimitViolation): void {
    this.isKilled = true;
    this.onViolation(violation);
  }

  claim(periods: number): CpuClaim & { readonly pod: PodClaim } {
    return {
      pod: this.pod,
      requestMillis: this.resources.cpuRequestMillis ?? 0,
      limitMillis: this.resources.cpuLimitMillis ?? 0,
      demandMillis: demandMillis(this.budget, periods),
    };
  }

  /** Begins a CPU period. `lateMs` is how long after its due time it begins. */
  startPeriod(allowance: Allowance, periods: number, lateMs: number): void {
    const wasThrottled = this.processes.isSuspendedFor("throttled");
    const wasSuspended = wasThrottled || this.processes.isSuspendedFor("contended");
    if (this.resources.cpuLimitMillis && (wasSuspended || this.budget.spentThisPeriodMs > 0))
      this.cpuPeriods += periods;
    if (wasThrottled) this.throttledPeriods += periods;
    if (wasSuspended) this.window.lateMs += lateMs;
    this.allowance = allowance;
    this.budget = refill(this.budget, allowance.millis, periods);
  }

  /** The CPU time that the container used and waited for since the last call. */
  endWindow(): CpuWindow {
    const { cpuBeforeMs, lateMs, wasStopped } = this.window;
    const { cpuMs } = this.processes;
    const usedMs = cpuMs - cpuBeforeMs;
    this.window = { cpuBeforeMs: cpuMs, lateMs: 0, wasStopped: false };
    // The kernel records a wait only when it ends, so a container that has not run has nothing new to read.
    const waitedMs = lateMs + (usedMs > 0 ? this.processes.takeRunQueueMs() : 0);
    return { ...this.claim(1), usedMs, waitedMs, wasStopped };
  }

  /** Suspends or resumes the container as its CPU budget requires, and sets the time of its next check. */
  enforce(nowMs: number): void {
    const reason = this.reasonToSuspend();
    if (reason) {
      this.processes.suspend(reason);
      this.window.wasStopped = true;
    }
    if (reason !== "throttled") this.processes.resume("throttled");
    if (reason !== "contended") this.processes.resume("contended");

    const bytes = this.memoryBytes;
    const ceilingBytes = Math.min(this.resources.memoryLimitBytes || Infinity, bytes + this.sharedRoomBytes);
    const memoryCheckMs = nextMemoryCheckMs({ ...this.memory, bytes }, ceilingBytes, nowMs);
    this.dueAtMs = reason ? Infinity : nowMs + Math.min(nextCpuCheckMs(this.budget), memoryCheckMs);
  }

  private reasonToSuspend(): "throttled" | "contended" | undefined {
    if (!isSpent(this.budget)) return undefined;
    return this.allowance.isLimit ? "throttled" : "contended";
  }
}
