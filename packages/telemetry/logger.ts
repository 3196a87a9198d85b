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
 * Creates a logger that writes each line at once, so that a SIGKILL loses none. A line that cannot be written, as on
 * a full disk, is dropped and never fails its caller. The log says how many were dropped once it can be written
 * again.
 */
export function createLogger(component: string, write: Write = (bytes) => writeSync(STDOUT, bytes)): Logger {
  const options = { base: { component }, level: process.env.KUBEDRILL_LOG_LEVEL ?? "info" };
  // The last line before a gap may have been cut short, so the note starts a new one.
  const gaps = pino({ ...options, level: "warn" }, { write: (line) => writeAll(write, `\n${line}`) });
  let gap: { readonly lines: number; readonly reason: string } | undefined;
  return pino(options, {
    write(line) {
      try {
        if (gap) gaps.warn(gap, "some lines of this log could not be written");
        gap = undefined;
        writeAll(write, line);
      } catch (error) {
        gap = { lines: (gap?.lines ?? 0) + 1, reason: messageOf(error) };
      }
    },
  });
}
