// Upstream: pkg/scheduler/schedule_one.go.
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import type { Random } from "#base/random";
import { RecentMap } from "#base/recent-map";
import { logSubject } from "#protocol/names/log-subject";
import { isTerminating, keyOf } from "#kube/meta";
import type { Pod } from "#kube/types";
import type { PlacementExplanation } from "#protocol/messages/placement";
import { FILTERS } from "#scheduling/plugins/profile";
import { claimBindingFinder } from "#scheduling/plugins/volume-binding";
import type { ClusterState } from "#scheduling/state/cluster-state";
import type { PodInfo } from "#scheduling/state/pod-info";
import type { ClaimBinding } from "#scheduling/state/storage";
import { schedulerMetrics, type SchedulerMetrics } from "./metrics.ts";
import { explanationOf } from "./placement/explanation.ts";
import { Placer, type Placed, type Unschedulable } from "./placement/placer.ts";
import { SchedulingQueue, type QueuedPod } from "./queue/scheduling-queue.ts";
import { StateUpdater } from "./state-updater.ts";

/**
 * The number of decisions after which the scheduler yields, so that the process can send writes and receive
 * changes.
 */
const DECISIONS_PER_TURN = 64;
const MAX_OPEN_BINDS = 512;
const MAX_EXPLANATIONS = 10_000;

export interface Failure {
  readonly reason: "Unschedulable" | "SchedulerError";
  readonly message: string;
}

/** The scheduler's writes. A promise settles only once the StateUpdater has seen the write's outcome. */
export interface Effects {
  bind(pod: Pod, nodeName: string): Promise<void>;
  bindClaims(claimBindings: readonly ClaimBinding[]): Promise<void>;
  evict(victim: Pod, preemptor: Pod, nodeName: string): Promise<void>;
  /** Publishes the pod's nomination, and the failure if there is a new one. */
  report(pod: Pod, failure?: Failure): void;
}

/**
 * Schedules pods from the queue one at a time. A pod is assumed on its node from the decision on, so no pod
 * waits for another's binding.
 */
export class Scheduler {
  readonly updater: StateUpdater;
  /** The explanation of the last decision on each pod, by pod uid. */
  readonly explanations = new RecentMap<PlacementExplanation>(MAX_EXPLANATIONS);
  private readonly queue: SchedulingQueue;
  private readonly placer: Placer;
  private readonly metrics: SchedulerMetrics;
  private openBinds = 0;
  private turnQueued = false;

  constructor(
    private readonly state: ClusterState,
    private readonly effects: Effects,
    random: Random,
    private readonly deps: ComponentDeps,
  ) {
    this.queue = new SchedulingQueue(deps.clock, () => this.queueTurn());
    this.updater = new StateUpdater(state, this.queue);
    this.placer = new Placer(state, random);
    this.metrics = schedulerMetrics(deps.metrics, this.queue);
  }

  private queueTurn(): void {
    if (this.turnQueued) return;
    this.turnQueued = true;
    this.deps.clock.nextTurn(() => {
      this.turnQueued = false;
      for (let decisions = 0; decisions < DECISIONS_PER_TURN; decisions++) {
        const entry = this.openBinds < MAX_OPEN_BINDS ? this.queue.take() : undefined;
        if (!entry) return;
        void this.attempt(entry);
      }
      this.queueTurn();
    });
  }

  private async attempt(entry: QueuedPod): Promise<void> {
    const startedMs = this.deps.clock.monotonicMs();
    try {
      const decision = this.placer.decide(entry.info);
      this.metrics.decided(this.secondsSince(startedMs));
      if (decision.type === "placed") await this.bind(entry, decision);
      else await this.refuse(entry, decision);
      const result = decision.type === "placed" ? "scheduled" : "unschedulable";
      this.metrics.attempted(result, this.secondsSince(startedMs));
    } catch (error) {
      this.metrics.attempted("error", this.secondsSince(startedMs));
      this.recover(entry, error);
    }
  }

