import type { Clock, Timer } from "#base/clock";
import { SetsByKey } from "#base/collections";
import { clusterSeconds, type ClusterDuration } from "#base/time";
import { sameJson } from "#kube/meta";
import type { PodInfo } from "#scheduling/state/pod-info";
import { Heap } from "#base/heap";

/** A safety net: a pod is tried again after this long even if nothing relevant has changed. */
const MAX_PARKED = clusterSeconds(300, { floorSeconds: 10 });

/** With a floor, so that a fast cluster does not hammer an API server that is failing. */
const backOffAfter = (failures: number): ClusterDuration =>
  clusterSeconds(Math.min(2 ** (failures - 1), 10), { floorSeconds: 0.1 });

/**
 * - active: its turn comes by priority, then by age.
 * - backoff: it failed lately, and its turn comes when the back-off ends or no other pod is active.
 * - failed: after an error, it sits out its whole back-off.
 * - unschedulable: it waits for a change that could help.
 * - gated: it has scheduling gates.
 * - taken: it is being placed or bound.
 */
export type Stage = "active" | "backoff" | "failed" | "unschedulable" | "gated" | "taken";

/** A pod that has no node. There is one for each such pod in the store, which bounds the queue. */
export interface Entry {
  info: PodInfo;
  stage: Stage;
  attempts: number;
  firstAttemptMs: number;
  /** Its place in line among pods of its priority. */
  ticket: number;
  /** Until when it backs off, on the monotonic clock. */
  dueMs: number;
  refusedBy: readonly string[];
  timer?: Timer;
  hold?: { woken: boolean };
}

export class SchedulingQueue {
  readonly sizes: Record<Stage, number> = {
    active: 0,
    backoff: 0,
    failed: 0,
    unschedulable: 0,
    gated: 0,
    taken: 0,
  };
  private readonly entries = new Map<string, Entry>();
  private readonly active = new Heap<Entry>(
    (a, b) => b.info.priority - a.info.priority || a.ticket - b.ticket,
  );
  private readonly backingOff = new Heap<Entry>((a, b) => a.dueMs - b.dueMs || a.ticket - b.ticket);
  private readonly parkedByPlugin = new SetsByKey<Entry>();
  private lastTicket = 0;

  /** `onReady` is called whenever a pod becomes ready to be taken. */
  constructor(
    private readonly clock: Clock,
    private readonly onReady: () => void,
  ) {}

  get(uid: string): Entry | undefined {
    return this.entries.get(uid);
  }

  /** Adds the pod, or takes note of its new state. */
  put(info: PodInfo): void {
    const gated = Boolean(info.pod.spec.schedulingGates?.length);
    const known = this.entries.get(info.uid);
    if (!known) {
      const ticket = ++this.lastTicket;
      const entry: Entry = {
        info,
        stage: "taken",
        attempts: 0,
        firstAttemptMs: 0,
        ticket,
        dueMs: 0,
        refusedBy: [],
      };
      this.entries.set(info.uid, entry);
      this.sizes.taken += 1;
      return this.move(entry, gated ? "gated" : "active");
    }
    const { spec, metadata } = known.info.pod;
    known.info = info;
    if (known.stage === "gated" && !gated) this.move(known, "active");
    if (known.stage !== "unschedulable") return;
    if (!sameJson([spec, metadata.labels], [info.pod.spec, info.pod.metadata.labels])) this.retry(known);
  }

  remove(uid: string): void {
    const entry = this.entries.get(uid);
    if (!entry) return;
    this.move(entry, "taken");
    this.sizes.taken -= 1;
    this.entries.delete(uid);
  }

  take(): Entry | undefined {
    const nowMs = this.clock.monotonicMs();
    for (let due = this.backingOff.peek(); due && due.dueMs <= nowMs; due = this.backingOff.peek()) {
      this.move(due, "active");
    }
    const entry = this.active.peek() ?? this.backingOff.peek();
    if (!entry) return undefined;
    this.move(entry, "taken");
    if (++entry.attempts === 1) entry.firstAttemptMs = nowMs;
    return entry;
  }

  /** Sets a taken pod aside until one of these plugins wakes it. */
  park(entry: Entry, refusedBy: readonly string[]): void {
    if (!this.startBackOff(entry)) return;
    entry.refusedBy = refusedBy;
    this.move(entry, "unschedulable");
    entry.timer = this.clock.after(MAX_PARKED, () => this.retry(entry));
  }

  /** Parks a taken pod, and puts off any waking of it until the work is done. */
  async parkDuring(entry: Entry, refusedBy: readonly string[], work: () => Promise<void>): Promise<void> {
    this.park(entry, refusedBy);
    const hold = { woken: false };
    entry.hold = hold;
    try {
      await work();
    } finally {
      entry.hold = undefined;
    }
    if (hold.woken && entry.stage === "unschedulable") this.retry(entry);
  }

  /** Gives a taken pod another turn once its back-off is over. */
  fail(entry: Entry): void {
    if (!this.startBackOff(entry)) return;
    this.move(entry, "failed");
    entry.timer = this.clock.after(backOffAfter(entry.attempts), () => this.move(entry, "active"));
  }

  hasParked(plugin: string): boolean {
    return this.parkedByPlugin.get(plugin).size > 0;
  }

  wake(plugin: string, worthRetrying: (pod: PodInfo) => boolean): void {
    for (const entry of this.parkedByPlugin.get(plugin)) if (worthRetrying(entry.info)) this.retry(entry);
  }

  private retry(entry: Entry): void {
    if (entry.hold) entry.hold.woken = true;
    else this.move(entry, "backoff");
  }

  /** False if the pod has left the queue meanwhile. */
  private startBackOff(entry: Entry): boolean {
    if (this.entries.get(entry.info.uid) !== entry) return false;
    this.move(entry, "taken");
    entry.ticket = ++this.lastTicket;
    entry.dueMs = this.clock.monotonicMs() + this.clock.now().toRealMs(backOffAfter(entry.attempts));
    return true;
  }

  private move(entry: Entry, stage: Stage): void {
    entry.timer?.cancel();
    entry.timer = undefined;
    this.active.delete(entry);
    this.backingOff.delete(entry);
    for (const plugin of entry.refusedBy) {
      if (stage === "unschedulable") this.parkedByPlugin.add(plugin, entry);
      else this.parkedByPlugin.delete(plugin, entry);
    }
    this.sizes[entry.stage] -= 1;
    this.sizes[stage] += 1;
    entry.stage = stage;
    if (stage !== "active" && stage !== "backoff") return;
    (stage === "active" ? this.active : this.backingOff).add(entry);
    this.onReady();
  }
}
