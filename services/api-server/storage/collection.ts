import { firstWhere } from "#base/collections";
import { TransientMap } from "#base/transient-map";
import { ObjectCache, type CountingIndex } from "#component/object-cache";
import { keyOf, splitKey } from "#kube/meta";
import type { KubeObject, Pod } from "#kube/types";
import { atRevision, checkedEntryOf, entryOf, ObjectParser, type Entry } from "./entry.ts";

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

function nodesOf(object: KubeObject): string[] {
  const node = nodeOf(object);
  return node ? [node] : [];
}

const isInScope = (object: KubeObject, { namespace, node }: Scope): boolean =>
  (!namespace || object.metadata.namespace === namespace) && (!node || nodeOf(object) === node);

/** The objects of one resource, and their recent changes. */
export class Collection {
  /** The values that this server has sent to the store, by key, until their writes end. */
  readonly valuesInFlight = new TransientMap<string, Buffer>();
  /** The size of its objects, as JSON. */
  heldBytes = 0;
  private readonly entries = new Map<string, Entry>();
  private readonly byNamespace = new Map<string | undefined, Map<string, Entry>>();
  private readonly parser = new ObjectParser();
  private objectCache: ObjectCache<KubeObject> | undefined;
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
  ) {}

  /** The parsed objects. From the first use of this on, each object is parsed as it arrives. */
  get objects(): ObjectCache<KubeObject> {
    if (!this.objectCache) {
      this.objectCache = new ObjectCache(this.onListenerError);
      for (const { key, object } of this.entries.values()) this.objectCache.put(key, object);
    }
    return this.objectCache;
  }

  /** Makes an entry from a value in the store. Throws if another client of the store has put something else there. */
  read(key: string, value: Buffer, revision: number): Entry {
    const isOwn = this.valuesInFlight.get(key)?.equals(value);
    return (isOwn ? entryOf : checkedEntryOf)(key, value, revision, this.parser);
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
    if (!scope.node) return this.current(scope).map(({ object }) => object);
    return this.indexBy(nodesOf)(scope.node).filter((object) => isInScope(object, scope));
  }

  /** Returns the current entries, in no particular order. */
  current(scope: Scope): Entry[] {
    if (scope.node) return this.objectsIn(scope).map((object) => this.entries.get(keyOf(object)) as Entry);
    const entries = scope.namespace ? this.byNamespace.get(scope.namespace) : this.entries;
    return entries ? [...entries.values()] : [];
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

  /** Adds an object without recording a change in the history, and returns the entry that it replaces. */
  load(entry: Entry): Entry | undefined {
    const { key } = entry;
    const before = this.entries.get(key);
    this.heldBytes += entry.json.length - (before?.json.length ?? 0);
    this.entries.set(key, entry);
    const { namespace } = splitKey(key);
    const neighbours = this.byNamespace.get(namespace);
    if (neighbours) neighbours.set(key, entry);
    else if (namespace) this.byNamespace.set(namespace, new Map([[key, entry]]));
    this.objectCache?.put(key, entry.object);
    return before;
  }

  put(entry: Entry, storedAtMs: number): StoredChange {
    return this.record({ entry, before: this.load(entry), deleted: false, storedAtMs });
  }

  remove(key: string, revision: number, storedAtMs: number): StoredChange | undefined {
    const before = this.entries.get(key);
    if (!before) return undefined;
    this.heldBytes -= before.json.length;
    this.entries.delete(key);
    const { namespace } = splitKey(key);
    const neighbours = this.byNamespace.get(namespace);
    neighbours?.delete(key);
    if (neighbours?.size === 0) this.byNamespace.delete(namespace);
    this.objectCache?.remove(key);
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
