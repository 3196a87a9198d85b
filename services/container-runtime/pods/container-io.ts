// A program's stdin, stdout and stderr, as pipes or as a terminal.
import type { Readable, Writable } from "node:stream";
import type { TerminalSizeInit } from "#proto/node";
import type { Stdio, TerminalSize } from "../sandbox/sandbox.ts";
import type { RuntimeContext } from "./runtime-context.ts";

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

const sizeOf = (size?: TerminalSizeInit | null): TerminalSize => ({
  columns: size?.columns || 80,
  rows: size?.rows || 24,
});

export async function openContainerIo(
  { pipes, isolator }: Pick<RuntimeContext, "pipes" | "isolator">,
  request: IoRequest,
): Promise<ContainerIo> {
  if (request.tty) {
    const { input, resize, ...terminal } = await isolator.openTerminal(sizeOf(request.size));
    return { ...terminal, input: request.stdin ? input : undefined, resize: (size) => resize(sizeOf(size)) };
  }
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
