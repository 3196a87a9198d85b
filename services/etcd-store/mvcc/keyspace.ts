import type { Clock } from "#base/clock";
import { RecentMap } from "#base/recent-map";
import { EventType, type KeyValueInit, type WatchEventInit } from "#proto/etcd";
import { etcdError } from "../errors.ts";
import { isDeletion, KeyIndex, type Change } from "./key-index.ts";
import { bytesOf, keyOf } from "./key-range.ts";
import type { RecordStore } from "./record-store.ts";

const KEYS_PER_COMPACTION_STEP = 1000;
const MAX_KEPT_VALUE_BYTES = 1024;
const NO_VALUE = Buffer.alloc(0);

/**
 * The store's keys, with their history. Changes are staged and then committed within one turn of the event loop,
 * so no reader or watcher meets one that is not yet durable.
 */
export class Keyspace {
  readonly index = new KeyIndex();
  /** An empty etcd is at revision 1. */
  revision = 1;
  /** Revisions below this one are gone. */
  compacted: number;
  private durableRevision: number;
  private lastId = 0;
  private staged = new Map<number, KeyValueInit>();
  /**
   * The records of the last commit, which watchers ask for next. Reading them back would bring every page of the
   * file into memory.
   */
  private lastCommitted = new Map<number, KeyValueInit>();
  private readonly comparedValues = new RecentMap<{ readonly id: number; readonly value: Uint8Array }>(16);

  constructor(
    private readonly records: RecordStore,
    private readonly clock: Clock,
  ) {
    this.compacted = records.compacted();
    for (const [id, { key, createRevision, modRevision, version }] of records.all()) {
      this.index.add({ id, key: keyOf(key), createRevision, modRevision, version });
      this.lastId = id;
      this.revision = modRevision;
    }
    this.durableRevision = this.revision;
  }

  /** Returns a key's newest change, including what the running transaction has staged. */
  latest(key: string): Change | undefined {
    return this.index.at(key, Infinity);
  }

  read({ id, key, createRevision, modRevision, version }: Change, keyOnly = false): KeyValueInit {
    if (keyOnly) return { key: bytesOf(key), createRevision, modRevision, version };
    return this.staged.get(id) ?? this.lastCommitted.get(id) ?? this.records.get(id);
  }

  /** Returns the value that a change put. Each write of a leader compares the same one, so the last few are kept. */
  comparedValue(change: Change): Uint8Array {
    const known = this.comparedValues.get(change.key);
    if (known?.id === change.id) return known.value;
    const value = this.read(change).value ?? NO_VALUE;
    if (value.length <= MAX_KEPT_VALUE_BYTES)
      this.comparedValues.set(change.key, { id: change.id, value: Uint8Array.from(value) });
    return value;
  }

  eventOf(change: Change, withPrevious: boolean): WatchEventInit {
    const before = change.modRevision - 1;
    const previous = withPrevious && before >= this.compacted ? this.index.at(change.key, before) : undefined;
    return {
      type: isDeletion(change) ? EventType.DELETE : EventType.PUT,
      kv: this.read(change, isDeletion(change)),
      prevKv: previous && this.read(previous),
    };
  }

  /** Throws unless the revision can be read. 0 or less stands for the newest revision. */
  checkReadable(revision: number): void {
    if (revision > this.revision) throw etcdError("futureRevision");
    if (revision > 0 && revision < this.compacted) throw etcdError("compacted");
  }

  /** Stages a put, or with no value a deletion. */
  stage(key: string, value: Uint8Array | undefined, modRevision: number): void {
    const previous = this.latest(key);
    const createRevision = value ? (previous?.createRevision ?? modRevision) : 0;
    const version = value ? (previous?.version ?? 0) + 1 : 0;
    const id = ++this.lastId;
    this.index.add({ id, key, createRevision, modRevision, version });
    this.staged.set(id, {
      key: bytesOf(key),
      createRevision,
      modRevision,
      version,
      value: value ?? NO_VALUE,
    });
    this.revision = modRevision;
  }

  /** Makes all that `work` stages durable, or, if either fails, none of it. */
  commit<T>(work: () => T): T {
    try {
      const result = work();
      if (this.staged.size > 0) {
        this.records.append(this.staged);
        this.lastCommitted = this.staged;
      }
      this.durableRevision = this.revision;
      return result;
    } catch (error) {
      this.revision = this.durableRevision;
      this.index.rollBackTo(this.revision);
      throw error;
    } finally {
      this.staged = new Map();
    }
  }

  /**
   * Compacts in steps, between which other requests are served. A later compaction finishes one that was
   * interrupted.
   */
  async compact(revision: number): Promise<void> {
    if (revision > this.revision) throw etcdError("futureRevision");
    if (revision <= this.compacted) throw etcdError("compacted");
    this.records.setCompacted(revision);
    this.compacted = revision;
    const keys = this.index.beginCompaction(revision);
    while (keys.length > 0) {
      const step = keys
        .splice(0, KEYS_PER_COMPACTION_STEP)
        .map((key) => ({ key, changes: this.index.obsolete(key, revision) }));
      this.records.remove(step.flatMap(({ changes }) => changes.map(({ id }) => id)));
      for (const { key, changes } of step) this.index.forgetOldest(key, changes.length);
      await new Promise<void>((resolve) => this.clock.nextTurn(resolve));
    }
  }
}
