import { cpuUsed } from "./cpu-account.ts";
import { signal, type ProcessIds, type ProcessInfo, type ProcessTable } from "./process-table.ts";

/** Why a container is suspended: it has used up its CPU limit or its share of a full node, or a fault was injected. */
export type SuspendReason = "throttled" | "contended" | "hung" | "paused";

const MAX_UNOWNED = 4096;

/** Tracks which container each process belongs to: that of its process group, or else that of its parent. */
export class ProcessIndex {
  readonly byPid = new Map<number, ProcessSet>();
  readonly byGroup = new Map<number, ProcessSet>();
  /** The most recent processes that were found to belong to no container. */
  private unowned: readonly ProcessIds[] = [];

  constructor(readonly table: ProcessTable) {}

  discover(): void {
    const unassigned = this.assignAll(this.table.newProcesses());
    if (unassigned.length > 0) this.unowned = [...this.unowned, ...unassigned].slice(-MAX_UNOWNED);
  }

  /**
   * Tries again to assign the unowned processes. A program runs, and may fork, for a moment before its container
   * is registered.
   */
  assignUnowned(): void {
    this.unowned = this.assignAll(this.unowned, ({ pid, parent, group }) => {
      // The PID may have been reused by an unrelated process.
      const now = this.table.read(pid);
      this.table.forget(pid);
      return now !== undefined && (now.group === group || now.parent === parent);
    });
  }

  /** Assigns processes to their containers, and returns those that have none. */
  private assignAll(
    all: readonly ProcessIds[],
    isCurrent?: (ids: ProcessIds) => boolean,
  ): readonly ProcessIds[] {
    let unassigned = all;
    // Ids wrap around, so a child can be listed before its parent.
    for (let before = Infinity; unassigned.length > 0 && unassigned.length < before;) {
      before = unassigned.length;
      unassigned = unassigned.filter((ids) => !this.assign(ids, isCurrent));
    }
    return unassigned;
  }

  private assign(ids: ProcessIds, isCurrent?: (ids: ProcessIds) => boolean): boolean {
    const { pid, parent, group } = ids;
    const owner = this.byGroup.get(group) ?? this.byPid.get(parent);
    if (owner && (isCurrent?.(ids) ?? true)) owner.add(pid);
    return owner !== undefined;
  }
}

/** The processes of one container. The set measures their usage, and is the only code that suspends and resumes them. */
export class ProcessSet {
  cpuMs = 0;
  memoryBytes = 0;
  /** The PIDs, with parents before their children. */
  private readonly pids = new Set<number>();
  private readonly groups = new Set<number>();
  private readonly reasons = new Set<SuspendReason>();
  private readonly stoppedByUs = new Set<number>();
  private readings = new Map<number, ProcessInfo>();
  private awaitedMs = 0;
  private queuedMs = new Map<string, number>();

  /** `onGroups` is called with the process groups in use, whenever they change. */
  constructor(
    private readonly index: ProcessIndex,
    private readonly onGroups?: (groups: ReadonlySet<number>) => void,
  ) {}

  get size(): number {
    return this.pids.size;
  }

  get largestMemoryBytes(): number {
    return Math.max(0, ...[...this.readings.values()].map(({ memoryBytes }) => memoryBytes));
  }

  /** Adds a process that leads its own group. Its descendants are added as they appear. */
  addLeader(pid: number): void {
    this.addGroup(pid);
    this.add(pid);
    this.index.assignUnowned();
    this.onGroups?.(this.groups);
  }

  add(pid: number): void {
    this.pids.add(pid);
    this.index.byPid.set(pid, this);
  }

  sample(): void {
    const readings = new Map<number, ProcessInfo>();
    this.memoryBytes = 0;
    for (const pid of this.pids) {
      const info = this.index.table.read(pid);
      if (info) readings.set(pid, info);
      else this.remove(pid);
      this.memoryBytes += info?.memoryBytes ?? 0;
    }
    const { usedMs, awaitedMs } = cpuUsed(this.readings, readings, this.awaitedMs);
    this.cpuMs += usedMs;
    this.awaitedMs = awaitedMs;
    this.readings = readings;
    this.updateGroups();
    if (this.reasons.size > 0) this.stopAll();
  }

  /** Measures memory, counting pages that are shared since a fork only once. This is slower than `memoryBytes`. */
  exactMemoryBytes(): number {
    if (this.readings.size < 2) return this.memoryBytes;
    let total = 0;
    for (const { pid } of this.readings.values()) {
      const { table } = this.index;
      total += table.proportionalMemoryBytes(pid) ?? table.read(pid)?.memoryBytes ?? 0;
    }
    return total;
  }

  /** How long the container's threads have waited for a CPU since the last call. This is slow to read. */
  takeRunQueueMs(): number {
    const before = this.queuedMs;
    this.queuedMs = new Map([...this.pids].flatMap((pid) => [...(this.index.table.runQueueMs?.(pid) ?? [])]));
    let total = 0;
    for (const [thread, ms] of this.queuedMs) total += Math.max(0, ms - (before.get(thread) ?? 0));
    return total;
  }

  isSuspendedFor(reason: SuspendReason): boolean {
    return this.reasons.has(reason);
  }

  suspend(reason: SuspendReason): void {
    this.reasons.add(reason);
    this.stopAll();
  }

  /** Removes one reason for suspension. The processes continue once no reason is left. */
  resume(reason: SuspendReason): void {
    const hadReason = this.reasons.delete(reason);
    if (!hadReason || this.reasons.size > 0) return;
    // Children first, so that no parent sees its child stopped and reacts as a shell would.
    for (const pid of [...this.stoppedByUs].reverse()) {
      if (!this.index.table.wasStoppedAgain(pid)) signal(pid, "SIGCONT");
    }
    this.stoppedByUs.clear();
  }

  kill(): void {
    for (const group of this.groups) signal(-group, "SIGKILL");
    this.index.discover();
    for (const pid of this.pids) if (this.index.table.read(pid)) signal(pid, "SIGKILL");
  }

  close(): void {
    for (const pid of this.pids) this.remove(pid);
    for (const group of this.groups) this.removeGroup(group);
    this.onGroups?.(this.groups);
  }

  private stopAll(): void {
    for (const { pid, stopped } of this.readings.values()) {
      // A process that something else has stopped is left for that to continue.
      if (stopped || this.stoppedByUs.has(pid)) continue;
      signal(pid, "SIGSTOP");
      this.stoppedByUs.add(pid);
    }
  }

  private updateGroups(): void {
    const used = new Set([...this.readings.values()].map(({ group }) => group));
    // An empty group's ID can be reused by an unrelated process, but only the kernel knows whether a group is empty.
    const ended = [...this.groups].filter((group) => !used.has(group) && !groupExists(group));
    const begun = [...used].filter((group) => !this.groups.has(group) && this.pids.has(group));
    for (const group of ended) this.removeGroup(group);
    for (const group of begun) this.addGroup(group);
    if (ended.length + begun.length > 0) this.onGroups?.(this.groups);
  }

  private addGroup(group: number): void {
    this.groups.add(group);
    this.index.byGroup.set(group, this);
  }

  private removeGroup(group: number): void {
    this.groups.delete(group);
    this.index.byGroup.delete(group);
  }

  private remove(pid: number): void {
    this.pids.delete(pid);
    this.stoppedByUs.delete(pid);
    this.index.byPid.delete(pid);
    this.index.table.forget(pid);
  }
}

function groupExists(group: number): boolean {
  try {
    return process.kill(-group, 0);
  } catch {
    return false;
  }
}
