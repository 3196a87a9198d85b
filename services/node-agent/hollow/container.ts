import type { Clock, Timer } from "#base/clock";
import { UserError } from "#base/errors";
import { realMs } from "#base/time";
import {
  ContainerStatus,
  type ContainerExitInit,
  type ContainerStatusInit,
  type ResourcesInit,
} from "#proto/node";
import { faultsAfter, type ContainerReading } from "#protocol/messages/container-reading";
import type { Injection } from "#protocol/messages/faults";
import {
  cpuMillisOf,
  nextExitOf,
  exitAfterSigterm,
  injectedBytes,
  SIGKILL_EXIT_CODE,
  type ScheduledExit,
  type ContainerBehaviour,
} from "./behaviour.ts";

export interface HollowContainerDeps {
  /** A clock whose timers wait while the node is frozen. */
  readonly clock: Clock;
  readonly report: (status: ContainerStatus) => void;
}

/** An instance of a hollow container. The instance holds a timer only if its behaviour has it exit. */
export class HollowContainer {
  status: ContainerStatus;
  cpuSeconds = 0;
  injected: ContainerReading["injected"];
  private accruedAtMs: number;
  private timer: Timer | undefined;
  private exitOnStop: ScheduledExit | undefined;
  private onExit: (() => void)[] | undefined;

  constructor(
    fields: ContainerStatusInit,
    public behaviour: ContainerBehaviour,
    protected readonly deps: HollowContainerDeps,
  ) {
    this.status = new ContainerStatus(fields);
    this.accruedAtMs = behaviour.startedAtMs;
    this.scheduleExit();
  }

  /** Adds the CPU time used since the last call, at the current rate, and gives that time in seconds. */
  accrueCpu(annotatedMillis: number, frozen: boolean, nowMs: number): number {
    const limit = this.status.resources?.cpuLimitMillis || Infinity;
    const millis = frozen ? 0 : Math.min(cpuMillisOf(this.behaviour, annotatedMillis), limit);
    const seconds = (millis * Math.max(0, nowMs - this.accruedAtMs)) / 1e6;
    this.accruedAtMs = nowMs;
    this.cpuSeconds += seconds;
    return seconds;
  }

  exited(): Promise<void> {
    if (this.status.exit) return Promise.resolve();
    return new Promise((resolve) => {
      this.onExit ??= [];
      this.onExit.push(resolve);
    });
  }

  /** Acts as on SIGTERM, followed by SIGKILL after the grace period. A second call can bring the exit forward. */
  stop(graceMs: number): void {
    const exit = exitAfterSigterm(this.behaviour, graceMs, this.deps.clock.now().epochMs);
    if (exit.atMs < (this.exitOnStop?.atMs ?? Infinity)) this.exitOnStop = exit;
    this.scheduleExit();
  }

  kill(): void {
    this.exit({ code: SIGKILL_EXIT_CODE });
  }

  /** Ends a worker of a queue that only its items kept running, or has it end without a wait once it is stopped. */
  finishWork(): void {
    const { runsToCompletion, profile } = this.behaviour;
    this.behaviour = { ...this.behaviour, isWorkDone: true };
    if (runsToCompletion) this.exit({ code: profile.exitCode ?? 0 });
    else if (this.exitOnStop) this.exit({ code: 0 });
  }

  resize(resources: ResourcesInit): void {
    this.change({ resources });
    this.scheduleExit();
  }

  inject(fault: Injection): void {
    const nowMs = this.deps.clock.now().epochMs;
    if (fault.type === "slow")
      throw new UserError("it is hollow, and serves no requests that could be slowed");
    if (fault.type === "crash") return this.kill();
    const injected = fault.type === "clear" ? {} : { ...this.behaviour.injected };
    if (fault.type === "hang") injected.hungAtMs ??= nowMs;
    if (fault.type === "unready" || fault.type === "burn") injected[fault.type] = true;
    if (fault.type === "leak") {
      const earlierBytes = injectedBytes(this.behaviour, nowMs);
      injected.leak = { bytesPerSecond: fault.bytesPerSecond, sinceMs: nowMs, earlierBytes };
    }
    this.behaviour = { ...this.behaviour, injected };
    this.injected = faultsAfter(this.injected, fault.type);
    this.scheduleExit();
  }

  protected scheduleExit(): void {
    this.timer?.cancel();
    if (this.status.exit) return;
    const { clock } = this.deps;
    const nowMs = clock.now().epochMs;
    const own = nextExitOf(this.behaviour, this.status.resources?.memoryLimitBytes ?? 0, nowMs);
    const exit = own && own.atMs < (this.exitOnStop?.atMs ?? Infinity) ? own : this.exitOnStop;
    this.timer = exit && clock.after(realMs(Math.max(0, exit.atMs - nowMs)), () => this.exit(exit));
  }

  /** Ends the instance now, unless it has already exited. */
  exit({ code, reason, ...details }: Omit<ContainerExitInit, "finishedAtMs">): void {
    if (this.status.exit) return;
    this.timer?.cancel();
    const finishedAtMs = this.deps.clock.now().epochMs;
    this.change({
      exit: { ...details, code, reason: reason ?? (code === 0 ? "Completed" : "Error"), finishedAtMs },
    });
    for (const resolve of this.onExit?.splice(0) ?? []) resolve();
  }

  private change(fields: ContainerStatusInit): void {
    this.status = new ContainerStatus({ ...this.status, ...fields });
    this.deps.report(this.status);
  }
}
