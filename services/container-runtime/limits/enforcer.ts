import type { Clock, Timer } from "#base/clock";
import { sum } from "#base/collections";
import { realMs } from "#base/time";
import type { ResourcesInit } from "#proto/node";
import type { ProcessIndex, ProcessSet } from "../processes/process-set.ts";
import { PERIOD_MS } from "./cpu-budget.ts";
import { byPod, shareNode } from "./cpu-shares.ts";
import { Limited, type Breach, type Standing } from "./container-limiter.ts";
import { holdToSharedLimit } from "./shared-memory.ts";
import { starvedMs } from "./starvation.ts";

const PERIODS_AT_REST = 5;
/** Timers fire up to a millisecond early, and a look that is nearly due may as well share the wake-up. */
const SLACK_MS = 1.5;
/** Starvation is judged over this long, since waiting that a container makes up for costs it nothing. */
const STRETCH_MS = 1000;

/** Holds a node's containers to their limits and to its capacity, on one timer. */
export class Enforcer {
  private readonly containers = new Set<Limited>();
  private periodStartMs = 0;
  private endedCpuMs = 0;
  private stretchStartMs = 0;
  private allStarvedMs = 0;
  private timer?: Timer;

  constructor(
    private readonly clock: Clock,
    private readonly index: ProcessIndex,
    private readonly capacityMillis: number,
    private readonly memoryBytes: number,
  ) {}

  /** Of every container that has run here. */
  get cpuMs(): number {
    return this.endedCpuMs + sum(this.containers, ({ processes }) => processes.cpuMs);
  }

  /** Of every container that has run here. Undefined where the host does not tell. */
  get starvedMs(): number | undefined {
    return this.index.table.runQueueMs && this.allStarvedMs;
  }

  add(
    processes: ProcessSet,
    resources: ResourcesInit,
    standing: Standing,
    onBreach: (breach: Breach) => void,
  ): Limited {
    const nowMs = this.clock.monotonicMs();
    const limited = new Limited(processes, resources, standing, onBreach, {
      capacityMillis: this.capacityMillis,
      nowMs,
    });
    if (this.containers.size === 0) this.periodStartMs = this.stretchStartMs = nowMs;
    this.containers.add(limited);
    limited.enforce(nowMs);
    this.arm();
    return limited;
  }

  remove(limited: Limited): void {
    if (this.containers.delete(limited)) this.endedCpuMs += limited.processes.cpuMs;
    if (this.containers.size === 0) this.timer?.cancel();
  }

  /** Brings every container's figures up to now. */
  sampleAll(): void {
    if (this.containers.size > 0) this.tick(true);
  }

  private tick(everyone: boolean): void {
    const nowMs = this.clock.monotonicMs();
    const periods = Math.floor((nowMs + SLACK_MS - this.periodStartMs) / PERIOD_MS);
    const due = [...this.containers].filter(
      ({ dueAtMs }) => everyone || periods > 0 || dueAtMs <= nowMs + SLACK_MS,
    );
    this.index.discover();
    for (const limited of due) limited.sample(nowMs);
    if (everyone) for (const limited of due) limited.measureExactly();
    this.shareMemory();
    if (periods > 0) {
      const lateMs = Math.max(0, nowMs - this.periodStartMs - PERIOD_MS);
      this.periodStartMs += periods * PERIOD_MS;
      const claims = due.map((limited) => limited.claim(periods));
      shareNode(this.capacityMillis, claims).forEach((share, at) => due[at]?.allow(share, periods, lateMs));
    }
    for (const limited of due) limited.enforce(nowMs);
    if (periods > 0 && nowMs - this.stretchStartMs >= STRETCH_MS - SLACK_MS) this.endStretch(due, nowMs);
    this.arm();
  }

  private shareMemory(): void {
    const all = [...this.containers];
    for (const limited of all) limited.sharedRoomBytes = Infinity;
    for (const [, members] of byPod(all.filter(({ pod }) => pod.memoryLimitBytes > 0))) {
      holdToSharedLimit(members, members[0]?.pod.memoryLimitBytes ?? Infinity, "memory");
    }
    holdToSharedLimit(all, this.memoryBytes, "node-memory");
  }

  private endStretch(all: readonly Limited[], nowMs: number): void {
    const stretches = all.map((limited) => limited.endStretch());
    const starved = starvedMs(this.capacityMillis, nowMs - this.stretchStartMs, stretches);
    this.stretchStartMs = nowMs;
    for (const [at, limited] of all.entries()) {
      limited.starvedMs += starved[at] ?? 0;
      this.allStarvedMs += starved[at] ?? 0;
    }
  }

  private arm(): void {
    const all = [...this.containers];
    const periods = all.every((limited) => limited.canRestFor(PERIODS_AT_REST * PERIOD_MS))
      ? PERIODS_AT_REST
      : 1;
    const atMs = Math.min(this.periodStartMs + periods * PERIOD_MS, ...all.map(({ dueAtMs }) => dueAtMs));
    const delayMs = Math.max(1, Math.round(atMs - this.clock.monotonicMs()));
    this.timer?.cancel();
    this.timer = this.clock.after(realMs(delayMs), () => this.tick(false));
  }
}
