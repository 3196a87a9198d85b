import type { Clock, Timer } from "#base/clock";
import { groupBy, sum } from "#base/collections";
import { realMs } from "#base/time";
import type { ResourcesInit } from "#proto/node";
import { hostCapsOf, podMemoryBytes, type HostCaps, type NodeSize } from "#protocol/settings/node-resources";
import type { ProcessIndex, ProcessSet } from "../processes/process-set.ts";
import { PERIOD_MS } from "./cpu-budget.ts";
import { shareNode } from "./cpu-shares.ts";
import { ContainerLimiter, type LimitViolation, type LimiterSpec } from "./container-limiter.ts";
import { freeBytesAt, HostDiskGuard, isInMemory } from "./host-disk.ts";
import { MemoryFolders } from "./memory-folders.ts";
import { enforceSharedLimit } from "./shared-limit.ts";
import { starvedMs } from "./starvation.ts";

const IDLE_CHECK_PERIODS = 5;
/**
 * How early a check may run. Timers fire up to a millisecond early, and a check that is nearly due can share a
 * wake-up.
 */
const SLACK_MS = 1.5;
/** The window over which starvation is measured. Waiting that a container makes up for within it costs nothing. */
const WINDOW_MS = 1000;

/** The memory that a pod's containers share. */
interface PodMemory {
  /** 0 if the pod has no limit. */
  limitBytes: number;
  readonly folders: MemoryFolders;
}

/** Enforces the CPU and memory limits of a node's containers, and the node's capacity, by sampling on one timer. */
export class LimitEnforcer {
  readonly caps: HostCaps;
  private readonly containers = new Set<ContainerLimiter>();
  private readonly pods = new Map<string, PodMemory>();
  private readonly capacityMillis: number;
  private readonly memoryBytes: number;
  private readonly hostDisk: HostDiskGuard;
  private periodStartMs = 0;
  private endedCpuMs = 0;
  private windowStartMs = 0;
  private allStarvedMs = 0;
  private timer?: Timer;

  /** `disk` is the node's folder. */
  constructor(
    private readonly clock: Clock,
    private readonly index: ProcessIndex,
    node: NodeSize,
    disk: string,
  ) {
    this.caps = hostCapsOf(node);
    this.capacityMillis = node.cpuMillis;
    this.memoryBytes = podMemoryBytes(node);
    this.hostDisk = new HostDiskGuard(
      () => freeBytesAt(disk),
      this.caps.diskReserveBytes,
      isInMemory(disk) ? "all" : "toDisk",
    );
  }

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
    const pod = this.pods.get(spec.podUid) ?? { limitBytes: 0, folders: new MemoryFolders() };
    pod.limitBytes = resources.podMemoryLimitBytes ?? 0;
    pod.folders.addWriter(limiter, spec.memoryFolders);
    this.pods.set(spec.podUid, pod);
    this.containers.add(limiter);
    limiter.enforce(nowMs);
    this.scheduleTick();
    return limiter;
  }

  resize(limiter: ContainerLimiter, resources: ResourcesInit): void {
    limiter.resize(resources);
    const pod = this.pods.get(limiter.pod.uid);
    if (pod) pod.limitBytes = resources.podMemoryLimitBytes ?? 0;
  }

  /**
   * Stops tracking a container that has exited, and leaves its files in memory to its pod. Returns whether they had
   * filled its limit. The kernel would then have killed it, where here it may have failed a write or finished first.
   */
  remove(limiter: ContainerLimiter): { readonly ranOutOfMemory: boolean } {
    const pod = this.pods.get(limiter.pod.uid);
    pod?.folders.sample();
    const roomBytes = (pod?.limitBytes || Infinity) - (pod?.folders.leftBytes ?? 0);
    const limitBytes = Math.min(limiter.resources.memoryLimitBytes || Infinity, roomBytes);
    pod?.folders.removeWriter(limiter);
    const wasTracked = this.containers.delete(limiter);
    if (wasTracked) this.endedCpuMs += limiter.processes.cpuMs;
    if (this.containers.size === 0) this.timer?.cancel();
    return { ranOutOfMemory: limiter.fileBytes > 0 && limiter.fileBytes >= limitBytes };
  }

  /** Forgets a pod whose memory folders are gone. */
  removePod(podUid: string): void {
    this.pods.delete(podUid);
  }

  /** The files in memory that ended containers have left behind, for each pod that has any. */
  leftFiles(): { readonly podUid: string; readonly bytes: number }[] {
    return [...this.pods].flatMap(([podUid, { folders }]) => {
      const bytes = folders.leftBytes;
      return bytes > 0 ? { podUid, bytes } : [];
    });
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
    const endsWindow = periods > 0 && nowMs - this.windowStartMs >= WINDOW_MS - SLACK_MS;
    // A short write can leave no sign in a sample, so the folders of quiet pods are measured once in each window.
    const writers = due.filter(({ processes }) => sampleAll || endsWindow || processes.wasActive);
    for (const uid of new Set(writers.map(({ pod }) => pod.uid))) this.pods.get(uid)?.folders.sample();
    for (const limiter of due) {
      if (sampleAll) limiter.measureExactly("to-report");
      limiter.checkMemory();
      if (limiter.processes.size > this.caps.maxProcesses) limiter.kill("processes");
    }
    this.enforceSharedMemoryLimits();
    if (periods > 0) {
      const lateMs = Math.max(0, nowMs - this.periodStartMs - PERIOD_MS);
      this.periodStartMs += periods * PERIOD_MS;
      const claims = due.map((limiter) => limiter.claim(periods));
      shareNode(this.capacityMillis, claims).forEach((share, at) =>
        due[at]?.startPeriod(share, periods, lateMs),
      );
      for (const limiter of this.hostDisk.offenders(due, nowMs)) limiter.kill("host-disk");
    }
    for (const limiter of due) limiter.enforce(nowMs);
    if (periods > 0) for (const limiter of due) limiter.showUsage();
    if (endsWindow) this.endWindow(due, nowMs);
    this.scheduleTick();
  }

  private enforceSharedMemoryLimits(): void {
    const all = [...this.containers];
    for (const limiter of all) limiter.sharedRoomBytes = Infinity;
    const limited = all.filter(({ pod }) => this.pods.get(pod.uid)?.limitBytes);
    for (const [uid, members] of groupBy(limited, ({ pod }) => pod.uid)) {
      const pod = this.pods.get(uid);
      if (pod?.limitBytes)
        enforceSharedLimit(
          members,
          { limitBytes: pod.limitBytes, leftBytes: pod.folders.leftBytes },
          "memory",
        );
    }
    const leftBytes = sum(this.pods.values(), ({ folders }) => folders.leftBytes);
    enforceSharedLimit(all, { limitBytes: this.memoryBytes, leftBytes }, "node-memory");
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
