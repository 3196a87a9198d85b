import type { Timer } from "#base/clock";
import { UserError } from "#base/errors";
import { realMs } from "#base/time";
import { ANY_PROCESS_HELP, injectionOf } from "#faults/injections";
import type { ContainerExitInit, ContainerSpec, ResourcesInit } from "#proto/node";
import { faultsAfter } from "#protocol/messages/container-reading";
import type { Injection } from "#protocol/messages/faults";
import { itemMsOf, plannedExitOf, type StandInSetup } from "#protocol/messages/stand-in";
import type { CpuGrant } from "#queueing/cpu";
import { failedStart } from "../../../services/container-runtime/pods/exit-status.ts";
import { memoryBytesOf, SIGKILL_EXIT_CODE } from "../../../services/node-agent/hollow/behaviour.ts";
import { HollowContainer, type HollowContainerDeps } from "../../../services/node-agent/hollow/container.ts";
import type { ContainerFields } from "../../../services/node-agent/hollow/in-memory-runtime.ts";
import type { ModelTime } from "../common/model-time.ts";
import type { Resolver } from "../network/dns.ts";
import type { Network } from "../network/network.ts";
import { App } from "./app.ts";
import { CpuMeter } from "./cpu-meter.ts";
import { MemoryLog } from "./memory-log.ts";
import type { Program } from "./programs.ts";
import { Server } from "./server.ts";
import type { Files } from "./shell/files.ts";
import { Shell } from "./shell/shell.ts";
import type { Command } from "./shell/parse.ts";

const ENDED_BY_SIGTERM = 143;
/** The time from a container's start until its program runs lies between this and twice as much. */
const BOOT_MS = 50;

export interface ContainerDeps extends HollowContainerDeps {
  readonly time: ModelTime;
  readonly network: Network;
  readonly resolver: Resolver;
  readonly files: Files;
  readonly nodeCpuMillis: number;
  /** Whether another container of the pod listens on the port. */
  readonly isTaken: (port: number) => boolean;
  /** Called when it starts or ends, and when the CPU or the memory that it wants changes at once. */
  readonly onChange: () => void;
  /** Called after each slot in which it served requests. */
  readonly onSlot: () => void;
}

/** A promise to the agent that a probe succeeds. */
interface Vouch {
  /** Undefined for a probe that waits behind no request. */
  readonly timeoutMs: number | undefined;
  readonly onDoubt: () => void;
}

/**
 * An instance of a modelled container. It inherits the hollow container's script, of planned exits, hangs and leaks,
 * and adds a server, a log, and the stand-in's way of starting and stopping.
 */
export class ModelledContainer extends HollowContainer {
  readonly server: Server;
  readonly log = new MemoryLog();
  readonly meter: CpuMeter;
  readonly vouches = new Set<Vouch>();
  private readonly app: App;
  private grant: CpuGrant;
  private readonly stoppedFor = new Set<"hung" | "deadlocked" | "frozen">();
  private readonly timers = new Set<Timer>();
  /** The CPU time that its start-up still takes, as of `sinceMs`. */
  private startup: { readonly cpuMs: number; readonly sinceMs: number; readonly timer: Timer } | undefined;
  private readonly earliestUpMs: number;
  private shell: Shell | undefined;
  private hasSigterm = false;
  /** Set while a worker of a queue waits only for its item before it exits. */
  private afterItem: (() => void) | undefined;

