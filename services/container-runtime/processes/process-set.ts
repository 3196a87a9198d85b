import { sum } from "#base/collections";
import { cpuUsed, livingAncestor } from "./cpu-account.ts";
import { MemoryMeter } from "./memory-meter.ts";
import { signal, type ProcessIds, type ProcessInfo, type ProcessTable } from "./process-table.ts";

/** Why a container is suspended: it has used up its CPU limit or its share of a full node, or a fault was injected. */
export type SuspendReason = "throttled" | "contended" | "hung" | "paused";

const MAX_UNOWNED = 4096;
/** For how much running time a container is watched closely, after a child of its has ended unawaited. */
const LOST_CHILD_WATCH_MS = 2000;
/** Above this CPU time, the 10 ms steps of a reading are too small a part of it to matter. */
const FINE_READING_BELOW_MS = 500;

/** Tracks which container each process belongs to: that of its process group, its parent or its mount namespace. */
export class ProcessIndex {
  readonly byPid = new Map<number, ProcessSet>();
  readonly byGroup = new Map<number, ProcessSet>();
  /** By mount namespace, the container and its first process. */
  readonly byNamespace = new Map<string, { readonly set: ProcessSet; readonly pid: number }>();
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
    const owner = this.byGroup.get(group) ?? this.byPid.get(parent) ?? this.ownerByNamespace(pid);
    if (owner && (isCurrent?.(ids) ?? true)) owner.add(pid);
    return owner !== undefined;
  }

  /** Finds a daemon that has left its group, and whose new parent is the first process of a shared PID namespace. */
  private ownerByNamespace(pid: number): ProcessSet | undefined {
    const namespace = this.byNamespace.size > 0 ? this.table.mountNamespaceOf?.(pid) : undefined;
    const owner = this.byNamespace.get(namespace ?? "");
    // Once the container's first process is gone, another container can get its namespace's number.
    return owner && this.table.mountNamespaceOf?.(owner.pid) === namespace ? owner.set : undefined;
  }
}

/** The processes of one container. The set measures their usage, and is the only code that suspends and resumes them. */
export class ProcessSet {
  cpuMs = 0;
  readonly memory: MemoryMeter;
  /** Whether the last sample showed any sign that a process had run. */
  wasActive = false;
  /** The PIDs, with parents before their children. */
  private readonly pids = new Set<number>();
  private readonly groups = new Set<number>();
  private readonly reasons = new Set<SuspendReason>();
  private readonly stoppedByUs = new Set<number>();
  private readings = new Map<number, ProcessInfo>();
  private namespace = "";
  private awaitedMs = 0;
  /** Whether a sample that finds the same readings would have nothing to do. */
  private isSettled = false;
  private faults = 0;
  private sinceLostChildMs = Infinity;
  private queuedMs = new Map<string, number>();

  /** `onGroups` is called with the process groups in use, whenever they change. */
  constructor(
    private readonly index: ProcessIndex,
    private readonly onGroups?: (groups: ReadonlySet<number>) => void,
  ) {
    this.memory = new MemoryMeter(index.table);
  }

  get size(): number {
    return this.pids.size;
  }

  get largestMemoryBytes(): number {
    let largest = 0;
    for (const { memoryBytes, sharedBytes } of this.readings.values())
      largest = Math.max(largest, memoryBytes + sharedBytes);
    return largest;
  }

  get mappedSharedBytes(): number {
    return sum(this.readings.values(), ({ sharedBytes }) => sharedBytes);
  }

  /** Whether children have lately ended that nobody waited for. Their CPU time can be read only while they live. */
  get losesChildren(): boolean {
    return this.sinceLostChildMs < LOST_CHILD_WATCH_MS;
  }

  /** Adds a process that leads its own group. Its descendants are added as they appear. */
  addLeader(pid: number): void {
    this.addGroup(pid);
    this.add(pid);
    this.index.assignUnowned();
    this.onGroups?.(this.groups);
  }

  /** Adds every process that has, or will have, the mount namespace of the container's first process. */
  addNamespace(namespace: string, pid: number): void {
    this.namespace = namespace;
    this.index.byNamespace.set(namespace, { set: this, pid });
  }

  add(pid: number): void {
    this.pids.add(pid);
    this.index.byPid.set(pid, this);
  }

