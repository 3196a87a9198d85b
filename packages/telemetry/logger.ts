import { writeSync } from "node:fs";
import { pino, type Logger } from "pino";
import { errnoOf, messageOf } from "#base/errors";

const STDOUT = 1;

/** Writes some or all of the bytes, and returns how many it wrote. */
type Write = (bytes: Buffer) => number;

function writeAll(write: Write, text: string): void {
  for (let rest = Buffer.from(text); rest.length > 0;) {
    try {
      rest = rest.subarray(write(rest));
    } catch (error) {
      // Only a pipe says this, while its reader catches up.
      if (errnoOf(error) !== "EAGAIN") throw error;
    }
  }
}

/**
 * Creates a logger. A line that cannot be written, as on a full disk, is dropped and never fails its caller. The log
 * says how many were dropped once it can be written again. `whenDue` says when to write the lines that have gathered,
 * which by default is at once.
 */
export function createLogger(
  component: string,
  write: Write = (bytes) => writeSync(STDOUT, bytes),
  whenDue: (flush: () => void) => void = (flush) => flush(),
): Logger {
  const options = { base: { component }, level: process.env.KUBEDRILL_LOG_LEVEL ?? "info" };
  // The last line before a gap may have been cut short, so the note starts a new one.
  const gaps = pino({ ...options, level: "warn" }, { write: (line) => writeAll(write, `\n${line}`) });
  let gap: { readonly lines: number; readonly reason: string } | undefined;
  const unwritten: string[] = [];
  const flush = (): void => {
    const lines = unwritten.splice(0);
    try {
      if (gap) gaps.warn(gap, "some lines of this log could not be written");
      gap = undefined;
      writeAll(write, lines.join(""));
    } catch (error) {
      gap = { lines: (gap?.lines ?? 0) + lines.length, reason: messageOf(error) };
    }
  };
  return pino(options, {
    write(line) {
      unwritten.push(line);
      if (unwritten.length === 1) whenDue(flush);
    },
  });
}

/**
 * Creates a logger that writes the lines of one callback together, before the process handles anything else. A busy
 * component logs hundreds in one. A SIGKILL loses only those of the callback that it interrupts.
 */
export function createBatchingLogger(component: string): Logger {
  let isExiting = false;
  let flushLatest: (() => void) | undefined;
  process.on("exit", () => {
    isExiting = true;
    flushLatest?.();
  });
  return createLogger(component, undefined, (flush) => {
    flushLatest = flush;
    if (isExiting) flush();
    else process.nextTick(flush);
  });
}
