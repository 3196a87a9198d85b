import {
  appendFileSync,
  closeSync,
  ftruncateSync,
  openSync,
  readFileSync,
  readSync,
  statSync,
} from "node:fs";
import { copyFile, stat } from "node:fs/promises";
import { devNull } from "node:os";
import type { ComponentDeps } from "#base/component-deps";
import { realSeconds } from "#base/time";
import { isOutOfRoom } from "#host/disk-space";
import type { StateFolder } from "#state/state-folder";

const MAX_LOG_BYTES = 16 * 2 ** 20;
const MAX_LATE_BYTES = 4 * 2 ** 20;
const TAIL_BYTES = 4096;
const CHECK_PERIOD = realSeconds(30);

/** Opens a log for appending. If it cannot be created on a full disk, the process starts without one. */
export function openLog(file: string): number {
  try {
    return openSync(file, "a", 0o600);
  } catch (error) {
    if (!isOutOfRoom(error)) throw error;
    return openSync(devNull, "a");
  }
}

export function appendToLog(file: string, output: Buffer): void {
  try {
    appendFileSync(file, output, { mode: 0o600 });
  } catch {
    // A full disk costs these lines, not the supervisor.
  }
}

/** Copies a full log aside and empties it in place, because components append straight to their files. */
export async function rotateIfFull(file: string, maxBytes = MAX_LOG_BYTES): Promise<void> {
  if ((await stat(file)).size <= maxBytes) return;
  const older = `${file}.1`;
  await copyFile(file, older);
  // Lines written during the copy are moved synchronously, which leaves only microseconds in which one can be lost.
  const fd = openSync(file, "r+");
  const late = Buffer.alloc(MAX_LATE_BYTES);
  try {
    const length = readSync(fd, late, 0, late.length, statSync(older).size);
    appendFileSync(older, late.subarray(0, length));
    ftruncateSync(fd);
  } finally {
    closeSync(fd);
  }
}

export function keepLogsBounded(folder: StateFolder, { clock, log }: ComponentDeps): void {
  clock.every(CHECK_PERIOD, () => {
    for (const component of folder.loggedComponents()) {
      rotateIfFull(folder.logOf(component)).catch((err: unknown) => log.warn({ err }, "cannot rotate a log"));
    }
  });
}

/** Finds the error that a process printed as it crashed, and returns it in brackets, or else an empty string. */
export function crashMessageIn(file: string, fromByte: number): string {
  try {
    const written = readFileSync(file).subarray(fromByte);
    // Whole lines only: the middle of a log entry can look like a crash.
    const start = written.length > TAIL_BYTES ? written.lastIndexOf("\n", -TAIL_BYTES) + 1 : 0;
    const lines = written.subarray(start).toString().split("\n").slice(-30);
    const errorLine = lines.findLast((line) => /^\w*Error\b|\[FTL\]|^[\w-]+: /.test(line));
    return errorLine ? ` (${errorLine.slice(0, 300)})` : "";
  } catch {
    return "";
  }
}
