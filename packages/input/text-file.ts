import { closeSync, openSync, readSync } from "node:fs";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { errnoOf, messageOf, UserError } from "#base/errors";

const MAX_BYTES = 8 * 2 ** 20;

const REASONS: Readonly<Record<string, string>> = {
  ENOENT: "there is no such file",
  EISDIR: "it is a folder",
  EACCES: "permission denied",
};

/** UTF-8, or what a byte order mark says. The result has no such mark, and has plain line ends. */
export function decodeText(bytes: Uint8Array): string {
  let text: string;
  try {
    text = new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error("it is not UTF-8 text, nor UTF-16 with a byte order mark; save it as UTF-8");
  }
  return text.replace(/\r\n?/g, "\n");
}

export const readTextFile = (path: string): string => reading(path, decodeText);
export const readBinaryFile = (path: string): Uint8Array => reading(path, (bytes) => bytes);

function reading<T>(path: string, decode: (bytes: Uint8Array) => T): T {
  try {
    return decode(readBounded(path));
  } catch (error) {
    throw new UserError(`cannot read ${path}: ${REASONS[errnoOf(error) ?? ""] ?? messageOf(error)}`);
  }
}

/** By reading, not by asking its size, so that pipes work and are bounded too. */
function readBounded(path: string): Uint8Array {
  const buffer = Buffer.allocUnsafe(MAX_BYTES + 1);
  const file = openSync(path, "r");
  try {
    let length = 0;
    for (let read = 1; read > 0; length += read)
      read = readSync(file, buffer, length, buffer.length - length, null);
    if (length > MAX_BYTES) throw new Error(`it is over ${MAX_BYTES / 2 ** 20} MiB`);
    return buffer.subarray(0, length);
  } finally {
    closeSync(file);
  }
}
