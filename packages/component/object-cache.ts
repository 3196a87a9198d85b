import { keyFor, type ObjectName } from "#kube/meta";
import type { KubeObject } from "#kube/types";

export interface ObjectChange<T> {
  readonly key: string;
  /** The state before the change. Absent for a new object. */
  readonly before?: T;
  /**
   * The state after the change. Absent for a deleted object. An object that is replaced by another of the same
   * name is a deletion and then a creation.
   */
  readonly after?: T;
  /** The state after the change, or for a deletion the last state. */
  readonly object: T;
  /** The time at which the change was stored. Absent if it was learnt from a list. */
  readonly storedAtMs?: number;
}

/** Returns the objects that are indexed under a value. */
export type Index<T> = (value: string) => T[];

/** An index that can also say how many objects a value has, without copying them. */
export type CountingIndex<T> = Index<T> & { readonly count: (value: string) => number };

/** A cache of objects by key, with indexes. All readers share the objects, so none may change them. */
export class ObjectCache<T extends KubeObject> {
  private readonly objects = new Map<string, T>();
  private readonly indexers: ((change: ObjectChange<T>) => void)[] = [];
  private readonly listeners = new Set<(change: ObjectChange<T>) => void>();

  /** `onListenerError` receives what a listener throws, so that the other listeners are still called. */
  constructor(private readonly onListenerError: (error: unknown, key: string) => void = rethrow) {}

  get size(): number {
    return this.objects.size;
  }

  get(key: string | ObjectName): T | undefined {
    return this.objects.get(typeof key === "string" ? key : keyFor(key));
  }

  list(): T[] {
    return [...this.objects.values()];
  }

  keys(): string[] {
    return [...this.objects.keys()];
  }

  /** Adds an index; call it once, at set-up. The index is updated before any listener is told of a change. */
  index(valuesOf: (object: T) => string | undefined | readonly string[]): CountingIndex<T> {
    const buckets = new Map<string, Map<string, T>>();
    const valuesFor = (object: T | undefined): readonly string[] => {
      const values = object && valuesOf(object);
      return typeof values === "string" ? [values] : (values ?? []);
    };
    const indexer = ({ key, before, after }: ObjectChange<T>): void => {
      const current = valuesFor(after);
      for (const value of valuesFor(before)) {
        const bucket = current.includes(value) ? undefined : buckets.get(value);
        bucket?.delete(key);
        if (bucket?.size === 0) buckets.delete(value);
      }
      if (!after) return;
      for (const value of current)
        buckets.set(value, (buckets.get(value) ?? new Map<string, T>()).set(key, after));
    };
    this.indexers.push(indexer);
    this.replay(indexer);
    return Object.assign((value: string) => [...(buckets.get(value)?.values() ?? [])], {
      count: (value: string) => buckets.get(value)?.size ?? 0,
    });
  }

  /**
   * Adds a listener, and calls it first for every object that is here already. Returns the function that removes
   * it.
   */
  onChange(listener: (change: ObjectChange<T>) => void): () => void {
    this.listeners.add(listener);
    this.replay(listener);
    return () => this.listeners.delete(listener);
  }

  put(key: string, object: T, storedAtMs?: number): void {
    if (this.objects.get(key)?.metadata.uid !== object.metadata.uid) this.remove(key, undefined, storedAtMs);
    const before = this.objects.get(key);
    this.objects.set(key, object);
    this.notify({ key, before, after: object, object, storedAtMs });
  }

  remove(key: string, lastState?: T, storedAtMs?: number): void {
    const before = this.objects.get(key);
    if (!before) return;
    this.objects.delete(key);
    this.notify({ key, before, object: lastState ?? before, storedAtMs });
  }

  private replay(listener: (change: ObjectChange<T>) => void): void {
    for (const [key, object] of this.objects) this.callListener(listener, { key, after: object, object });
  }

  private notify(change: ObjectChange<T>): void {
    for (const indexer of this.indexers) this.callListener(indexer, change);
    for (const listener of this.listeners) this.callListener(listener, change);
  }

  private callListener(listener: (change: ObjectChange<T>) => void, change: ObjectChange<T>): void {
    try {
      listener(change);
    } catch (error) {
      this.onListenerError(error, change.key);
    }
  }
}

function rethrow(error: unknown): never {
  throw error;
}
