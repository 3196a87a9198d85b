import { open, type Database, type RootDatabase } from "lmdb";
import { crc32 } from "node:zlib";
import { encode } from "#kit/rpc";
import { KeyValue, type KeyValueInit } from "#proto/etcd";

const CHECKSUM_BYTES = 4;
/** Address space only: the file grows as it is filled, and LMDB widens the map when it has to. */
const MAP_BYTES = 2 ** 30;
/** A record over half a page takes whole pages, and a running pod is over 2 KiB. A file keeps the size that it has. */
const PAGE_BYTES = 8192;

/** The numbered, checksummed record of every change, in LMDB. A write has reached the disk when it returns. */
export class Records {
  private readonly root: RootDatabase;
  private readonly changes: Database<Buffer, number>;
  private readonly marks: Database<number, string>;

  constructor(file: string, { readOnly = false } = {}) {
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
    return unsealed(id, this.changes.getBinary(id));
  }

  *all(): Generator<[id: number, record: KeyValue]> {
    for (const { key, value } of this.changes.getRange()) yield [key, unsealed(key, value)];
  }

  /** As LMDB has it written down, which a walk over damaged pages would not match. */
  count(): number {
    return (this.changes.getStats() as { entryCount: number }).entryCount;
  }

  append(records: ReadonlyMap<number, KeyValueInit>): void {
    this.root.transactionSync(() => {
      for (const [id, record] of records) this.changes.putSync(id, sealed(record), { append: true });
    });
  }

  remove(ids: readonly number[]): void {
    this.root.transactionSync(() => {
      for (const id of ids) this.changes.removeSync(id);
    });
  }

  compacted(): number {
    return this.marks.get("compacted") ?? 0;
  }

  setCompacted(revision: number): void {
    this.root.transactionSync(() => void this.marks.putSync("compacted", revision));
  }

  close(): Promise<void> {
    return this.root.close();
  }
}

function sealed(record: KeyValueInit): Buffer {
  const body = encode(KeyValue, record);
  const bytes = Buffer.allocUnsafe(CHECKSUM_BYTES + body.length);
  bytes.writeUInt32BE(crc32(body));
  bytes.set(body, CHECKSUM_BYTES);
  return bytes;
}

function unsealed(id: number, bytes: Buffer | undefined): KeyValue {
  if (!bytes || bytes.length <= CHECKSUM_BYTES) throw new Error(`record ${id} is missing`);
  const body = bytes.subarray(CHECKSUM_BYTES);
  if (crc32(body) !== bytes.readUInt32BE()) throw new Error(`record ${id} does not match its checksum`);
  return KeyValue.decode(body);
}
