// A program's stdin, stdout and stderr, as pipes or as a terminal.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, openSync } from "node:fs";
import type { Readable, Writable } from "node:stream";
import type { TerminalSizeInit } from "#proto/node";
import type { TerminalReply, TerminalRequest } from "#protocol/messages/runtime-helpers";
import { refusal } from "#transport/rpc";
import { helperCommand } from "../processes/helpers.ts";
import type { Pipes } from "../processes/pipes.ts";
import type { Stdio } from "../sandbox/sandbox.ts";

export interface ContainerIo {
  /** The descriptors to give to the program. */
  readonly stdio: Stdio;
  /** Closes the runtime's copies of `stdio`. Call it once the program has its own. */
  readonly closeChildEnds: () => void;
  readonly input?: Writable;
  readonly output: Readable;
  /** The program's stderr. Absent if stderr goes to `output`. */
  readonly errors?: Readable;
  readonly resize?: (size: TerminalSizeInit) => void;
  /** Closes the runtime's ends, which hangs up a terminal or breaks the pipes. */
  readonly close: () => void;
}

export interface IoRequest {
  readonly stdin: boolean;
  readonly tty: boolean;
  readonly separateErrors: boolean;
  readonly size?: TerminalSizeInit | null;
}

const sizeOf = (size?: TerminalSizeInit | null): TerminalRequest => ({
  columns: size?.columns || 80,
  rows: size?.rows || 24,
});

async function openTerminal({ stdin, size }: IoRequest): Promise<ContainerIo> {
  const [node, script] = helperCommand("terminal");
  const helper = spawn(node, [script], { stdio: ["pipe", "pipe", "inherit", "ipc"], env: {} });
  const send = (request: TerminalRequest | "release"): void => {
    helper.send(request, () => {});
  };
  send(sizeOf(size));
  const [reply] = (await Promise.race([once(helper, "message"), once(helper, "exit")])) as unknown[];
  const device = (reply as TerminalReply | null)?.device;
  const { stdin: input, stdout: output } = helper;
  if (!device || !input || !output) {
    throw refusal("could not open a terminal: see the container runtime's log");
  }
  const fd = openSync(device, constants.O_RDWR | constants.O_NOCTTY);
  send("release");
  input.on("error", () => input.destroy());
  return {
    stdio: { input: fd, output: fd, errors: fd, terminal: device },
    closeChildEnds: () => closeSync(fd),
    input: stdin ? input : undefined,
    output,
    resize: (next) => send(sizeOf(next)),
    close(): void {
      helper.kill("SIGKILL");
      output.destroy();
    },
  };
}

export async function openContainerIo(pipes: Pipes, request: IoRequest): Promise<ContainerIo> {
  if (request.tty) return openTerminal(request);
  const input = request.stdin ? await pipes.openInput() : undefined;
  const output = await pipes.open();
  const errors = request.separateErrors ? await pipes.open() : undefined;
  return {
    stdio: {
      input: input?.childEnd.stdio,
      output: output.childEnd.stdio,
      errors: (errors ?? output).childEnd.stdio,
    },
    closeChildEnds(): void {
      for (const pipe of [input, output, errors]) pipe?.childEnd.close();
    },
    input: input?.writer,
    output: output.reader,
    errors: errors?.reader,
    close(): void {
      for (const stream of [input?.writer, output.reader, errors?.reader]) stream?.destroy();
    },
  };
}

export const outputsOf = ({ output, errors }: ContainerIo): Readable[] =>
  errors ? [output, errors] : [output];
