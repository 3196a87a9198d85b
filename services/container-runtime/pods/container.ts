import { once } from "node:events";
import { closeSync, fchmodSync, fstatSync, mkdirSync, openSync, readSync } from "node:fs";
import { join } from "node:path";
import { messageOf, UserError } from "#base/errors";
import { realMs } from "#base/time";
import { PortProtocol } from "#proto/node";
import type { ContainerExitInit, ContainerSpec, ContainerStatusInit, ResourcesInit } from "#proto/node";
import type { ContainerReading } from "#protocol/messages/container-reading";
import { CONTROL_FD_VARIABLE } from "#protocol/messages/stand-in";
import { counter } from "#telemetry/metrics";
import { refusal } from "#transport/rpc";
import { exitStatusOf, failedStart, SIGKILL_EXIT_CODE, type ExitStatus } from "./exit-status.ts";
import type { Environment } from "../images/program.ts";
import { StandInControl } from "../images/stand-in-control.ts";
import type { LimitViolation, ContainerLimiter } from "../limits/container-limiter.ts";
import { ContainerLog } from "../logs/container-log.ts";
import type { RuntimeContext } from "./runtime-context.ts";
import { ProcessSet } from "../processes/process-set.ts";
import { signal } from "../processes/process-table.ts";
import {
  CONTROL_FD,
  type IgnoredField,
  type LaunchRequest,
  type RunningProgram,
  type Sandbox,
} from "../sandbox/sandbox.ts";
import { isListeningAndIdle } from "./listening.ts";
import { openContainerIo, outputsOf, type ContainerIo } from "./container-io.ts";

const MAX_MESSAGE_BYTES = 4096;
/**
 * How long to wait for a container's output to end after it exits. With no PID namespace, a process that left the
 * container's groups could hold it open for ever.
 */
const LAST_OUTPUT_TIMEOUT = realMs(1000);
const LISTENING_CHECK_PERIOD = realMs(2);

/** The state that a container has only while it runs. */
export interface RunningState {
  readonly program: RunningProgram;
  readonly env: Environment;
  readonly io: ContainerIo;
  readonly processes: ProcessSet;
  readonly limiter: ContainerLimiter;
  readonly control?: StandInControl;
  injected?: ContainerReading["injected"];
}

/**
 * Reads the end of the termination message. The descriptor was opened before the container ran, so the file cannot
 * have been replaced by a link.
 */
function readMessage(fd: number): string {
  const { size } = fstatSync(fd);
  const bytes = Buffer.alloc(Math.min(size, MAX_MESSAGE_BYTES));
  return bytes.toString("utf8", 0, readSync(fd, bytes, 0, bytes.length, size - bytes.length));
}

/** A single run of a container, from its start to its exit status and log. A restart makes a new one. */
export class Container {
  readonly log: ContainerLog;
  running?: RunningState;
  startedAtMs: number;
  private resources: ResourcesInit;
  private exit?: ContainerExitInit;
  private violation?: LimitViolation;
  private user?: ContainerStatusInit["user"];
  private ignored: IgnoredField[] = [];
  private stopSignal: NodeJS.Signals | number = "SIGTERM";
  private listening = false;
  private terminating = false;
  private exited: Promise<void> = Promise.resolve();

  constructor(
    private readonly node: RuntimeContext,
    readonly id: string,
    readonly spec: ContainerSpec,
    private readonly imageId: string,
    readonly folder: string,
  ) {
    mkdirSync(folder, { recursive: true });
    this.log = new ContainerLog(node, join(folder, "log"));
    this.resources = spec.resources ?? {};
    this.startedAtMs = node.clock.now().epochMs;
  }

  get status(): ContainerStatusInit {
    const { id, imageId, startedAtMs, exit, resources, user, ignored, listening } = this;
    const { podUid, name, attempt, image } = this.spec;
    return {
      id,
      podUid,
      name,
      attempt,
      image,
      imageId,
      startedAtMs,
      exit,
      resources,
      user,
      ignored,
      listening,
    };
  }

