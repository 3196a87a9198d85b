import type { KeyValue, KeyValueInit } from "#proto/etcd";

/** Where the keyspace keeps its numbered record of every change: LMDB in a real cluster, or memory. */
export interface RecordStore {
  get(id: number): KeyValue;
  /** In order of their numbers. */
  all(): Iterable<[id: number, record: KeyValue]>;
  /** Keeps all of them, or throws and keeps none. */
  append(records: ReadonlyMap<number, KeyValueInit>): void;
  /** In order. On a full disk it may fail having removed only the first ones. */
  remove(ids: readonly number[]): void;
  compacted(): number;
  setCompacted(revision: number): void;
}
