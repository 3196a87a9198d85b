import type { ResourcesInit } from "#proto/node";
import type { MeasuringPurpose } from "../processes/memory-meter.ts";
import type { ProcessSet } from "../processes/process-set.ts";
import type { CgroupFiles } from "./cgroup-files.ts";
import { demandMillis, initialBudget, isSpent, nextCpuCheckMs, refill, spend } from "./cpu-budget.ts";
import type { CpuBudget } from "./cpu-budget.ts";
import type { Allowance, CpuClaim, PodClaim } from "./cpu-shares.ts";
import { couldFill, updateTrend, isOverLimit, nextMemoryCheckMs, type MemoryTrend } from "./memory.ts";
import type { CpuWindow } from "./starvation.ts";

/** How often a container is sampled while it has children that nobody waits for. */
const LOST_CHILD_CHECK_MS = 4;
/** The least time between checks, for each process. It keeps sampling to about a tenth of a core. */
const CHECK_PAUSE_MS = 0.1;

/** Why a container is killed. The last two are kubedrill's own caps, which protect the host. */
export type LimitViolation = "memory" | "node-memory" | "processes" | "host-disk";

/** The pod that a container shares limits with, and the container's rank for the OOM killer. */
export interface LimiterSpec {
  readonly podUid: string;
  readonly podResources?: ResourcesInit | null;
  readonly oomScoreAdj: number;
  /** The folders in memory that it can write to. */
  readonly memoryFolders: readonly string[];
  /** The files that tell it of its limits and usage. */
  readonly cgroupFiles?: CgroupFiles;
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
  /** The files in memory that are charged to it. */
  fileBytes = 0;
  isKilled = false;
  readonly pod: PodClaim;
  readonly oomScoreAdj: number;
  private readonly cgroupFiles?: CgroupFiles;
  private allowance: Allowance;
  private budget: CpuBudget;
  private memory: MemoryTrend;
  private exactBytes?: number;
  private writtenBytes = 0;
  private sampledAtMs: number;
  private window = { cpuBeforeMs: 0, lateMs: 0, wasStopped: false };

  constructor(
    readonly processes: ProcessSet,
    public resources: ResourcesInit,
    { podUid, podResources, oomScoreAdj, cgroupFiles }: LimiterSpec,
    private readonly onViolation: (violation: LimitViolation) => void,
    { capacityMillis, nowMs }: { readonly capacityMillis: number; readonly nowMs: number },
  ) {
    const { cpuRequestMillis = 0, cpuLimitMillis = 0 } = podResources ?? {};
    this.pod = { uid: podUid, requestMillis: cpuRequestMillis, limitMillis: cpuLimitMillis };
    this.cgroupFiles = cgroupFiles;
    this.oomScoreAdj = oomScoreAdj;
    const millis = Math.min(resources.cpuLimitMillis || Infinity, capacityMillis);
    this.allowance = { millis, isLimit: millis === resources.cpuLimitMillis };
    this.budget = initialBudget(millis);
    this.memory = { bytes: 0, grewAtMs: nowMs };
    this.sampledAtMs = nowMs;
  }

  /** Its working set: an upper bound, unless it has been measured exactly since the last sample. */
  get memoryBytes(): number {
    return (this.exactBytes ?? this.processes.memory.boundBytes) + this.fileBytes;
  }

  get roomBytes(): number {
    return (this.resources.memoryLimitBytes || Infinity) - this.memoryBytes;
  }

  /** It includes growth since the sample, or a container that had just filled its pod would seem the smaller one. */
  get largestProcessBytes(): number {
    return this.processes.largestMemoryBytes + this.processes.memory.unsampledBytes;
  }

  /**
   * Whether checks can wait this long: the container has no limit, is idle, and could not fill the node's memory
   * by then.
   */
  canSkipChecksFor(ms: number): boolean {
    if (couldFill(this.sharedRoomBytes, ms)) return false;
    const { cpuLimitMillis, memoryLimitBytes } = this.resources;
    return (
      !cpuLimitMillis &&
      !memoryLimitBytes &&
      this.budget.watchedPeriods === 0 &&
      !this.processes.losesChildren
    );
  }

  sample(nowMs: number): void {
    const { processes } = this;
    const elapsedMs = nowMs - this.sampledAtMs;
    const cpuBeforeMs = processes.cpuMs;
    this.sampledAtMs = nowMs;
    if (processes.isSuspendedFor("throttled")) this.throttledMs += elapsedMs;
    processes.sample(processes.isSuspended ? 0 : elapsedMs);
    this.exactBytes = undefined;
    this.budget = spend(this.budget, processes.cpuMs - cpuBeforeMs, elapsedMs);
  }

  /** Kills the container if the last sample of its processes and files is above its memory limit. */
  checkMemory(): void {
    const limitBytes = this.resources.memoryLimitBytes ?? 0;
    this.memory = updateTrend(this.memory, this.memoryBytes, this.sampledAtMs);
    if (isOverLimit(this.memoryBytes, limitBytes)) this.measureExactly("to-enforce");
    if (isOverLimit(this.memoryBytes, limitBytes)) this.kill("memory");
  }

  resize(resources: ResourcesInit): void {
    this.resources = resources;
    this.cgroupFiles?.setLimits(resources);
  }

  /** Brings the container's cgroup files up to date with the last sample. */
  showUsage(): void {
    if (!this.cgroupFiles) return;
    const { processes, fileBytes, cpuPeriods, throttledPeriods, throttledMs } = this;
    const memoryBytes = processes.memory.estimate(this.sampledAtMs) + fileBytes;
    this.cgroupFiles.setUsage({
      memoryBytes,
      fileBytes,
      cpuMs: processes.cpuMs,
      cpuPeriods,
      throttledPeriods,
      throttledMs,
    });
  }

  takeWrittenBytes(): number {
    const before = this.writtenBytes;
    this.writtenBytes = this.processes.writtenBytes().all + this.processes.mappedSharedBytes;
    return this.writtenBytes - before;
  }

  /**
   * Replaces the sampled memory with an exact figure, which is slow to read. A sample counts pages that are shared
   * since a fork once for each process.
   */
  measureExactly(purpose: MeasuringPurpose): void {
    this.exactBytes ??= this.processes.memory.measure(purpose, this.sampledAtMs);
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
    // A light server can answer a hundred requests within one step of its CPU time, and wait before each.
    const waitedMs = lateMs + this.processes.takeRunQueueMs(usedMs > 0 ? "all" : "first");
    const { pod, requestMillis, limitMillis } = this.claim(1);
    return { pod, requestMillis, limitMillis, usedMs, waitedMs, wasStopped };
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
    const memoryCheckMs = nextMemoryCheckMs({ bytes, grewAtMs: this.memory.grewAtMs }, ceilingBytes, nowMs);
    const childCheckMs = this.processes.losesChildren ? LOST_CHILD_CHECK_MS : Infinity;
    const checkMs = Math.min(nextCpuCheckMs(this.budget), memoryCheckMs, childCheckMs);
    this.dueAtMs = reason ? Infinity : nowMs + Math.max(checkMs, this.processes.size * CHECK_PAUSE_MS);
  }

  private reasonToSuspend(): "throttled" | "contended" | undefined {
    if (!isSpent(this.budget)) return undefined;
    return this.allowance.isLimit ? "throttled" : "contended";
  }
}