  /**
   * Starts the program. If it cannot be run, the container exits with StartError. The promise rejects only if a
   * retry could help.
   */
  async start(
    sandbox: Sandbox,
    { program, ...request }: Pick<LaunchRequest, "program" | "imageUser" | "mounts" | "target">,
  ): Promise<void> {
    const { spec, folder } = this;
    // A single pipe keeps the log's lines in order. Only a container with stdin, which is meant for attaching to, gets
    // a separate stderr.
    const io = await openContainerIo(this.node, {
      stdin: spec.stdin,
      tty: spec.tty,
      separateErrors: spec.stdin,
    }).catch((error: unknown) => {
      this.log.close();
      throw error;
    });
    const file = join(folder, "termination-log");
    const messageFd = openSync(file, "w+");
    // The container may run as any user.
    fchmodSync(messageFd, 0o666);
    if (program.notice) this.log.write(Buffer.from(`${program.notice}\n`));
    for (const output of outputsOf(io)) this.log.collect(output);
    const control = program.hasControlChannel ? { [CONTROL_FD_VARIABLE]: String(CONTROL_FD) } : undefined;
    try {
      const launched = await sandbox.launch({
        id: this.id,
        program: { ...program, env: { ...program.env, ...control } },
        ...request,
        security: spec.security ?? {},
        workingDir: spec.workingDir || program.image?.workingDir || "/",
        readOnlyRoot: spec.readOnlyRoot,
        resources: this.resources,
        folder,
        terminationMessage: spec.terminationMessagePath
          ? { file, path: spec.terminationMessagePath }
          : undefined,
        stdio: io.stdio,
      });
      this.user = launched.user && { ...launched.user, groups: [...launched.user.groups] };
      this.ignored = [...(launched.ignored ?? [])];
      this.stopSignal = program.image?.stopSignal ?? this.stopSignal;
      this.exited = this.supervise({ program: launched, env: program.env, io }, messageFd);
    } catch (error) {
      closeSync(messageFd);
      io.close();
      this.log.close();
      if (error instanceof UserError) throw refusal(error.message);
      this.recordExit(failedStart(messageOf(error)));
    } finally {
      io.closeChildEnds();
    }
  }

  /**
   * Sends the stop signal once, and SIGKILL when the earliest grace period of any caller ends. Resolves when the container
   * has exited.
   */
  async stop(graceMs: number): Promise<void> {
    if (this.running && graceMs > 0 && !this.terminating) signal(this.running.program.pid, this.stopSignal);
    this.terminating = true;
    const timer = this.node.clock.after(realMs(Math.max(0, graceMs)), () => this.running?.processes.kill());
    await this.exited;
    timer.cancel();
  }

  /** Reports the container as listening if it is within `listeningWatchMs`, and while `isAloneInNetwork` holds. */
  async watchForListening(isAloneInNetwork: () => boolean): Promise<void> {
    const { clock, broadcast } = this.node;
    const ports = Math.max(1, this.spec.ports.filter(({ protocol }) => protocol === PortProtocol.TCP).length);
    const endMs = clock.monotonicMs() + this.spec.listeningWatchMs;
    while (clock.monotonicMs() < endMs) {
      await clock.sleep(LISTENING_CHECK_PERIOD);
      if (!this.running || !isAloneInNetwork()) return;
      this.listening = isListeningAndIdle(this.running.program.pid, ports);
      if (this.listening) return broadcast({ containers: [this.status] });
    }
  }

  /** Resolves once the container has exited. */
  ended(): Promise<void> {
    return this.exited;
  }

  resize(resources: ResourcesInit): void {
    this.resources = resources;
    if (this.running) this.node.enforcer.resize(this.running.limiter, resources);
    this.node.broadcast({ containers: [this.status] });
  }

  private async supervise(
    started: Pick<RunningState, "program" | "env" | "io">,
    messageFd: number,
  ): Promise<void> {
    const { program, io } = started;
    const { clock, enforcer, processIndex } = this.node;
    const processes = new ProcessSet(processIndex, program.onGroups);
    if (program.mountNamespace) processes.addNamespace(program.mountNamespace, program.pid);
    processes.addLeader(program.pid);
    const { podUid, podResources, oomScoreAdj } = this.spec;
    const { memoryFolders = [], cgroupFiles } = program;
    const spec = { podUid, podResources, oomScoreAdj, memoryFolders, cgroupFiles };
    const limiter = enforcer.add(processes, this.resources, spec, (violation) => {
      this.violation ??= violation;
      processes.kill();
    });
    this.startedAtMs = clock.now().epochMs;
    this.running = {
      ...started,
      processes,
      limiter,
      control: program.control && new StandInControl(program.control),
    };

    let code = await program.exitCode;
    this.running = undefined;
    processes.kill();
    if (enforcer.remove(limiter).ranOutOfMemory) {
      this.violation ??= "memory";
      code = SIGKILL_EXIT_CODE;
    }
    processes.close();
    program.control?.destroy();

    const giveUp = clock.after(LAST_OUTPUT_TIMEOUT, io.close);
    for (const output of outputsOf(io)) if (!output.closed) await once(output, "close").catch(() => {});
    giveUp.cancel();
    io.close();
    this.log.close();
    const systemOomPid = this.violation === "node-memory" ? program.pid : undefined;
    const status = exitStatusOf(code, this.violation, readMessage(messageFd), enforcer.caps);
    this.recordExit({ ...status, systemOomPid });
    closeSync(messageFd);
    this.node.broadcast({ containers: [this.status] });
  }

  private recordExit(status: ExitStatus): void {
    const { clock, metrics } = this.node;
    this.exit = { ...status, finishedAtMs: clock.now().epochMs };
    counter(metrics, "kubedrill_container_exits_total", "Containers that have ended.", ["reason"]).inc({
      reason: status.reason,
    });
  }
}