  /** Reads the processes. `runningMs` is how long they have been free to run since the last sample. */
  sample(runningMs = 0): void {
    const before = this.readings;
    const readings = new Map<number, ProcessInfo>();
    let isSame = this.isSettled;
    for (const pid of this.pids) {
      const info = this.read(pid);
      if (info) readings.set(pid, info);
      else this.remove(pid);
      isSame &&= info !== undefined && info === before.get(pid);
    }
    // Most containers are idle in most samples.
    if (isSame && !this.isSuspended) {
      this.sinceLostChildMs += runningMs;
      this.wasActive = false;
      return;
    }
    const heirs = new Set<number | undefined>();
    for (const [pid, info] of before)
      if (!readings.has(pid)) heirs.add(livingAncestor(info, before, readings));
    // A parent is read before its children, so it may since have waited for one that is gone.
    for (const pid of heirs) {
      const info = pid === undefined ? undefined : this.read(pid);
      if (info) readings.set(info.pid, info);
    }
    const { usedMs, awaitedMs, hasLostChild } = cpuUsed(before, readings, this.awaitedMs, runningMs);
    this.cpuMs += usedMs;
    this.awaitedMs = awaitedMs;
    this.sinceLostChildMs = hasLostChild ? 0 : this.sinceLostChildMs + runningMs;
    const faults = sum(readings.values(), (info) => info.faults + (info.childFaults ?? 0));
    this.wasActive = usedMs > 0 || faults !== this.faults;
    this.faults = faults;
    this.readings = readings;
    this.memory.update(readings);
    const hasEmptyGroup = this.updateGroups();
    this.isSettled = awaitedMs === 0 && !hasEmptyGroup;
    if (this.reasons.size > 0) this.stopAll();
  }

  /** What the processes have written by any `write` call, and to a disk. This is slow to read. */
  writtenBytes(): { readonly all: number; readonly toDisk: number } {
    const each = [...this.pids].flatMap((pid) => this.index.table.writtenBytes?.(pid) ?? []);
    return { all: sum(each, ({ all }) => all), toDisk: sum(each, ({ toDisk }) => toDisk) };
  }

  /** How long the container's threads, or the first of each process, have waited for a CPU since they were last read. */
  takeRunQueueMs(threads: "first" | "all"): number {
    const before = this.queuedMs;
    // Only a reading of all the threads shows which have ended.
    if (threads === "all") this.queuedMs = new Map();
    let total = 0;
    for (const pid of this.pids) {
      for (const [thread, ms] of this.index.table.runQueueMs?.(pid, threads) ?? []) {
        total += Math.max(0, ms - (before.get(thread) ?? 0));
        this.queuedMs.set(thread, ms);
      }
    }
    return total;
  }

  get isSuspended(): boolean {
    return this.reasons.size > 0;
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
    if (this.index.byNamespace.get(this.namespace)?.set === this)
      this.index.byNamespace.delete(this.namespace);
    for (const pid of this.pids) this.remove(pid);
    for (const group of this.groups) this.removeGroup(group);
    this.onGroups?.(this.groups);
  }

  private read(pid: number): ProcessInfo | undefined {
    const { table } = this.index;
    const info = table.read(pid);
    if (!info) return undefined;
    const isFine = this.losesChildren && info.cpuMs < FINE_READING_BELOW_MS;
    const cpuMs = Math.max(this.readings.get(pid)?.cpuMs ?? 0, (isFine && table.fineCpuMs?.(pid)) || 0);
    return cpuMs > info.cpuMs ? { ...info, cpuMs } : info;
  }

  private stopAll(): void {
    for (const { pid, stopped } of this.readings.values()) {
      // A process that something else has stopped is left for that to continue.
      if (stopped || this.stoppedByUs.has(pid)) continue;
      signal(pid, "SIGSTOP");
      this.stoppedByUs.add(pid);
    }
  }

  /** Returns whether a group is left that none of the readings is in. */
  private updateGroups(): boolean {
    const used = new Set([...this.readings.values()].map(({ group }) => group));
    // An empty group's ID can be reused by an unrelated process, but only the kernel knows whether a group is empty.
    const ended = [...this.groups].filter((group) => !used.has(group) && !groupExists(group));
    const begun = [...used].filter((group) => !this.groups.has(group) && this.pids.has(group));
    for (const group of ended) this.removeGroup(group);
    for (const group of begun) this.addGroup(group);
    if (ended.length + begun.length > 0) this.onGroups?.(this.groups);
    return [...this.groups].some((group) => !used.has(group));
  }

  private addGroup(group: number): void {
    this.isSettled = false;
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
