// Reads `run.json`, and refuses a file that is damaged or of a newer format.
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { messageOf, UserError } from "#base/errors";
import { RECORD_FILE, RECORD_FORMAT } from "./format.ts";
import type { RunRecord } from "./record.ts";
import { runRecord } from "./schema.ts";
import { decodeText } from "#input/text-file";
import { validate } from "#input/validate";

const MAX_BYTES = 500 * 2 ** 20;

export function parseRecord(bytes: Uint8Array, file: string): RunRecord {
  let value: unknown;
  try {
    value = JSON.parse(decodeText(bytes));
  } catch (error) {
    throw new UserError(`${file} is damaged, or is not a ${RECORD_FILE}: ${messageOf(error)}`);
  }
  const format = z.object({ format: z.number() }).safeParse(value).data?.format;
  if (format === undefined)
    throw new UserError(`${file} is not the ${RECORD_FILE} of a drill: it has no format number`);
  if (format > RECORD_FORMAT) {
    throw new UserError(
      `${file} has format ${format}, and this kubedrill reads only ${RECORD_FORMAT}: upgrade it`,
    );
  }
  return validate(runRecord, { value, locate: () => `${file} is damaged` });
}

/** Reads a record, given the path of `run.json` or of the run's folder. */
export function readRecord(path: string): RunRecord {
  if (!existsSync(path)) throw new UserError(`there is no file or folder ${path}`);
  const file = statSync(path).isDirectory() ? join(path, RECORD_FILE) : path;
  if (!existsSync(file)) throw new UserError(`${path} holds no ${RECORD_FILE}: name the folder of one run`);
  const stats = statSync(file);
  if (!stats.isFile()) throw new UserError(`${file} is not a plain file`);
  if (stats.size > MAX_BYTES) throw new UserError(`${file} is over ${MAX_BYTES / 2 ** 20} MiB`);
  return parseRecord(readFileSync(file), file);
}
