import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import type { Random } from "#base/random";
import { RecentMap } from "#base/recent-map";
import { logSubject } from "#kube/log-subject";
import { isTerminating, keyOf } from "#kube/meta";
import type { Pod } from "#kube/types";
import type { PlacementAccount } from "#protocol/messages/placement";
import { FILTERS } from "#scheduling/plugins/profile";
import { claimChooser } from "#scheduling/plugins/volume-binding";
import type { ClusterState } from "#scheduling/state/cluster-state";
import type { PodInfo } from "#scheduling/state/pod-info";
import type { ClaimChoice } from "#scheduling/state/storage";
import { schedulerMetrics, type SchedulerMetrics } from "./metrics.ts";
import { accountOf } from "./placement/account.ts";
import { Placer, type Placed, type Unschedulable } from "./placement/placer.ts";
import { SchedulingQueue, type Entry } from "./queue/scheduling-queue.ts";
import { Tracker } from "./tracker.ts";

/** After this many decisions the process sends its writes and hears the news. */
const DECISIONS_PER_TURN = 64;
const MAX_OPEN_BINDS = 512;
const MAX_ACCOUNTS = 10_000;

export interface Failure {
  readonly reason: "Unschedulable" | "SchedulerError";
  readonly message: string;
}

/** The scheduler's effects. A promise settles only once the Tracker has heard of the outcome. */
export interface Effects {
  bind(pod: Pod, nodeName: string): Promise<void>;
  bindClaims(choices: readonly ClaimChoice[]): Promise<void>;
  evict(victim: Pod, preemptor: Pod, nodeName: string): Promise<void>;
  /** Publishes the pod's nomination, and the failure if there is a new one. */
  report(pod: Pod, failure?: Failure): void;
}

/** Takes pods from the queue one at a time. A pod counts on its node from the decision on, so none waits for a bind. */
export class Scheduler {
  readonly tracker: Tracker;
  /** The last account of each pod, by its uid. */
  readonly accounts = new RecentMap<PlacementAccount>(MAX_ACCOUNTS);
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
    this.tracker = new Tracker(state, this.queue);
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

  private async attempt(entry: Entry): Promise<void> {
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

  private async bind(entry: Entry, decision: Placed): Promise<void> {
    const { pod } = entry.info;
    const { nodeName } = decision;
    const { counts, reasons } = this.account(entry, decision);
    this.tracker.place(entry.info, nodeName);
    const node = this.state.node(nodeName)?.node;
    const choices = (node && claimChooser(entry.info, this.state)(node)) ?? [];
    // Provisioning may take minutes, so it does not count as an open bind.
    if (choices.length > 0) await this.effects.bindClaims(choices);
    this.openBinds += 1;
    try {
      await this.effects.bind(pod, nodeName);
    } finally {
      if (this.openBinds-- === MAX_OPEN_BINDS) this.queueTurn();
    }
    this.metrics.bound(entry.attempts, this.secondsSince(entry.firstAttemptMs));
    this.deps.log.info(
      { ...logSubject(pod), pod: keyOf(pod), node: nodeName, ...counts, reasons },
      "scheduled",
    );
  }

  private async refuse(entry: Entry, decision: Unschedulable): Promise<void> {
    const { info } = entry;
    const { message, preemption, verdicts } = decision;
    if (preemption) this.metrics.triedPreemption(preemption.type === "found" ? preemption.victims.length : 0);
    if (preemption?.type !== "ineligible") {
      this.tracker.nominate(info, preemption?.type === "found" ? preemption.nodeName : undefined);
    }
    this.effects.report(info.pod, { reason: "Unschedulable", message });
    this.deps.log.info(
      { ...logSubject(info.pod), pod: keyOf(info.pod), reasons: this.account(entry, decision).reasons },
      "unschedulable",
    );

    const plugins = [...new Set([...verdicts.values()].map(({ plugin }) => plugin))];
    const refusedBy = plugins.length > 0 ? plugins : FILTERS.map(({ name }) => name);
    if (preemption?.type !== "found") return this.queue.park(entry, refusedBy);

    this.displaceNominees(info, preemption.nodeName);
    const victims = preemption.victims.map(({ pod }) => pod).filter((pod) => !isTerminating(pod));
    if (victims.length === 0) return this.queue.park(entry, refusedBy);
    // Tried again before its victims are marked, it would pick victims twice.
    await this.queue.parkDuring(entry, refusedBy, () => this.preempt(info.pod, victims, preemption.nodeName));
  }

  private account({ info: { uid }, attempts }: Entry, decision: Placed | Unschedulable): PlacementAccount {
    const { state, deps } = this;
    const facts = {
      at: deps.clock.now().timestamp,
      attempt: attempts,
      nodeCount: state.nodes.length,
    };
    const wasNominated =
      decision.type === "placed" && state.nominationOf(uid)?.nodeName === decision.nodeName;
    const account = { ...accountOf(decision, facts), ...(wasNominated && { wasNominated }) };
    this.accounts.set(uid, account);
    return account;
  }

  private displaceNominees(by: PodInfo, nodeName: string): void {
    for (const nominee of [...this.state.nomineesOn(nodeName)]) {
      if (nominee.priority >= by.priority) continue;
      this.tracker.nominate(nominee, undefined);
      this.effects.report(nominee.pod);
    }
  }

  private async preempt(pod: Pod, victims: readonly Pod[], nodeName: string): Promise<void> {
    this.deps.log.info(
      { ...logSubject(pod), pod: keyOf(pod), node: nodeName, victims: victims.map(keyOf) },
      "preempting",
    );
    await Promise.all(victims.map((victim) => this.effects.evict(victim, pod, nodeName)));
  }

  private recover(entry: Entry, error: unknown): void {
    const { uid, pod } = entry.info;
    // Deleted meanwhile, or bound after all.
    if (this.queue.get(uid) !== entry) return;
    this.deps.log.warn({ ...logSubject(pod), pod: keyOf(pod), err: error }, "could not schedule");
    this.tracker.unplace(uid);
    this.effects.report(pod, { reason: "SchedulerError", message: messageOf(error) });
    this.queue.fail(entry);
  }

  private secondsSince(startedMs: number): number {
    return (this.deps.clock.monotonicMs() - startedMs) / 1000;
  }
}
