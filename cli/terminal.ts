import type { Output } from "#base/output";
import { printable } from "#base/text";

const CLEAR_LINE = "\r\x1b[K";

/** Writes a line of a command's result to stdout. */
export function print(text: string): void {
  process.stdout.write(`${printable(text)}\n`);
}

export const printJson = (value: unknown): void => print(JSON.stringify(value, null, 2));

/** Writes progress or advice to stderr, so that it stays out of a result that is piped on. */
export function remark(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

/** Redraws one line on a terminal, and does nothing elsewhere. Empty text clears the line. */
export function showProgress(text: string): void {
  const { isTTY, columns } = process.stderr;
  if (!isTTY) return;
  const line = printable(text).replace(/\s/g, " ");
  process.stderr.write(CLEAR_LINE + line.slice(0, (columns || 80) - 1));
}

/** The `Output` that writes to this process's stdout and stderr. */
export const terminalOutput = (): Output => ({
  print,
  remark,
  showProgress: process.stderr.isTTY ? showProgress : undefined,
});