  constructor(
    fields: ContainerFields,
    readonly spec: ContainerSpec,
    readonly program: Program,
    private readonly setup: StandInSetup,
    private readonly own: ContainerDeps,
  ) {
    const { profile } = setup;
    const { startedAtMs } = fields;
    const startup = Math.round(BOOT_MS * (1 + own.network.random.fraction())) + (profile.startup ?? 0);
    const scripted = { ...profile, startup, memory: (profile.memory ?? 0) + program.ownBytes };
    const runsToCompletion = setup.runsToCompletion && program.kind === "stand-in";
    super(fields, { profile: scripted, runsToCompletion, startedAtMs }, own);

    this.earliestUpMs = startedAtMs + startup;
    this.grant = { limitMillis: spec.resources?.cpuLimitMillis ?? 0, availableMillis: own.nodeCpuMillis };
    this.app = new App(profile, this.grant, {
      ...own,
      onSlot: () => {
        this.doubt(({ timeoutMs }) => timeoutMs !== undefined && !this.app.isCalm(timeoutMs));
        const { nowMs } = own.time.agenda;
        this.meter.notePeakCpu(nowMs, this.app.cpuTotals(0).cpuMs);
        if (profile.memoryPerRequest) this.meter.notePeakMemory(this.memoryBytes(nowMs));
        own.onSlot();
      },
      onMemoryPeak: own.onChange,
    });
    this.server = new Server(setup, program, this.app, own.time.agenda);
    this.meter = new CpuMeter(startedAtMs);
    this.after(0, () => this.begin());
  }

  /** The CPU that it would use if it could. */
  get demandMillis(): number {
    const threads = this.setup.profile.threads ?? 1;
    const ofRequests = this.isBurning && threads === 1 ? 0 : this.app.demandMillis;
    return this.backgroundMillis + ofRequests;
  }

  /** The memory that it takes each second. */
  get leakBytesPerSecond(): number {
    const { profile, injected } = this.behaviour;
    return this.app.state.isRunning ? (profile.leak ?? 0) + (injected?.leak?.bytesPerSecond ?? 0) : 0;
  }

  /** With `atPeak`, its requests count as many as have ever held memory at once. */
  memoryBytes(nowMs: number, atPeak = false): number {
    const requests = atPeak ? this.app.peakBusy : this.app.busy;
    const ofRequests = Math.round(requests * (this.setup.profile.memoryPerRequest ?? 0));
    return memoryBytesOf(this.behaviour, Math.max(nowMs, this.behaviour.startedAtMs)) + ofRequests;
  }

  /** Brings the meter up to that time. The model may be `lagMs` behind it. */
  measure(nowMs: number, lagMs = 0): CpuMeter {
    if (!this.status.exit) this.meter.accrue(nowMs, this.app.cpuTotals(lagMs));
    return this.meter;
  }

  /** Sets the CPU that its node gives it, and takes up any change in what it does with it. */
  setGrant(grant: CpuGrant): void {
    const nowMs = this.own.clock.now().epochMs;
    const before = this.grant;
    const leftMs = this.startup && this.startup.cpuMs - (nowMs - this.startup.sinceMs) * this.startupCores;
    this.grant = { ...grant, isBurning: this.isBurning };
    const { limitMillis, availableMillis, isBurning } = this.grant;
    const isSame =
      limitMillis === before.limitMillis &&
      availableMillis === before.availableMillis &&
      isBurning === before.isBurning;
    if (isSame && this.meter.wantedMillis === this.backgroundMillis) return;
    this.measure(nowMs).setBackground(
      this.backgroundMillis,
      this.grant,
      this.isBurning && (this.setup.profile.threads ?? 1) === 1,
    );
    this.app.setGrant(this.grant);
    if (leftMs !== undefined) this.computeAtStartup(Math.max(0, leftMs));
  }

  setFrozen(isFrozen: boolean): void {
    this.alter(() => this.setStopped("frozen", isFrozen), "abrupt");
  }

  /** Runs a command beside its program, as an exec probe or a hook does. */
  run(script: Command, write: (line: string) => void): Shell {
    const { clock, time, network, resolver, files } = this.own;
    const env = Object.fromEntries(this.spec.env.map(({ name, value }) => [name ?? "", value ?? ""]));
    const [, hostname = ""] = this.setup.pod.split("/");
    const deps = { clock: clock.controlledBy(this.app.state), time, network, resolver, files, write };
    return new Shell(script, { HOSTNAME: hostname, ...env }, deps);
  }

