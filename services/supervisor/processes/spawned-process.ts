import { spawn, type ChildProcess, type StdioOptions } from "node:child_process";
import { closeSync, fstatSync } from "node:fs";
import type { Socket } from "node:net";
import type { Clock } from "#base/clock";
import { signal } from "#host/signal";
import type { LaunchMessage, ToComponent, ToSupervisor } from "#protocol/messages/parent-channel";
import type { Address } from "#protocol/names/network";
import { searchPath } from "#toolbox/programs";
import type { ProcessListener, ProcessSignal, RunningProcess } from "../components/component-runner.ts";
import type { CommandWrapper } from "../machines/machines.ts";
import { appendToLog, crashMessageIn, openLog } from "./log-files.ts";

/** A process with this many sockets waiting is not reading, as when it is frozen, and more would only pile up. */
const MAX_UNSENT_CONNECTIONS = 1024;
/** The descriptor of the pipe whose closing tells the process's watcher that the supervisor is gone. */
const LIFELINE_FD = 4;

export interface SpawnOptions {
  /** The whole command, with the machine's prefix. */
  readonly command: readonly string[];
  readonly machine: CommandWrapper;
  readonly logFile: string;
  readonly launchMessage?: LaunchMessage;
  /** For a third-party program, which has no IPC channel: the text that it prints once it is usable. */
  readonly readyText?: string;
}

/** A child process of the supervisor, and the supervisor's end of the IPC channel to it. */
export class SpawnedProcess implements RunningProcess {
  readonly exited: Promise<string>;
  private readonly child: ChildProcess;
  /** The reason that the process gave for failing. */
  private failure: string | undefined;
  private hasExited = false;
  private unsentConnections = 0;

  constructor(
    private readonly options: SpawnOptions,
    listener: ProcessListener,
    clock: Clock,
  ) {
    const { logFile, launchMessage, readyText } = options;
    const [program = "", ...args] = options.command;
    const log = openLog(logFile);
    const logStart = fstatSync(log).size;
    const stdio: StdioOptions = readyText
      ? ["ignore", log, "pipe", "ignore", "pipe"]
      : ["ignore", log, log, "ipc", "pipe"];
    // The process gets a session of its own, so that only the supervisor signals it.
    this.child = spawn(program, args, { stdio, detached: true, env: { ...process.env, PATH: searchPath() } });
    closeSync(log);

    this.child.on("message", (message: ToSupervisor, socket) => {
      if (message.type === "ready") listener.onReady();
      else if (message.type === "failed") this.failure = message.message;
      else if (socket) listener.onConnection(socket as Socket, message.target);
    });
    this.child.stderr?.on("data", (chunk: Buffer) => {
      appendToLog(logFile, chunk);
      if (readyText && chunk.includes(readyText)) listener.onReady();
    });

    const lifeline = (this.child.stdio[LIFELINE_FD] as Socket | undefined)?.on("error", () => {});
    this.exited = new Promise((resolve) => {
      const onExit = (cause: string): void => {
        this.hasExited = true;
        lifeline?.end("\n");
        // The process's last message may still be unread.
        clock.nextTurn(() => resolve(this.failure ?? cause + crashMessageIn(logFile, logStart)));
      };
      this.child.once("error", (error) => onExit(error.message));
      this.child.once("exit", (code, name) => onExit(name ? `killed by ${name}` : `exit code ${code}`));
    });

    // If the message cannot be sent the process has died, and `exited` says why.
    if (launchMessage && this.child.connected) this.child.send(launchMessage, () => {});
  }

  get pid(): number | undefined {
    return this.hasExited || !this.child.pid ? undefined : this.options.machine.commandPid(this.child.pid);
  }

  handConnection(socket: Socket, target: Address): boolean {
    if (!this.child.connected || this.unsentConnections >= MAX_UNSENT_CONNECTIONS) return false;
    this.unsentConnections++;
    this.child.send({ type: "connection", target } satisfies ToComponent, socket, (error) => {
      this.unsentConnections--;
      if (error) socket.destroy();
    });
    return true;
  }

  signal(name: ProcessSignal): void {
    if (this.hasExited || !this.child.pid) return;
    // Before the command has an id, its process group is the only way to be sure of reaching it.
    signal(this.pid ?? -this.child.pid, name);
  }
}
