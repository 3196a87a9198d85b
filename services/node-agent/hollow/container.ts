import type { Clock, Timer } from "#base/clock";
import { UserError } from "#base/errors";
import { realMs } from "#base/time";
import { ContainerStatus, type ContainerStatusInit, type ResourcesInit } from "#proto/node";
import type { Injection } from "#protocol/messages/faults";
import { cpuMillisOf, endOf, endOnStop, injectedBytes, KILLED, type End, type Script } from "./script.ts";

export interface ContainerHome {
  /** Its timers wait while the node is frozen. */
  readonly clock: Clock;
  readonly report: (status: ContainerStatus) => void;
}

/** One run of a hollow container: it follows its script, and holds a timer only if that has an end. */
export class HollowContainer {
  status: ContainerStatus;
  cpuSeconds = 0;
  private chargedAtMs: number;
  private timer: Timer | undefined;
  private stopping: End | undefined;
  private onExit: (() => void)[] | undefined;

  constructor(
    fields: ContainerStatusInit,
    public script: Script,
    private readonly home: ContainerHome,
  ) {
    this.status = new ContainerStatus(fields);
    this.chargedAtMs = script.startedAtMs;
    this.arm();
  }

  /** Counts the CPU since the last call, at the rate that holds now, and gives it in seconds. */
  charge(annotatedMillis: number, frozen: boolean, nowMs: number): number {
    const limit = this.status.resources?.cpuLimitMillis || Infinity;
    const millis = frozen ? 0 : Math.min(cpuMillisOf(this.script, annotatedMillis), limit);
    const seconds = (millis * Math.max(0, nowMs - this.chargedAtMs)) / 1e6;
    this.chargedAtMs = nowMs;
    this.cpuSeconds += seconds;
    return seconds;
  }

  exited(): Promise<void> {
    return new Promise((resolve) => (this.status.exit ? resolve() : void (this.onExit ??= []).push(resolve)));
  }

  /** A second call can bring the end forward. */
  stop(graceMs: number): void {
    const end = endOnStop(this.script, graceMs, this.home.clock.now().epochMs);
    if (end.atMs < (this.stopping?.atMs ?? Infinity)) this.stopping = end;
    this.arm();
  }

  kill(): void {
    this.end({ code: KILLED });
  }

  resize(resources: ResourcesInit): void {
    this.change({ resources });
    this.arm();
  }

  inject(fault: Injection): void {
    const nowMs = this.home.clock.now().epochMs;
    if (fault.type === "slow")
      throw new UserError("it is hollow, and serves no requests that could be slowed");
    if (fault.type === "crash") return this.kill();
    const injected = fault.type === "clear" ? {} : { ...this.script.injected };
    if (fault.type === "hang") injected.hungAtMs ??= nowMs;
    if (fault.type === "unready" || fault.type === "burn") injected[fault.type] = true;
    if (fault.type === "leak") {
      const earlierBytes = injectedBytes(this.script, nowMs);
      injected.leak = { bytesPerSecond: fault.bytesPerSecond, sinceMs: nowMs, earlierBytes };
    }
    this.script = { ...this.script, injected };
    this.arm();
  }

  private arm(): void {
    this.timer?.cancel();
    if (this.status.exit) return;
    const { clock } = this.home;
    const nowMs = clock.now().epochMs;
    const own = endOf(this.script, this.status.resources?.memoryLimitBytes ?? 0, nowMs);
    const end = own && own.atMs < (this.stopping?.atMs ?? Infinity) ? own : this.stopping;
    this.timer = end && clock.after(realMs(Math.max(0, end.atMs - nowMs)), () => this.end(end));
  }

  private end({ code, reason }: Omit<End, "atMs">): void {
    if (this.status.exit) return;
    this.timer?.cancel();
    const finishedAtMs = this.home.clock.now().epochMs;
    this.change({ exit: { code, reason: reason ?? (code === 0 ? "Completed" : "Error"), finishedAtMs } });
    for (const resolve of this.onExit?.splice(0) ?? []) resolve();
  }

  private change(fields: ContainerStatusInit): void {
    this.status = new ContainerStatus({ ...this.status, ...fields });
    this.home.report(this.status);
  }
}
