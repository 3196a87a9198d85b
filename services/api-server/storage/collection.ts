import { firstWhere } from "#base/collections";
import { ObjectCache, type CountingIndex } from "#component/object-cache";
import { keyOf } from "#kube/meta";
import type { KubeObject, Pod } from "#kube/types";
import { atRevision, type Entry } from "./entry.ts";

export interface StoredChange {
  /** The new state, or for a deletion the last one, under the change's revision. */
  readonly entry: Entry;
  readonly before: Entry | undefined;
  readonly deleted: boolean;
  readonly storedAtMs: number;
}

/** An indexed part of a collection. An empty scope is the whole collection. */
export interface Scope {
  readonly namespace?: string;
  readonly node?: string;
}

export type KeysOf = (object: KubeObject) => readonly string[];

const MAX_HISTORY_BYTES = 32 * 2 ** 20;

/** The node of a bound pod. A custom kind may be named Pod too, so the group is checked. */
export const nodeOf = (object: KubeObject): string | undefined =>
  object.kind === "Pod" && object.apiVersion === "v1" ? (object as Pod).spec.nodeName : undefined;

const isInScope = (object: KubeObject, { namespace, node }: Scope): boolean =>
  (!namespace || object.metadata.namespace === namespace) && (!node || nodeOf(object) === node);

/** The objects of one resource, and their recent changes. */
export class Collection {
  readonly objects: ObjectCache<KubeObject>;
  /** The object that was stored last, which the next one is likely to resemble. */
  latest: KubeObject | undefined;
  /** The size of its objects, as JSON. */
  heldBytes = 0;
  private readonly entries = new Map<string, Entry>();
  private readonly inNamespace;
  private readonly onNode;
  private readonly indexes = new Map<KeysOf, CountingIndex<KubeObject>>();
  private readonly watchers = new Set<(change: StoredChange) => void>();
  private readonly history: StoredChange[] = [];
  private historyBytes = 0;
  /** The last snapshot, kept because the pages of a list ask for the same one many times. */
  private lastSnapshot: { readonly id: string; readonly entries: readonly Entry[] } | undefined;

  /** The history holds every change after the revision `historyStart`. */
  constructor(
    public historyStart: number,
    private readonly onListenerError: (error: unknown, key: string) => void,
  ) {
    this.objects = new ObjectCache(onListenerError);
    this.inNamespace = this.objects.index(({ metadata }) => metadata.namespace);
    this.onNode = this.objects.index(nodeOf);
  }

  get(key: string): Entry | undefined {
    return this.entries.get(key);
  }

  /** Returns the index for a key function. It is built on first use, and kept up to date from then on. */
  indexBy(keysOf: KeysOf): CountingIndex<KubeObject> {
    const index = this.indexes.get(keysOf) ?? this.objects.index(keysOf);
    this.indexes.set(keysOf, index);
    return index;
  }

  objectsIn(scope: Scope): KubeObject[] {
    if (scope.node) return this.onNode(scope.node).filter((object) => isInScope(object, scope));
    return scope.namespace ? this.inNamespace(scope.namespace) : this.objects.list();
  }

  /** Returns the current entries, in no particular order. */
  current(scope: Scope): Entry[] {
    if (!scope.node && !scope.namespace) return [...this.entries.values()];
    return this.objectsIn(scope).map((object) => this.entries.get(keyOf(object)) as Entry);
  }

  /** Returns the entries as they were at a revision from `historyStart` up to the present, ordered by key. */
  snapshot(scope: Scope, revision: number): readonly Entry[] {
    const id = `${revision}/${scope.namespace ?? ""}/${scope.node ?? ""}`;
    if (this.lastSnapshot?.id === id) return this.lastSnapshot.entries;

    const then = new Map<string, Entry | undefined>();
    for (const { entry, before } of this.changesAfter(revision).reverse()) then.set(entry.key, before);
    const entries = this.current(scope).filter(({ key }) => !then.has(key));
    for (const entry of then.values()) if (entry && isInScope(entry.object, scope)) entries.push(entry);
    entries.sort((a, b) => (a.key < b.key ? -1 : 1));
    this.lastSnapshot = { id, entries };
    return entries;
  }

  changesAfter(revision: number): StoredChange[] {
    return this.history.slice(firstWhere(this.history, ({ entry }) => entry.revision > revision));
  }

  /** Adds a listener for changes, and returns the function that removes it. */
  watch(watcher: (change: StoredChange) => void): () => void {
    this.watchers.add(watcher);
    return () => this.watchers.delete(watcher);
  }

  /** Adds an object without recording a change in the history. */
  load(entry: Entry): void {
    this.latest = entry.object;
    this.heldBytes += entry.json.length - (this.entries.get(entry.key)?.json.length ?? 0);
    this.entries.set(entry.key, entry);
    this.objects.put(entry.key, entry.object);
  }

  put(entry: Entry, storedAtMs: number): StoredChange {
    const before = this.entries.get(entry.key);
    this.load(entry);
    return this.record({ entry, before, deleted: false, storedAtMs });
  }

  remove(key: string, revision: number, storedAtMs: number): StoredChange | undefined {
    const before = this.entries.get(key);
    if (!before) return undefined;
    this.heldBytes -= before.json.length;
    this.entries.delete(key);
    this.objects.remove(key);
    return this.record({ entry: atRevision(before, revision), before, deleted: true, storedAtMs });
  }

  forgetUpTo(revision: number): void {
    this.forget(firstWhere(this.history, ({ entry }) => entry.revision > revision));
  }

  private record(change: StoredChange): StoredChange {
    this.history.push(change);
    this.historyBytes += change.entry.json.length;
    if (this.historyBytes > MAX_HISTORY_BYTES) this.forget(Math.ceil(this.history.length / 4));
    for (const watcher of this.watchers) {
      try {
        watcher(change);
      } catch (error) {
        this.onListenerError(error, change.entry.key);
      }
    }
    return change;
  }

  private forget(count: number): void {
    for (const { entry } of this.history.splice(0, count)) {
      this.historyBytes -= entry.json.length;
      this.historyStart = entry.revision;
    }
    this.lastSnapshot = undefined;
  }
}
