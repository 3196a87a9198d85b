import type { Clock, Timer } from "#base/clock";
import { UserError } from "#base/errors";
import { realMs } from "#base/time";
import { ContainerStatus, type ContainerStatusInit, type ResourcesInit } from "#proto/node";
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
  /** Its timers wait while the node is frozen. */
  readonly clock: Clock;
  readonly report: (status: ContainerStatus) => void;
}

/** One run of a hollow container: it follows its script, and holds a timer only if that has an end. */
export class HollowContainer {
  status: ContainerStatus;
  cpuSeconds = 0;
  private accruedAtMs: number;
  private timer: Timer | undefined;
  private exitOnStop: ScheduledExit | undefined;
  private onExit: (() => void)[] | undefined;

  constructor(
    fields: ContainerStatusInit,
    public behaviour: ContainerBehaviour,
    private readonly deps: HollowContainerDeps,
  ) {
    this.status = new ContainerStatus(fields);
    this.accruedAtMs = behaviour.startedAtMs;
    this.scheduleExit();
  }

  /** Counts the CPU since the last call, at the rate that holds now, and gives it in seconds. */
  accrueCpu(annotatedMillis: number, frozen: boolean, nowMs: number): number {
    const limit = this.status.resources?.cpuLimitMillis || Infinity;
    const millis = frozen ? 0 : Math.min(cpuMillisOf(this.behaviour, annotatedMillis), limit);
    const seconds = (millis * Math.max(0, nowMs - this.accruedAtMs)) / 1e6;
    this.accruedAtMs = nowMs;
    this.cpuSeconds += seconds;
    return seconds;
  }

  exited(): Promise<void> {
    return new Promise((resolve) => (this.status.exit ? resolve() : void (this.onExit ??= []).push(resolve)));
  }

  /** A second call can bring the end forward. */
  stop(graceMs: number): void {
    const end = exitAfterSigterm(this.behaviour, graceMs, this.deps.clock.now().epochMs);
    if (end.atMs < (this.exitOnStop?.atMs ?? Infinity)) this.exitOnStop = end;
    this.scheduleExit();
  }

  kill(): void {
    this.exit({ code: SIGKILL_EXIT_CODE });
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
    this.scheduleExit();
  }

  private scheduleExit(): void {
    this.timer?.cancel();
    if (this.status.exit) return;
    const { clock } = this.deps;
    const nowMs = clock.now().epochMs;
    const own = nextExitOf(this.behaviour, this.status.resources?.memoryLimitBytes ?? 0, nowMs);
    const end = own && own.atMs < (this.exitOnStop?.atMs ?? Infinity) ? own : this.exitOnStop;
    this.timer = end && clock.after(realMs(Math.max(0, end.atMs - nowMs)), () => this.exit(end));
  }

  private exit({ code, reason }: Omit<ScheduledExit, "atMs">): void {
    if (this.status.exit) return;
    this.timer?.cancel();
    const finishedAtMs = this.deps.clock.now().epochMs;
    this.change({ exit: { code, reason: reason ?? (code === 0 ? "Completed" : "Error"), finishedAtMs } });
    for (const resolve of this.onExit?.splice(0) ?? []) resolve();
  }

  private change(fields: ContainerStatusInit): void {
    this.status = new ContainerStatus({ ...this.status, ...fields });
    this.deps.report(this.status);
  }
}
