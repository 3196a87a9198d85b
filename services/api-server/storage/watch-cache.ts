import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { realMs } from "#base/time";
import { EventType, type KeyValue, type WatchEventInit } from "#proto/etcd";
import { asBuffer } from "#transport/rpc";
import { Collection, type StoredChange } from "./collection.ts";
import type { Entry } from "./entry.ts";
import { addressOf, OBJECTS_END, OBJECTS_START, type ObjectAddress } from "./keys.ts";
import { RevisionWaiters } from "./revision-waiters.ts";
import { storeUnavailable, type Store } from "./store-client.ts";
import { scan } from "./store-scan.ts";

const RETRY_DELAY = realMs(100);

/** The changes that arrived together, in order, each with its resource. */
export type ChangeBatch = readonly (readonly [resourceId: string, change: StoredChange])[];

/**
 * A copy of all objects in the store, kept current by one watch. All reads are served from it.
 * Upstream: staging/src/k8s.io/apiserver/pkg/storage/cacher/watch_cache.go.
 */
export class WatchCache {
  /** The cache holds every change up to this revision. */
  revision: number;
  private readonly collections = new Map<string, Collection>();
  private readonly batchListeners: ((batch: ChangeBatch) => void)[] = [];
  private readonly waiters: RevisionWaiters;
  private lagMarks = 0;
  private lagMarksCleared = 0;

  /** `onDiverged` is called when the store's history no longer continues this cache's. */
  private constructor(
    private readonly store: Store,
    private readonly deps: ComponentDeps,
    private readonly onDiverged: (reason: string) => void,
    readonly firstRevision: number,
  ) {
    this.revision = firstRevision;
    this.waiters = new RevisionWaiters(deps.clock);
  }

  /** Loads the cache, waiting for the store for as long as it takes. */
  static async open(
    store: Store,
    deps: ComponentDeps,
    onDiverged: (reason: string) => void,
  ): Promise<WatchCache> {
    for (;;) {
      try {
        const cache = await WatchCache.load(store, deps, onDiverged);
        void cache.follow();
        return cache;
      } catch (error) {
        deps.log.warn({ reason: messageOf(error) }, "cannot read the store yet");
        await deps.clock.sleep(RETRY_DELAY);
      }
    }
  }

  private static async load(...parts: Parameters<typeof WatchCache.open>): Promise<WatchCache> {
    const [store] = parts;
    const { header } = await store.range({ key: OBJECTS_START, countOnly: true });
    const cache = new WatchCache(...parts, header?.revision ?? 0);
    const everything = { key: OBJECTS_START, rangeEnd: OBJECTS_END, revision: cache.revision };
    for await (const kvs of scan(store, everything)) {
      for (const kv of kvs) {
        const address = addressOf(asBuffer(kv.key).toString());
        const entry = address && cache.read(address, kv);
        if (entry) cache.collection(address.resourceId).load(entry);
      }
    }
    return cache;
  }

  /** The size of all objects, as JSON. */
  get heldBytes(): number {
    let bytes = 0;
    for (const collection of this.collections.values()) bytes += collection.heldBytes;
    return bytes;
  }

  collection(resourceId: string): Collection {
    let collection = this.collections.get(resourceId);
    if (!collection) {
      collection = new Collection(this.firstRevision, (err, key) =>
        this.deps.log.error({ err, resource: resourceId, key }, "a listener failed"),
      );
      this.collections.set(resourceId, collection);
    }
    return collection;
  }

  onBatch(listener: (batch: ChangeBatch) => void): void {
    this.batchListeners.push(listener);
  }

  /** Whether the store may hold a write that has not shown here and that nobody waits for. */
  get mayBeBehind(): boolean {
    return this.lagMarks > this.lagMarksCleared;
  }

  markMaybeBehind(): void {
    this.lagMarks += 1;
  }

  /** Resolves once the cache holds every write committed before the call. Rejects if the store is unavailable. */
  async refresh(): Promise<void> {
    const { lagMarks, revision: held } = this;
    const revision = await this.store.currentRevision();
    if (revision < held) {
      const reason = `the store went back from revision ${held} to ${revision}`;
      this.onDiverged(reason);
      throw storeUnavailable(reason);
    }
    await this.reach(revision);
    this.lagMarksCleared = Math.max(this.lagMarksCleared, lagMarks);
  }

  reach(revision: number): Promise<void> {
    return revision <= this.revision ? Promise.resolve() : this.waiters.wait(revision);
  }

  forgetUpTo(revision: number): void {
    for (const collection of this.collections.values()) collection.forgetUpTo(revision);
  }

  private async follow(): Promise<void> {
    const { clock, log } = this.deps;
    for (;;) {
      let reason = "it ended the watch";
      try {
        for await (const response of this.store.watch(this.revision + 1)) {
          if (response.compactRevision > 0) {
            return this.onDiverged(`the store was compacted past revision ${this.revision}`);
          }
          if (response.canceled) throw new Error(response.cancelReason);
          this.apply(response.events);
        }
      } catch (error) {
        reason = messageOf(error);
      }
      this.markMaybeBehind();
      log.warn({ reason }, "lost the store");
      await clock.sleep(RETRY_DELAY);
    }
  }

  private apply(events: readonly WatchEventInit[]): void {
    const storedAtMs = this.deps.clock.now().epochMs;
    const batch: [string, StoredChange][] = [];
    for (const event of events) {
      const kv = event.kv as KeyValue;
      this.revision = kv.modRevision;
      const address = addressOf(asBuffer(kv.key).toString());
      if (!address) continue;
      const collection = this.collection(address.resourceId);
      const entry = event.type === EventType.DELETE ? undefined : this.read(address, kv);
      const change = entry
        ? collection.put(entry, storedAtMs)
        : collection.remove(address.key, kv.modRevision, storedAtMs);
      if (change) batch.push([address.resourceId, change]);
    }
    for (const listener of this.batchListeners) listener(batch);
    this.waiters.release(this.revision);
  }

  /** Parses a stored value. A damaged value is logged and skipped, so that it does not stop the server. */
  private read({ resourceId, key }: ObjectAddress, kv: KeyValue): Entry | undefined {
    try {
      return this.collection(resourceId).read(key, asBuffer(kv.value), kv.modRevision);
    } catch (error) {
      const storeKey = asBuffer(kv.key).toString();
      this.deps.log.error({ storeKey, reason: messageOf(error) }, "ignoring an unreadable value");
      return undefined;
    }
  }
}