  private async bind(entry: QueuedPod, decision: Placed): Promise<void> {
    const { pod } = entry.info;
    const { nodeName } = decision;
    const { counts, reasons } = this.recordExplanation(entry, decision);
    this.updater.place(entry.info, nodeName);
    const node = this.state.node(nodeName)?.node;
    const claimBindings = (node && claimBindingFinder(entry.info, this.state)(node)) ?? [];
    // Provisioning may take minutes, so it does not count as an open bind.
    if (claimBindings.length > 0) await this.effects.bindClaims(claimBindings);
    this.openBinds += 1;
    try {
      await this.effects.bind(pod, nodeName);
    } finally {
      const wasAtLimit = this.openBinds === MAX_OPEN_BINDS;
      this.openBinds -= 1;
      if (wasAtLimit) this.queueTurn();
    }
    this.metrics.bound(entry.attempts, this.secondsSince(entry.firstAttemptMs));
    this.deps.log.info(
      { ...logSubject(pod), pod: keyOf(pod), node: nodeName, ...counts, reasons },
      "scheduled",
    );
  }

  private async refuse(entry: QueuedPod, decision: Unschedulable): Promise<void> {
    const { info } = entry;
    const { message, preemption, refusals } = decision;
    if (preemption) this.metrics.triedPreemption(preemption.type === "found" ? preemption.victims.length : 0);
    if (preemption?.type !== "ineligible") {
      this.updater.nominate(info, preemption?.type === "found" ? preemption.nodeName : undefined);
    }
    this.effects.report(info.pod, { reason: "Unschedulable", message });
    this.deps.log.info(
      {
        ...logSubject(info.pod),
        pod: keyOf(info.pod),
        reasons: this.recordExplanation(entry, decision).reasons,
      },
      "unschedulable",
    );

    const plugins = [...new Set([...refusals.values()].map(({ plugin }) => plugin))];
    const refusedBy = plugins.length > 0 ? plugins : FILTERS.map(({ name }) => name);
    if (preemption?.type !== "found") return this.queue.markUnschedulable(entry, refusedBy);

    this.clearLowerNominations(info, preemption.nodeName);
    const victims = preemption.victims.map(({ pod }) => pod).filter((pod) => !isTerminating(pod));
    if (victims.length === 0) return this.queue.markUnschedulable(entry, refusedBy);
    // If the pod were tried again before its victims are marked, it would choose victims twice.
    await this.queue.markUnschedulableDuring(entry, refusedBy, () =>
      this.preempt(info.pod, victims, preemption.nodeName),
    );
  }

  private recordExplanation(
    { info: { uid }, attempts }: QueuedPod,
    decision: Placed | Unschedulable,
  ): PlacementExplanation {
    const { state, deps } = this;
    const facts = {
      at: deps.clock.now().timestamp,
      attempt: attempts,
      nodeCount: state.nodes.length,
    };
    const wasNominated =
      decision.type === "placed" && state.nominationOf(uid)?.nodeName === decision.nodeName;
    const explanation = explanationOf(decision, facts);
    this.explanations.set(uid, wasNominated ? { ...explanation, wasNominated } : explanation);
    return explanation;
  }

  private clearLowerNominations(by: PodInfo, nodeName: string): void {
    for (const nominatedPod of [...this.state.nominatedPodsOn(nodeName)]) {
      if (nominatedPod.priority >= by.priority) continue;
      this.updater.nominate(nominatedPod, undefined);
      this.effects.report(nominatedPod.pod);
    }
  }

  private async preempt(pod: Pod, victims: readonly Pod[], nodeName: string): Promise<void> {
    this.deps.log.info(
      { ...logSubject(pod), pod: keyOf(pod), node: nodeName, victims: victims.map(keyOf) },
      "preempting",
    );
    await Promise.all(victims.map((victim) => this.effects.evict(victim, pod, nodeName)));
  }

  private recover(entry: QueuedPod, error: unknown): void {
    const { uid, pod } = entry.info;
    // The pod was deleted meanwhile, or was bound after all.
    if (this.queue.get(uid) !== entry) return;
    this.deps.log.warn({ ...logSubject(pod), pod: keyOf(pod), err: error }, "could not schedule");
    this.updater.unplace(uid);
    this.effects.report(pod, { reason: "SchedulerError", message: messageOf(error) });
    this.queue.fail(entry);
  }

  private secondsSince(startedMs: number): number {
    return (this.deps.clock.monotonicMs() - startedMs) / 1000;
  }
}
