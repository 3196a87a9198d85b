// Starts the helper process that holds a terminal's master side. See terminal/main.ts.
import { spawn, type ChildProcess } from "node:child_process";
import type { Readable, Writable } from "node:stream";
import type { TerminalReply } from "#protocol/messages/runtime-helpers";
import { refusal, type RpcError } from "#transport/rpc";
import { helperCommand } from "../processes/helpers.ts";
import { TOOL_ENV } from "../processes/tools.ts";
import type { Terminal, TerminalSize } from "./sandbox.ts";

export interface TerminalHelper extends Omit<Terminal, "stdio" | "closeChildEnds"> {
  readonly helper: ChildProcess;
  /** Resolves once the helper has a terminal, or with undefined if it exits first. */
  readonly reply: Promise<TerminalReply | undefined>;
}

export const cannotOpenTerminal = (): RpcError =>
  refusal("could not open a terminal: see the container runtime's log");

/** `prefix` is a command that prepares for the helper and then execs it. It may use descriptor 4, which is a pipe. */
export function startTerminalHelper(size: TerminalSize, prefix: readonly string[] = []): TerminalHelper {
  const [program = "", ...args] = [...prefix, ...helperCommand("terminal")];
  const helper = spawn(program, args, { stdio: ["pipe", "pipe", "inherit", "ipc", "pipe"], env: TOOL_ENV });
  const input = helper.stdin as Writable;
  const output = helper.stdout as Readable;
  const resize = (next: TerminalSize): void => void helper.send(next, () => {});
  input.on("error", () => input.destroy());
  resize(size);
  return {
    helper,
    input,
    output,
    resize,
    reply: new Promise((resolve) => {
      helper.once("message", resolve);
      for (const event of ["exit", "error"]) helper.on(event, () => resolve(undefined));
    }),
    close(): void {
      helper.kill("SIGKILL");
      output.destroy();
    },
  };
}
