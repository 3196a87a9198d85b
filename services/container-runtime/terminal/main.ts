// Holds the master side of one pseudo-terminal, and relays it to stdin and stdout. It is a process of its own
// because that descriptor cannot be closed on exec: in the runtime, every later container would inherit it.
// Its argument is the descriptor of a master that it was given. Without one, it opens a new terminal.
import { closeSync, readSync, writeSync } from "node:fs";
import { createRequire } from "node:module";
import { ReadStream } from "node:tty";
import { errnoOf } from "#base/errors";
import { systemClock } from "#base/system-clock";
import { realMs } from "#base/time";
import type { TerminalReply, TerminalRequest } from "#protocol/messages/runtime-helpers";

interface NativePty {
  open(columns: number, rows: number): { master: number; slave: number; pty: string };
  resize(master: number, columns: number, rows: number): void;
}

const STDOUT = 1;
const FULL_RETRY = realMs(5);

// The native module is loaded directly, because the package's wrapper either starts the program itself or reads its
// input.
const native = createRequire(process.argv[1] ?? "")(
  `@lydell/node-pty-${process.platform}-${process.arch}/pty.node`,
) as NativePty;

/**
 * Copies stdin to the terminal. Node's own stream would spin on a full terminal, and never read the output that
 * blocks it.
 */
async function relayInput(master: number): Promise<void> {
  const clock = systemClock();
  for await (const data of process.stdin as AsyncIterable<Buffer>) {
    for (let written = 0; written < data.length;) {
      try {
        written += writeSync(master, data, written);
      } catch (error) {
        if (errnoOf(error) !== "EAGAIN") return;
        await clock.sleep(FULL_RETRY);
      }
    }
  }
}

/** Writes the terminal's output synchronously, so that nothing is left in a buffer when the terminal closes. */
function relayOutput(data: Buffer): void {
  try {
    for (let written = 0; written < data.length;) written += writeSync(STDOUT, data, written);
  } catch {
    process.exit();
  }
}

/**
 * Relays the output that is left after a hang-up. libuv takes a short read for the last one, but a terminal gives
 * only 4 KiB at a time.
 */
function relayRest(master: number): void {
  try {
    for (;;) {
      const data = Buffer.allocUnsafe(2 ** 12);
      const length = readSync(master, data);
      if (length === 0) return;
      relayOutput(data.subarray(0, length));
    }
  } catch {
    // A terminal reports the end of its output with EIO.
  }
}

process.once("message", ({ columns, rows }: TerminalRequest) => {
  const given = process.argv[2];
  const { master, slave, pty } = given
    ? { master: Number(given), slave: -1, pty: "" }
    : native.open(columns, rows);
  process.on("message", (request: TerminalRequest | "release") => {
    if (request === "release") closeSync(slave);
    else if (!output.destroyed) native.resize(master, request.columns, request.rows);
  });
  const output = new ReadStream(master);
  output.prependListener("end", () => relayRest(master));
  output
    .on("data", relayOutput)
    .on("error", () => {})
    .on("close", () => process.exit());
  void relayInput(master);
  process.send?.({ device: pty } satisfies TerminalReply);
});
process.on("disconnect", () => process.exit());