  override stop(graceMs: number): void {
    if (this.status.exit) return;
    this.after(graceMs, () => this.kill());
    if (this.hasSigterm) return;
    this.hasSigterm = true;
    this.alter(
      () => this.app.state.run(() => this.onSigterm()),
      this.setup.profile.onSigterm === "exit" ? "abrupt" : "change",
    );
  }

  override finishWork(): void {
    super.finishWork();
    this.afterItem?.();
  }

  override resize(resources: ResourcesInit): void {
    this.alter(() => super.resize(resources));
  }

  override inject(fault: Injection): void {
    const { type } = fault;
    if (this.program.kind !== "stand-in" && !injectionOf(type).worksOnAnyProcess)
      throw new UserError(`only the stand-in can be told "${type}"; ${ANY_PROCESS_HELP}`);
    this.injected = faultsAfter(this.injected, type);
    this.alter(() => {
      const { app } = this;
      if (type === "slow") app.faults = { ...app.faults, latencyMs: fault.latencyMs };
      else super.inject(fault);
      if (type === "unready") app.faults = { ...app.faults, isUnready: true };
      if (type === "clear") app.faults = {};
      if (type === "hang" || type === "clear") this.setStopped("hung", type === "hang");
      if (type !== "hang") this.write(`injected: ${type}`);
    }, "abrupt");
  }

  override exit(exit: Omit<ContainerExitInit, "finishedAtMs">): void {
    if (this.status.exit) return;
    this.alter(
      () => {
        if (this.status.exit) return;
        const nowMs = this.own.clock.now().epochMs;
        const planned = plannedExitOf(this.behaviour);
        if (planned && planned.exitCode === exit.code && !this.hasSigterm && !exit.reason)
          this.write(`${planned.verb} with exit code ${exit.code}`);
        this.measure(nowMs);
        this.meter.notePeakMemory(this.memoryBytes(nowMs, true));
        for (const timer of this.timers) timer.cancel();
        this.log.close();
        super.exit(exit);
        this.server.end();
      },
      this.server.hasClosedConnections ? "change" : "abrupt",
    );
  }

  doubt(isDoubted: (vouch: Vouch) => boolean = () => true): void {
    for (const vouch of this.vouches) if (isDoubted(vouch) && this.vouches.delete(vouch)) vouch.onDoubt();
  }

  private get isBurning(): boolean {
    return (this.behaviour.profile.burn ?? false) || (this.behaviour.injected?.burn ?? false);
  }

  /** The CPU that it wants apart from requests. */
  private get backgroundMillis(): number {
    if (!this.app.state.isRunning) return 0;
    const threads = (this.isBurning || this.startup ? 1 : 0) + (this.program.busyThreads ?? 0);
    return 1000 * threads + (this.setup.profile.idleCpu ?? 0);
  }

  private get startupCores(): number {
    return Math.min(1000, this.grant.limitMillis || Infinity, this.grant.availableMillis) / 1000;
  }

  private alter(change: () => void, reason?: "change" | "abrupt"): void {
    this.own.time.change(() => {
      change();
      this.doubt();
      this.own.onChange();
    }, reason);
  }

  private after(delayMs: number, action: () => void): Timer {
    const timer = this.own.clock.after(realMs(Math.max(0, delayMs)), () => {
      this.timers.delete(timer);
      if (!this.status.exit) action();
    });
    this.timers.add(timer);
    return timer;
  }

  private write(line: string): void {
    if (this.program.kind === "stand-in") this.log.write(this.own.clock.now().epochMs, line);
  }

  private begin(): void {
    const { script, startError, usageError } = this.program;
    const { image, pod, profile } = this.setup;
    const write = (line: string): void => this.log.write(this.own.clock.now().epochMs, line);
    if (startError) return this.exit(failedStart(startError));
    if (usageError) {
      write(usageError);
      return this.exit({ code: 2 });
    }
    this.write(
      `kubedrill stand-in for image ${image} in pod ${pod}: it is simulated, and no program is running`,
    );
    if (script) {
      this.shell = this.run(script, write);
      void this.shell.exited.then((code) => this.exit({ code }));
    }
    this.alter(() =>
      profile.startupCpu ? this.computeAtStartup(profile.startupCpu) : this.listenAt(this.earliestUpMs),
    );
  }

