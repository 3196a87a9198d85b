import { constants } from "node:os";
import { crc32 } from "node:zlib";
import { open, type Database, type RootDatabase } from "lmdb";
import { hasRoom } from "#host/disk-space";
import { KeyValue, type KeyValueInit } from "#proto/etcd";
import { encode } from "#transport/rpc";
import { etcdError } from "../errors.ts";
import type { RecordStore } from "../mvcc/record-store.ts";
import type { DiskReserve } from "./reserve.ts";

const CHECKSUM_BYTES = 4;
/**
 * The size of the memory map, which takes address space only. The file grows as it is filled, and LMDB widens the
 * map when it has to.
 */
const MAP_BYTES = 2 ** 30;
/** The page size of a new file. A record over half a page takes whole pages, and a running pod is over 2 KiB. */
const PAGE_BYTES = 8192;
/** A file system may refuse writes while it still reports a little free space. */
const MAX_LEFT_OVER_BYTES = 2 ** 20;
/** The number of removals in one use of the reserve. Each may copy a few pages, and together they must fit in it. */
const REMOVALS_PER_RESERVE = 32;

const { ENOSPC, EDQUOT, EFBIG, EIO } = constants.errno;

/** The numbered, checksummed record of every change, in LMDB. A write has reached the disk when it returns. */
export class LmdbRecords implements RecordStore {
  private readonly root: RootDatabase;
  private readonly changes: Database<Buffer, number>;
  private readonly marks: Database<number, string>;
  private readonly reserve: DiskReserve | undefined;

  constructor(
    private readonly file: string,
    { readOnly = false, reserve }: { readonly readOnly?: boolean; readonly reserve?: DiskReserve } = {},
  ) {
    this.reserve = reserve;
    // With overlapping syncs a commit would return before it is flushed.
    this.root = open({
      path: file,
      noSubdir: true,
      overlappingSync: false,
      mapSize: MAP_BYTES,
      pageSize: PAGE_BYTES,
      readOnly,
    });
    this.changes = this.root.openDB({ name: "changes", encoding: "binary" });
    this.marks = this.root.openDB({ name: "marks", encoding: "json" });
  }

  get(id: number): KeyValue {
    return decodeAndVerify(id, this.changes.getBinary(id));
  }

  *all(): Generator<[id: number, record: KeyValue]> {
    for (const { key, value } of this.changes.getRange()) yield [key, decodeAndVerify(key, value)];
  }

  /** Returns the number of records in LMDB's own statistics, which a walk over damaged pages would not match. */
  count(): number {
    return (this.changes.getStats() as { entryCount: number }).entryCount;
  }

  append(records: ReadonlyMap<number, KeyValueInit>): void {
    const work = (): void => {
      for (const [id, record] of records)
        this.changes.putSync(id, encodeWithChecksum(record), { append: true });
    };
    if (this.commitIfRoom(work)) return this.reserve?.refillIfRoom();
    const onlyDeletions = [...records.values()].every(({ version }) => version === 0);
    if (!onlyDeletions) throw etcdError("noSpace");
    this.useReserve(work);
  }

  remove(ids: readonly number[]): void {
    const removal = (some: readonly number[]) => (): void => {
      for (const id of some) this.changes.removeSync(id);
    };
    if (this.commitIfRoom(removal(ids))) return;
    for (let start = 0; start < ids.length; start += REMOVALS_PER_RESERVE) {
      this.useReserve(removal(ids.slice(start, start + REMOVALS_PER_RESERVE)));
    }
  }

  compacted(): number {
    return this.marks.get("compacted") ?? 0;
  }

  setCompacted(revision: number): void {
    const work = (): void => {
      this.marks.putSync("compacted", revision);
    };
    if (!this.commitIfRoom(work)) this.useReserve(work);
  }

  close(): Promise<void> {
    return this.root.close();
  }

  /** Commits the work. Returns false if the disk has no room for it, and then nothing has changed. */
  private commitIfRoom(work: () => void): boolean {
    try {
      this.root.transactionSync(work);
      return true;
    } catch (error) {
      const { code } = error as { code?: number };
      // LMDB reports a write that filled the disk part-way as an I/O error.
      const filledDisk = code === EIO && !hasRoom(this.file, MAX_LEFT_OVER_BYTES);
      if (filledDisk || code === ENOSPC || code === EDQUOT || code === EFBIG) return false;
      throw error;
    }
  }

  private useReserve(work: () => void): void {
    if (!this.reserve?.releaseDuring(() => this.commitIfRoom(work))) throw etcdError("noSpace");
  }
}

function encodeWithChecksum(record: KeyValueInit): Buffer {
  const body = encode(KeyValue, record);
  const bytes = Buffer.allocUnsafe(CHECKSUM_BYTES + body.length);
  bytes.writeUInt32BE(crc32(body));
  bytes.set(body, CHECKSUM_BYTES);
  return bytes;
}

function decodeAndVerify(id: number, bytes: Buffer | undefined): KeyValue {
  if (!bytes || bytes.length <= CHECKSUM_BYTES) throw new Error(`record ${id} is missing`);
  const body = bytes.subarray(CHECKSUM_BYTES);
  if (crc32(body) !== bytes.readUInt32BE()) throw new Error(`record ${id} does not match its checksum`);
  return KeyValue.decode(body);
}
