// The queue of pending pods, with their back-off.
// Upstream: pkg/scheduler/backend/queue/scheduling_queue.go.
import type { Clock, Timer } from "#base/clock";
import { SetsByKey } from "#base/collections";
import { clusterSeconds, type ClusterDuration } from "#base/time";
import { sameJson } from "#kube/meta";
import type { PodInfo } from "#scheduling/state/pod-info";
import { Heap } from "#base/heap";

/** The time after which an unschedulable pod is tried again, even if nothing relevant has changed. */
const MAX_UNSCHEDULABLE_TIME = clusterSeconds(300, { floorSeconds: 10 });

/**
 * The back-off after that many failures. Its floor keeps a fast cluster from overloading an API server that is
 * failing.
 */
const backOffAfter = (failures: number): ClusterDuration =>
  clusterSeconds(Math.min(2 ** (failures - 1), 10), { floorSeconds: 0.1 });

/**
 * Where a pod is in the queue.
 * - active: ready, and taken by priority and then by age.
 * - backoff: it failed lately, and is taken when its back-off ends or no other pod is active.
 * - failed: it hit an error, and waits for its whole back-off.
 * - unschedulable: it waits for a change that could help.
 * - gated: it has scheduling gates.
 * - inFlight: it is being scheduled or bound.
 */
export type Stage = "active" | "backoff" | "failed" | "unschedulable" | "gated" | "inFlight";

/** A pod that has no node. There is one for each such pod in the store, which bounds the queue. */
export interface QueuedPod {
  info: PodInfo;
  stage: Stage;
  attempts: number;
  firstAttemptMs: number;
  /** The pod's position among pods of the same priority. */
  sequence: number;
  /** The end of the pod's back-off, on the monotonic clock. */
  dueMs: number;
  refusedBy: readonly string[];
  timer?: Timer;
  hold?: { requeueRequested: boolean };
}

export class SchedulingQueue {
  readonly sizes: Record<Stage, number> = {
    active: 0,
    backoff: 0,
    failed: 0,
    unschedulable: 0,
    gated: 0,
    inFlight: 0,
  };
  private readonly entries = new Map<string, QueuedPod>();
  private readonly active = new Heap<QueuedPod>(
    (a, b) => b.info.priority - a.info.priority || a.sequence - b.sequence,
  );
  private readonly backingOff = new Heap<QueuedPod>((a, b) => a.dueMs - b.dueMs || a.sequence - b.sequence);
  private readonly unschedulableByPlugin = new SetsByKey<QueuedPod>();
  private lastSequence = 0;

  /** Makes an empty queue. `onReady` is called whenever a pod becomes ready to be taken. */
  constructor(
    private readonly clock: Clock,
    private readonly onReady: () => void,
  ) {}

  get(uid: string): QueuedPod | undefined {
    return this.entries.get(uid);
  }

  /** Adds the pod, or updates it if it is queued already. */
  put(info: PodInfo): void {
    const gated = Boolean(info.pod.spec.schedulingGates?.length);
    const known = this.entries.get(info.uid);
    if (!known) {
      const sequence = ++this.lastSequence;
      const entry: QueuedPod = {
        info,
        stage: "inFlight",
        attempts: 0,
        firstAttemptMs: 0,
        sequence,
        dueMs: 0,
        refusedBy: [],
      };
      this.entries.set(info.uid, entry);
      this.sizes.inFlight += 1;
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
    this.move(entry, "inFlight");
    this.sizes.inFlight -= 1;
    this.entries.delete(uid);
  }

  take(): QueuedPod | undefined {
    const nowMs = this.clock.monotonicMs();
    for (let due = this.backingOff.peek(); due && due.dueMs <= nowMs; due = this.backingOff.peek()) {
      this.move(due, "active");
    }
    const entry = this.active.peek() ?? this.backingOff.peek();
    if (!entry) return undefined;
    this.move(entry, "inFlight");
    entry.attempts += 1;
    if (entry.attempts === 1) entry.firstAttemptMs = nowMs;
    return entry;
  }

  /** Marks an in-flight pod as unschedulable, until a change concerns one of the plugins that refused it. */
  markUnschedulable(entry: QueuedPod, refusedBy: readonly string[]): void {
    if (!this.startBackOff(entry)) return;
    entry.refusedBy = refusedBy;
    this.move(entry, "unschedulable");
    entry.timer = this.clock.after(MAX_UNSCHEDULABLE_TIME, () => this.retry(entry));
  }

  /** Marks an in-flight pod as unschedulable, and postpones any requeueing of it until the work is done. */
  async markUnschedulableDuring(
    entry: QueuedPod,
    refusedBy: readonly string[],
    work: () => Promise<void>,
  ): Promise<void> {
    this.markUnschedulable(entry, refusedBy);
    const hold = { requeueRequested: false };
    entry.hold = hold;
    try {
      await work();
    } finally {
      entry.hold = undefined;
    }
    if (hold.requeueRequested && entry.stage === "unschedulable") this.retry(entry);
  }

  /** Requeues an in-flight pod after an error, once its back-off is over. */
  fail(entry: QueuedPod): void {
    if (!this.startBackOff(entry)) return;
    this.move(entry, "failed");
    entry.timer = this.clock.after(backOffAfter(entry.attempts), () => this.move(entry, "active"));
  }

  hasUnschedulable(plugin: string): boolean {
    return this.unschedulableByPlugin.get(plugin).size > 0;
  }

  requeue(plugin: string, worthRetrying: (pod: PodInfo) => boolean): void {
    for (const entry of this.unschedulableByPlugin.get(plugin))
      if (worthRetrying(entry.info)) this.retry(entry);
  }

  private retry(entry: QueuedPod): void {
    if (entry.hold) entry.hold.requeueRequested = true;
    else this.move(entry, "backoff");
  }

  /** Sets when the pod's back-off ends. Returns false if the pod has left the queue meanwhile. */
  private startBackOff(entry: QueuedPod): boolean {
    if (this.entries.get(entry.info.uid) !== entry) return false;
    this.move(entry, "inFlight");
    entry.sequence = ++this.lastSequence;
    entry.dueMs = this.clock.monotonicMs() + this.clock.now().toRealMs(backOffAfter(entry.attempts));
    return true;
  }

  private move(entry: QueuedPod, stage: Stage): void {
    entry.timer?.cancel();
    entry.timer = undefined;
    this.active.delete(entry);
    this.backingOff.delete(entry);
    for (const plugin of entry.refusedBy) {
      if (stage === "unschedulable") this.unschedulableByPlugin.add(plugin, entry);
      else this.unschedulableByPlugin.delete(plugin, entry);
    }
    this.sizes[entry.stage] -= 1;
    this.sizes[stage] += 1;
    entry.stage = stage;
    if (stage !== "active" && stage !== "backoff") return;
    const heap = stage === "active" ? this.active : this.backingOff;
    heap.add(entry);
    this.onReady();
  }
}