  private computeAtStartup(cpuMs: number): void {
    const sinceMs = this.own.clock.now().epochMs;
    const tookMs = cpuMs / this.startupCores;
    this.startup?.timer.cancel();
    const timer = this.after(tookMs, () =>
      this.alter(() => {
        this.startup = undefined;
        this.listenAt(this.earliestUpMs);
      }),
    );
    this.startup = { cpuMs, sinceMs, timer };
    // Its planned exit counts from the end of the start-up.
    const { profile, startedAtMs } = this.behaviour;
    const startup = Math.max(this.earliestUpMs, sinceMs + tookMs) - startedAtMs;
    this.behaviour = { ...this.behaviour, profile: { ...profile, startup } };
    this.scheduleExit();
  }

  private listenAt(atMs: number): void {
    const { ports, profile } = this.setup;
    const listen = (): void => {
      const taken = ports.find(
        ({ number, protocol, isGuess }) => protocol !== "udp" && !isGuess && this.own.isTaken(number),
      );
      if (taken) {
        this.write(`listen EADDRINUSE: address already in use :::${taken.number}`);
        return this.exit({ code: 1 });
      }
      this.server.listen();
      if (ports.length > 0)
        this.write(`listening on ${ports.map(({ number, protocol }) => `${number}/${protocol}`).join(", ")}`);
      if (profile.readyAfter) this.after(profile.readyAfter, () => this.alter(() => {}));
      if (profile.hangAfter === undefined) return;
      this.after(profile.hangAfter, () => {
        this.write("hanging");
        this.alter(() => this.setStopped("deadlocked", true), "abrupt");
      });
    };
    this.after(atMs - this.own.clock.now().epochMs, () => this.alter(() => this.app.state.run(listen)));
  }

  private setStopped(reason: "hung" | "deadlocked" | "frozen", isStopped: boolean): void {
    if (isStopped) this.stoppedFor.add(reason);
    else this.stoppedFor.delete(reason);
    if (this.status.exit) return;
    this.app.setStopped(this.stoppedFor.size > 0);
    this.own.time.join(this.app);
  }

  private onSigterm(): void {
    const { onSigterm = "drain", shutdownDelay = 0 } = this.setup.profile;
    if (this.shell) return this.shell.terminate();
    if (onSigterm === "ignore") return this.write("SIGTERM: ignoring it");
    this.server.endKeepAlive();
    if (shutdownDelay === 0) return this.shutDown();
    this.write(`SIGTERM: serving for ${shutdownDelay}ms more`);
    this.after(shutdownDelay, () => this.alter(() => this.app.state.run(() => this.shutDown()), "abrupt"));
  }

  private shutDown(): void {
    const leave = (why: string, code: number): void => {
      this.write(`${why} with exit code ${code}`);
      this.exit({ code });
    };
    if (this.setup.profile.onSigterm === "exit")
      return leave("SIGTERM: leaving at once", this.program.sigtermCode ?? ENDED_BY_SIGTERM);
    this.write(`SIGTERM: draining ${this.app.inFlight} requests`);
    const drained = this.own.time.ask<void>((answer) => this.server.drain(answer));
    // An interrupted Job has not succeeded.
    const stop = (): void =>
      this.app.state.run(() => leave("stopping", this.setup.runsToCompletion ? ENDED_BY_SIGTERM : 0));
    void drained.then(() => {
      const itemMs = this.behaviour.isWorkDone ? 0 : itemMsOf(this.setup.profile);
      this.afterItem = stop;
      this.after(itemMs, stop);
    });
  }
}

export const OUT_OF_MEMORY = { code: SIGKILL_EXIT_CODE, reason: "OOMKilled" } as const;
