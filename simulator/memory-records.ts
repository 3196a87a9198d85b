import { KeyValue, type KeyValueInit } from "#proto/etcd";
import { encode } from "#transport/rpc";
import type { RecordStore } from "../services/etcd-store/mvcc/record-store.ts";

/** The disk of a simulated cluster's store. It outlasts the store's process. */
export class MemoryRecords implements RecordStore {
  private readonly records = new Map<number, Buffer>();
  private compactedRevision = 0;

  get(id: number): KeyValue {
    const bytes = this.records.get(id);
    if (!bytes) throw new Error(`record ${id} is missing`);
    return KeyValue.decode(bytes);
  }

  *all(): Generator<[id: number, record: KeyValue]> {
    for (const [id, bytes] of this.records) yield [id, KeyValue.decode(bytes)];
  }

  append(records: ReadonlyMap<number, KeyValueInit>): void {
    for (const [id, record] of records) this.records.set(id, encode(KeyValue, record));
  }

  remove(ids: readonly number[]): void {
    for (const id of ids) this.records.delete(id);
  }

  compacted(): number {
    return this.compactedRevision;
  }

  setCompacted(revision: number): void {
    this.compactedRevision = revision;
  }
}
