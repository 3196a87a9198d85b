import { once } from "node:events";
import { closeSync, fstatSync, mkdirSync, openSync, readSync } from "node:fs";
import { join } from "node:path";
import { messageOf, UserError } from "#base/errors";
import { realMs } from "#base/time";
import type { ContainerExitInit, ContainerSpec, ContainerStatusInit, ResourcesInit } from "#proto/node";
import { CONTROL_FD_VARIABLE } from "#protocol/messages/stand-in";
import { counter } from "#telemetry/metrics";
import { refusal } from "#transport/rpc";
import { endingOf, failedStart, type Ending } from "./exit-status.ts";
import type { Environment, Program } from "../images/image-service.ts";
import { StandInControl } from "../images/stand-in-control.ts";
import type { Breach, Limited } from "../limits/container-limiter.ts";
import { ContainerLog } from "../logs/container-log.ts";
import type { NodeContext } from "./runtime-context.ts";
import { ProcessSet } from "../processes/process-set.ts";
import { signal } from "../processes/process-table.ts";
import { CONTROL_FD, type RunningProgram, type Sandbox, type VolumeMount } from "../sandbox/sandbox.ts";
import { openConsole, outputsOf, type Console } from "./container-io.ts";

const MAX_MESSAGE_BYTES = 4096;
/** Without namespaces, a process that slipped away could hold the output open for ever. */
const LAST_OUTPUT_WAIT = realMs(1000);

/** What a container has only while it runs. */
export interface Live {
  readonly program: RunningProgram;
  readonly env: Environment;
  readonly io: Console;
  readonly processes: ProcessSet;
  readonly limited: Limited;
  readonly control?: StandInControl;
}

/** Reads through a descriptor opened before the container ran, so it cannot have become a link. */
function readMessage(fd: number): string {
  const { size } = fstatSync(fd);
  const bytes = Buffer.alloc(Math.min(size, MAX_MESSAGE_BYTES));
  return bytes.toString("utf8", 0, readSync(fd, bytes, 0, bytes.length, size - bytes.length));
}

/** One run of one container, from its start to its exit status and log. */
export class Container {
  readonly log: ContainerLog;
  live?: Live;
  startedAtMs: number;
  private resources: ResourcesInit;
  private exit?: ContainerExitInit;
  private breach?: Breach;
  private terminating = false;
  private exited: Promise<void> = Promise.resolve();

  constructor(
    private readonly node: NodeContext,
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
    const { id, imageId, startedAtMs, exit, resources } = this;
    const { podUid, name, attempt, image } = this.spec;
    return { id, podUid, name, attempt, image, imageId, startedAtMs, exit, resources };
  }

  /** A program that cannot be run leaves it exited. It rejects only if trying again could help. */
  async start(sandbox: Sandbox, program: Program, mounts: readonly VolumeMount[]): Promise<void> {
    const { spec, folder } = this;
    // One pipe keeps the lines of a log in order. Only what is made to be attached to gets two.
    const io = await openConsole(this.node.pipes, {
      stdin: spec.stdin,
      tty: spec.tty,
      separateErrors: spec.stdin,
    }).catch((error: unknown) => {
      this.log.close();
      throw error;
    });
    const file = join(folder, "termination-log");
    const messageFd = openSync(file, "w+");
    if (program.notice) this.log.write(Buffer.from(`${program.notice}\n`));
    for (const output of outputsOf(io)) this.log.collect(output);
    const control = program.controlled ? { [CONTROL_FD_VARIABLE]: String(CONTROL_FD) } : undefined;
    try {
      const running = await sandbox.launch({
        id: this.id,
        program: { ...program, env: { ...program.env, ...control } },
        workingDir: spec.workingDir || "/",
        mounts,
        readOnlyRoot: spec.readOnlyRoot,
        folder,
        terminationMessage: spec.terminationMessagePath
          ? { file, path: spec.terminationMessagePath }
          : undefined,
        stdio: io.stdio,
      });
      this.exited = this.supervise({ program: running, env: program.env, io }, messageFd);
    } catch (error) {
      closeSync(messageFd);
      io.close();
      this.log.close();
      if (error instanceof UserError) throw refusal(error.message);
      this.record(failedStart(messageOf(error)));
    } finally {
      io.handedOver();
    }
  }

  /** SIGTERM once, and SIGKILL when any caller's grace period ends. */
  async stop(graceMs: number): Promise<void> {
    if (this.live && graceMs > 0 && !this.terminating) signal(this.live.program.pid, "SIGTERM");
    this.terminating = true;
    const timer = this.node.clock.after(realMs(Math.max(0, graceMs)), () => this.live?.processes.kill());
    await this.exited;
    timer.cancel();
  }

  /** Resolves once it has exited. */
  ended(): Promise<void> {
    return this.exited;
  }

  resize(resources: ResourcesInit): void {
    this.resources = resources;
    if (this.live) this.live.limited.resources = resources;
    this.node.announce({ containers: [this.status] });
  }

  private async supervise(started: Pick<Live, "program" | "env" | "io">, messageFd: number): Promise<void> {
    const { program, io } = started;
    const { clock, enforcer, index } = this.node;
    const processes = new ProcessSet(index, program.onGroups);
    processes.addLeader(program.pid);
    const limited = enforcer.add(processes, this.resources, this.spec, (breach) => {
      this.breach ??= breach;
      processes.kill();
    });
    this.startedAtMs = clock.now().epochMs;
    this.live = {
      ...started,
      processes,
      limited,
      control: program.control && new StandInControl(program.control),
    };

    const code = await program.exitCode;
    this.live = undefined;
    processes.kill();
    enforcer.remove(limited);
    processes.close();
    program.control?.destroy();

    const giveUp = clock.after(LAST_OUTPUT_WAIT, io.close);
    for (const output of outputsOf(io)) if (!output.closed) await once(output, "close").catch(() => {});
    giveUp.cancel();
    io.close();
    this.log.close();
    const systemOomPid = this.breach === "node-memory" ? program.pid : undefined;
    this.record({ ...endingOf(code, this.breach, readMessage(messageFd)), systemOomPid });
    closeSync(messageFd);
    this.node.announce({ containers: [this.status] });
  }

  private record(ending: Ending): void {
    const { clock, metrics } = this.node;
    this.exit = { ...ending, finishedAtMs: clock.now().epochMs };
    counter(metrics, "kubedrill_container_exits_total", "Containers that have ended.", ["reason"]).inc({
      reason: ending.reason,
    });
  }
}
