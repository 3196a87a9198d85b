import { setTimeout as sleep } from "node:timers/promises";
import type { ProbeKind } from "#protocol/messages/probe-streak";
import type { StandInFault } from "#protocol/messages/stand-in";
import {
  DEFAULT_DEPENDENCY_TIMEOUT_MS,
  drawMs,
  isUnavailable,
  MAX_PENDING,
  probeAnswer,
  probeLatencyMs,
  RequestCost,
} from "#protocol/messages/stand-in-decisions";
import type { Dependency, StandInProfile } from "#protocol/settings/stand-in-profile";
import { ResidentMemory } from "../shared/memory.ts";
import { CpuWorker, otherCpuMs } from "../shared/cpu-worker.ts";
import { monotonicMs } from "../shared/process.ts";
import { CpuThreads } from "./cpu-threads.ts";
import { firstFailureOf } from "./dependencies.ts";
import { ServingCost } from "./serving-cost.ts";
import { WorkerPool } from "./worker-pool.ts";

const LEAKS_PER_SECOND = 10;
const IDLE_WORK_PER_SECOND = 20;

/** Why a request or probe failed; undefined if it succeeded. */
export type Failure = string | undefined;

interface Faults {
  readonly unready?: boolean;
  readonly burn?: boolean;
  readonly latencyMs?: number;
  readonly leakBytesPerSecond?: number;
}

/**
 * Decides how requests and probes turn out, from the profile and the injected faults, whichever protocol carries
 * them.
 */
export class App {
  inFlight = 0;
  readonly answered = { ok: 0, failed: 0 };

  private upAtMs?: number;
  private faults: Faults = {};
  private pending = 0;
  private onIdle?: () => void;
  private leakTimer?: NodeJS.Timeout;
  private readonly workers: WorkerPool;
  private readonly cost: RequestCost;
  private readonly cpu = new CpuWorker();
  /** Where requests compute, if the profile has several threads. */
  private readonly threads?: CpuThreads;
  private readonly servingCost = new ServingCost(() => otherCpuMs() - (this.threads?.begunMs ?? 0));
  private readonly held = new ResidentMemory();
  private readonly leaked = new ResidentMemory();

  constructor(private readonly profile: StandInProfile) {
    this.workers = new WorkerPool(profile.concurrency ?? Infinity);
    this.cost = new RequestCost(profile);
    this.held.add(profile.memory ?? 0);
    const { threads = 1, idleCpu = 0 } = profile;
    if (threads > 1) this.threads = new CpuThreads(threads);
    if (idleCpu > 0) void this.useIdleCpu(idleCpu);
    this.setFaults({});
  }

  /** Takes the time and the CPU of the start-up, and then listens. */
  async start(listen: () => Promise<void>): Promise<void> {
    const { startup = 0, startupCpu = 0 } = this.profile;
    await Promise.all([startup > 0 ? sleep(startup) : undefined, this.cpu.use(startupCpu)]);
    await listen();
    this.upAtMs = monotonicMs();
  }

  async request(hops: number): Promise<Failure> {
    const { memoryPerRequest = 0, latency = 0, requestNeeds = [] } = this.profile;
    const { cpuSpread, latencySpread } = this.profile;
    this.inFlight++;
    const failure = await this.runOnWorker(async () => {
      if (isUnavailable(this.profile, this.upForMs)) return "not ready";
      this.held.add(memoryPerRequest);
      const cpuMs = this.cost.next(this.upForMs);
      await this.compute(this.servingCost.deductFrom(drawMs(cpuMs, cpuSpread, Math.random)));
      const failed = await this.callDependencies(requestNeeds, hops);
      const waitMs = drawMs(latency, latencySpread, Math.random) + (this.faults.latencyMs ?? 0);
      if (waitMs > 0 && failed === undefined) await sleep(waitMs);
      this.held.add(-memoryPerRequest);
      return failed;
    });
    this.inFlight--;
    this.answered[failure === undefined ? "ok" : "failed"]++;
    return failure;
  }

  /** Answers a probe. A probe uses no CPU, but waits for a worker and for the CPU as a request does. */
  async probe(kinds: readonly ProbeKind[], hops = 0): Promise<Failure> {
    if (this.upAtMs === undefined) return "still starting";
    return this.runOnWorker(async () => {
      await this.compute(0);
      const waitMs = probeLatencyMs(this.profile, kinds);
      if (waitMs > 0) await sleep(waitMs);
      const state = { upForMs: this.upForMs, isToldUnready: this.faults.unready };
      const answer = probeAnswer(this.profile, kinds, state);
      return typeof answer === "string" ? answer : this.callDependencies(answer, hops);
    });
  }

  inject(fault: StandInFault): void {
    switch (fault.type) {
      case "unready":
      case "burn":
        return this.setFaults({ ...this.faults, [fault.type]: true });
      case "slow":
        return this.setFaults({ ...this.faults, latencyMs: fault.latencyMs });
      case "leak":
        return this.setFaults({ ...this.faults, leakBytesPerSecond: fault.bytesPerSecond });
      case "clear":
        this.leaked.resize(0);
        return this.setFaults({});
    }
  }

  /** Resolves once no request or probe is running or queued. */
  async idle(): Promise<void> {
    if (this.pending === 0) return;
    await new Promise<void>((resolve) => {
      this.onIdle = resolve;
    });
  }

  private get upForMs(): number {
    return this.upAtMs === undefined ? 0 : monotonicMs() - this.upAtMs;
  }

  private compute(cpuMs: number): Promise<void> | undefined {
    return (this.threads ?? this.cpu).use(cpuMs);
  }

  private async useIdleCpu(millis: number): Promise<never> {
    const worker = new CpuWorker();
    for (;;)
      await Promise.all([sleep(1000 / IDLE_WORK_PER_SECOND), worker.use(millis / IDLE_WORK_PER_SECOND)]);
  }

  private setFaults(faults: Faults): void {
    this.faults = faults;
    this.cpu.setBurning(faults.burn ?? this.profile.burn ?? false);

    clearInterval(this.leakTimer);
    const bytesPerSecond = (this.profile.leak ?? 0) + (faults.leakBytesPerSecond ?? 0);
    if (bytesPerSecond === 0) return;
    // The leak follows elapsed time, because a throttled process misses ticks.
    let lastMs = monotonicMs();
    this.leakTimer = setInterval(() => {
      const nowMs = monotonicMs();
      this.leaked.add((bytesPerSecond * Math.min(nowMs - lastMs, 1000)) / 1000);
      lastMs = nowMs;
    }, 1000 / LEAKS_PER_SECOND);
  }

  private callDependencies(needs: readonly Dependency[], hops: number): Promise<Failure> {
    return firstFailureOf(needs, {
      timeoutMs: this.profile.dependencyTimeout ?? DEFAULT_DEPENDENCY_TIMEOUT_MS,
      hops,
    });
  }

  private async runOnWorker(work: () => Promise<Failure>): Promise<Failure> {
    if (this.pending >= MAX_PENDING) return `overloaded: ${MAX_PENDING} requests are waiting`;
    this.pending++;
    const failure = await this.workers.run(work);
    this.pending--;
    if (this.pending === 0) this.onIdle?.();
    return failure;
  }
}
