import { firstWhere } from "#base/collections";
import { isOneKey, type KeyRange } from "./key-range.ts";
import { SortedKeys } from "./sorted-keys.ts";

/** A put or a deletion of one key. Its value stays on disk. */
export interface Change {
  /** The number of the change's record on disk. Later changes have higher ones. */
  readonly id: number;
  readonly key: string;
  readonly createRevision: number;
  readonly modRevision: number;
  /** The key's version after the change, or 0 for a deletion. */
  readonly version: number;
}

export const isDeletion = ({ version }: Change): boolean => version === 0;

/**
 * An index of every change that compaction has left, by key and by revision. It keeps what etcd's
 * server/storage/mvcc/key_index.go keeps.
 */
export class KeyIndex {
  private readonly byKey = new Map<string, Change[]>();
  private readonly keys = new SortedKeys();
  private readonly log: Change[] = [];
  /** The keys that compaction could take something from. */
  private readonly rewritten = new Set<string>();

  get size(): number {
    return this.byKey.size;
  }

  add(change: Change): void {
    const history = this.byKey.get(change.key);
    if (history) history.push(change);
    else {
      this.byKey.set(change.key, [change]);
      this.keys.add(change.key);
    }
    if (history || isDeletion(change)) this.rewritten.add(change.key);
    this.log.push(change);
  }

  /** Returns the put that gave the key its value at that revision, if it had one. */
  at(key: string, revision: number): Change | undefined {
    const history = this.byKey.get(key) ?? [];
    const change = history[countUpTo(history, revision) - 1];
    return change && !isDeletion(change) ? change : undefined;
  }

  within(range: KeyRange, revision: number): Change[] {
    const keys = isOneKey(range) ? [range.start] : this.keys.within(range);
    return keys.map((key) => this.at(key, revision)).filter((change) => change !== undefined);
  }

  *since(revision: number): Generator<Change> {
    for (let at = countUpTo(this.log, revision - 1); at < this.log.length; at++) yield this.log[at] as Change;
  }

  /** Removes the changes after the revision. */
  rollBackTo(revision: number): void {
    for (const { key } of this.log.splice(countUpTo(this.log, revision))) {
      this.byKey.get(key)?.pop();
      this.dropStaleEntries(key);
    }
  }

  /** Drops the log before the revision, and returns the keys that may have obsolete changes. */
  beginCompaction(revision: number): string[] {
    this.log.splice(0, countUpTo(this.log, revision - 1));
    return [...this.rewritten];
  }

  /** Returns the key's changes that no read or watch from the revision on can see. */
  obsolete(key: string, revision: number): Change[] {
    const history = this.byKey.get(key) ?? [];
    const upTo = history.slice(0, countUpTo(history, revision));
    const last = upTo.at(-1);
    return last && isDeletion(last) && last.modRevision < revision ? upTo : upTo.slice(0, -1);
  }

  forgetOldest(key: string, count: number): void {
    this.byKey.get(key)?.splice(0, count);
    this.dropStaleEntries(key);
  }

  private dropStaleEntries(key: string): void {
    const history = this.byKey.get(key);
    if (!history || history.length > 1 || history.some(isDeletion)) return;
    this.rewritten.delete(key);
    if (history.length > 0) return;
    this.byKey.delete(key);
    this.keys.delete(key);
  }
}

const countUpTo = (changes: readonly Change[], revision: number): number =>
  firstWhere(changes, ({ modRevision }) => modRevision > revision);
