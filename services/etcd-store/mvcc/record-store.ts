import type { KeyValue, KeyValueInit } from "#proto/etcd";

/** The storage of the keyspace's numbered record of every change: LMDB in a real cluster, or memory. */
export interface RecordStore {
  get(id: number): KeyValue;
  /** Returns the records in order of their numbers. */
  all(): Iterable<[id: number, record: KeyValue]>;
  /** Stores all the records, or throws and stores none. */
  append(records: ReadonlyMap<number, KeyValueInit>): void;
  /** Removes records in the order given. On a full disk it may fail having removed only the first ones. */
  remove(ids: readonly number[]): void;
  compacted(): number;
  setCompacted(revision: number): void;
}
