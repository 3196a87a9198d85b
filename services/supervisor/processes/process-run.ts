import { spawn, type ChildProcess, type StdioOptions } from "node:child_process";
import { closeSync, fstatSync } from "node:fs";
import type { Socket } from "node:net";
import { signal } from "#host/signal";
import type { ToComponent, ToSupervisor } from "#protocol/messages/launch";
import { searchPath } from "#toolbox/programs";
import type { Place } from "../site/site.ts";
import { appendToLog, lastWords, openLog } from "./log-files.ts";

/** Beyond this a process is not reading, as when it is frozen, and more would only pile up. */
const MAX_UNSENT_MESSAGES = 1024;

export interface RunSpec {
  readonly place: Place;
  readonly command: readonly string[];
  readonly logFile: string;
  /** For a program that is not ours, and so sends no messages: what it prints once it is usable. */
  readonly readyText?: string;
}

export type MessageListener = (message: ToSupervisor, socket?: Socket) => void;

/** One life of a component. */
export interface Run {
  /** Says how it ended. */
  readonly exited: Promise<string>;
  readonly pid: number | undefined;
  /** False if the message was not taken. */
  send(message: ToComponent, socket?: Socket): boolean;
  signal(name: NodeJS.Signals): void;
}

/** A life as a process of its own. */
export class ProcessRun implements Run {
  readonly exited: Promise<string>;
  private readonly child: ChildProcess;
  private failure: string | undefined;
  private over = false;
  private unsent = 0;

  constructor(
    private readonly spec: RunSpec,
    commandPrefix: readonly string[],
    onMessage: MessageListener,
  ) {
    const { logFile, readyText } = spec;
    const [program = "", ...args] = [...commandPrefix, ...spec.command];
    const log = openLog(logFile);
    const logStart = fstatSync(log).size;
    const stdio: StdioOptions = [
      "ignore",
      log,
      readyText ? "pipe" : log,
      readyText ? "ignore" : "ipc",
      "pipe",
    ];
    // In a session of its own, so that the only signals that it gets are ours.
    this.child = spawn(program, args, { stdio, detached: true, env: { ...process.env, PATH: searchPath() } });
    closeSync(log);

    this.child.on("message", (message: ToSupervisor, socket) => {
      if (message.type === "failed") this.failure = message.message;
      onMessage(message, socket as Socket | undefined);
    });
    this.child.stderr?.on("data", (chunk: Buffer) => {
      appendToLog(logFile, chunk);
      if (readyText && chunk.includes(readyText)) onMessage({ type: "ready" });
    });

    const lifeline = (this.child.stdio[4] as Socket | undefined)?.on("error", () => {});
    this.exited = new Promise((resolve) => {
      const end = (how: string): void => {
        this.over = true;
        lifeline?.end("\n");
        // Its last message may still be unread.
        setImmediate(() => resolve(this.failure ?? how + lastWords(logFile, logStart)));
      };
      this.child.once("error", (error) => end(error.message));
      this.child.once("exit", (code, killer) => end(killer ? `killed by ${killer}` : `exit code ${code}`));
    });
  }

  get pid(): number | undefined {
    return this.over || !this.child.pid ? undefined : this.spec.place.commandPid(this.child.pid);
  }

  send(message: ToComponent, socket?: Socket): boolean {
    if (!this.child.connected || this.unsent >= MAX_UNSENT_MESSAGES) return false;
    this.unsent++;
    this.child.send(message, socket, (error) => {
      this.unsent--;
      if (error) socket?.destroy();
    });
    return true;
  }

  signal(name: NodeJS.Signals): void {
    if (this.over || !this.child.pid) return;
    // Before the command has an id, its group is the only way to be sure of reaching it.
    signal(this.pid ?? -this.child.pid, name);
  }
}
