import { spawnSync } from "node:child_process";
import { closeSync, existsSync, fsyncSync, mkdirSync, openSync, readFileSync } from "node:fs";
import { renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf, UserError } from "#base/errors";
import { diskIsFull, hasRoom } from "#host/disk-space";
import { LmdbRecords } from "./records.ts";
import { DiskReserve } from "./reserve.ts";

const FORMAT = 1;
const FORMAT_FILE = "format";
const DATA_FILE = "data.mdb";
const RESERVE_FILE = "reserve";
const NEW_DATA_FILE = "new.mdb";
/** LMDB writes its lock file through a memory map, where a full disk is a signal and not an error. */
const MIN_FREE_BYTES = 128 * 1024;

/** The argument that makes this program check a data file and exit. */
export const VERIFY_FLAG = "--verify";

/** Opens the data folder, or creates it. A folder that is refused is left as it was. */
export async function openDataFolder(directory: string): Promise<LmdbRecords> {
  const file = join(directory, DATA_FILE);
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    const hasData = existsSync(file);
    if (hasData || existsSync(join(directory, FORMAT_FILE))) checkFormat(directory);
    if (!existsSync(`${file}-lock`) && !hasRoom(directory, MIN_FREE_BYTES)) throw diskIsFull(directory);
    if (hasData) verifyInChild(directory, file);
    else await create(directory);
    const reserve = new DiskReserve(join(directory, RESERVE_FILE));
    const records = new LmdbRecords(file, { reserve });
    reserve.refillIfRoom();
    return records;
  } catch (error) {
    if (error instanceof UserError) throw error;
    throw new UserError(`cannot open the store in ${directory}: ${messageOf(error)}`);
  }
}

/** Reads every record, and throws at the first sign of damage. */
export function verifyDataFile(file: string): void {
  const records = new LmdbRecords(file, { readOnly: true });
  const compacted = records.compacted();
  let count = 0;
  let revision = 1;
  for (const [id, { modRevision }] of records.all()) {
    if (modRevision < revision || modRevision > Math.max(revision + 1, compacted)) {
      throw new Error(`record ${id} has revision ${modRevision}, after ${revision}`);
    }
    revision = modRevision;
    count++;
  }
  if (count !== records.count()) throw new Error(`${count} of ${records.count()} records can be read`);
}

const damaged = (directory: string, why: string): UserError =>
  new UserError(
    `the store in ${directory} is damaged: ${why}. Nothing was changed; restore the folder from a copy, or remove it to start empty`,
  );

function checkFormat(directory: string): void {
  const file = join(directory, FORMAT_FILE);
  const text = existsSync(file) ? readFileSync(file, "utf8").trim() : "";
  if (!/^[1-9]\d*$/.test(text))
    throw damaged(directory, `its "${FORMAT_FILE}" file is missing or unreadable`);
  if (Number(text) > FORMAT) {
    throw new UserError(
      `the store in ${directory} has format ${text}, and this kubedrill reads format ${FORMAT}. Nothing was changed; use a newer kubedrill`,
    );
  }
}

/**
 * Verifies the data file in a child process. LMDB trusts its pages, so a damaged file can crash whichever process
 * reads it.
 */
function verifyInChild(directory: string, file: string): void {
  const { status, stdout, error } = spawnSync(process.execPath, [process.argv[1] ?? "", VERIFY_FLAG, file], {
    encoding: "utf8",
  });
  if (error) throw error;
  if (status !== 0) throw damaged(directory, stdout.trim() || `LMDB cannot read ${DATA_FILE}`);
}

/**
 * Creates an empty store. Each file gets its name only once it is complete, so that a crash here never looks like
 * damage.
 */
async function create(directory: string): Promise<void> {
  const draft = join(directory, NEW_DATA_FILE);
  writeFileSync(draft, `${FORMAT}\n`, { flush: true });
  renameSync(draft, join(directory, FORMAT_FILE));
  await new LmdbRecords(draft).close();
  rmSync(`${draft}-lock`);
  renameSync(draft, join(directory, DATA_FILE));
  const folder = openSync(directory, "r");
  fsyncSync(folder);
  closeSync(folder);
}
