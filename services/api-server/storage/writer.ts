import { KeyedMutex } from "#base/keyed-mutex";
import { ApiError } from "#kube/api-error";
import type { KubeObject } from "#kube/types";
import type { FenceInit } from "#proto/api";
import { CompareTarget, type CompareInit, type TxnRequestInit, type TxnResponse } from "#proto/etcd";
import { capacityBytes, checkCapacity } from "./capacity.ts";
import { entryOf, storedValue, type Entry } from "./entry.ts";
import { checkTerm, holdsTerm, readTerm, termWrites } from "./fencing.ts";
import { objectKey, type ObjectAddress } from "./keys.ts";
import type { Store } from "./store-client.ts";
import type { WatchCache } from "./watch-cache.ts";

/** etcd's own limit, less room for the keys. */
const MAX_OBJECT_BYTES = 1.5 * 2 ** 20 - 4096;
/** Writes to one object take turns, so only another user of the store can make one try again. */
const MAX_ATTEMPTS = 16;

/** Another object that must be unchanged when the write lands. */
export interface Guard extends ObjectAddress {
  readonly revision: number;
}

export type Decision =
  | { readonly type: "keep"; readonly entry: Entry }
  | { readonly type: "put"; readonly object: KubeObject; readonly guards?: readonly Guard[] }
  | { readonly type: "remove"; readonly object: KubeObject };

type Commit = Exclude<Decision, { type: "keep" }>;

export interface WriteTarget extends ObjectAddress {
  readonly fence?: FenceInit;
  readonly dryRun?: boolean;
}

export interface Written {
  readonly entry: Entry;
  readonly removed: boolean;
}

/** Chooses from the current state. It may run more than once. `claim` is `WriteContext.claim`. */
export type Decide = (current: Entry | undefined, claim: (name: string) => boolean) => Decision;

/** Sees each object before it is put, and may throw. What it returns is called once that write has ended. */
export type Gate = (
  target: WriteTarget,
  object: KubeObject,
  old: KubeObject | undefined,
) => (() => void) | undefined;

const unchanged = (address: ObjectAddress, modRevision: number): CompareInit => ({
  key: objectKey(address),
  target: CompareTarget.MOD,
  modRevision,
});

function transaction(
  target: WriteTarget,
  current: Entry | undefined,
  commit: Commit,
  value: Buffer,
): TxnRequestInit {
  const { resourceId, fence } = target;
  const key = objectKey(target);
  const put = commit.type === "put" ? commit : undefined;
  const compare = [unchanged(target, current?.revision ?? 0)];
  for (const guard of put?.guards ?? []) compare.push(unchanged(guard, guard.revision));
  if (fence) compare.push(holdsTerm(fence));
  return {
    compare,
    success: [
      put ? { requestPut: { key, value } } : { requestDeleteRange: { key } },
      ...termWrites(resourceId, current?.object, put?.object),
    ],
    failure: fence && [readTerm(fence)],
  };
}

export type ObjectWriter = Pick<Writer, "write">;

/** Read, decide, compare and write. A write resolves once it is durable and shows in the cache. */
export class Writer {
  private readonly mutex = new KeyedMutex();
  private readonly claimed = new Set<string>();
  private readonly limitBytes = capacityBytes();
  /** What is on its way to the store, so that simultaneous writes cannot all take the last room. */
  private bytesInFlight = 0;

  constructor(
    private readonly store: Store,
    private readonly cache: WatchCache,
    private readonly gate?: Gate,
  ) {}

  write(target: WriteTarget, decide: Decide): Promise<Written> {
    return this.mutex.runExclusive(
      () => this.writeInTurn(target, decide),
      `${target.resourceId}/${target.key}`,
    );
  }

  private async writeInTurn(target: WriteTarget, decide: Decide): Promise<Written> {
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      // "Not found" or "nothing changed" must not rest on a cache that may be behind.
      while (this.cache.inDoubt) await this.cache.refresh();
      const claims = new Set<string>();
      const claim = (name: string): boolean => {
        if (this.claimed.has(name)) return claims.has(name);
        this.claimed.add(name);
        claims.add(name);
        return true;
      };
      try {
        const current = this.cache.collection(target.resourceId).get(target.key);
        const decision = decide(current, claim);
        if (decision.type === "keep") return { entry: decision.entry, removed: false };
        const release =
          decision.type === "put" ? this.gate?.(target, decision.object, current?.object) : undefined;
        const entry = await this.commit(target, current, decision).finally(release);
        if (entry) return { entry, removed: decision.type === "remove" };
      } finally {
        for (const name of claims) this.claimed.delete(name);
      }
    }
    throw new ApiError(500, "InternalError", `the store refused ${MAX_ATTEMPTS} writes of ${target.key}`);
  }

  /** Undefined if what the decision rested on has changed. */
  private async commit(
    target: WriteTarget,
    current: Entry | undefined,
    commit: Commit,
  ): Promise<Entry | undefined> {
    const { key, fence } = target;
    const { object } = commit;
    const value = storedValue(object);
    if (commit.type === "put" && value.length > MAX_OBJECT_BYTES) {
      const message = `Request entity too large: the object has ${value.length} bytes, and the store's limit is ${MAX_OBJECT_BYTES}`;
      throw new ApiError(413, "RequestEntityTooLarge", message);
    }
    if (commit.type === "put") {
      const heldBytes = this.cache.heldBytes + this.bytesInFlight;
      checkCapacity({ heldBytes, limitBytes: this.limitBytes }, current?.json.length, value.length);
    }
    if (target.dryRun) {
      return { key, revision: current?.revision ?? 0, object, json: Buffer.from(JSON.stringify(object)) };
    }

    const operation = commit.type === "remove" ? "delete" : current ? "update" : "create";
    const growthBytes = Math.max(0, value.length - (current?.json.length ?? 0));
    const response = await this.send(operation, transaction(target, current, commit, value), growthBytes);
    const revision = response.header?.revision ?? 0;
    if (!response.succeeded) {
      if (fence) checkTerm(fence, response);
      await this.cache.reach(revision);
      return undefined;
    }
    // It is durable, so it is a success even if the store dies before its watch says so.
    await this.cache.reach(revision).catch(() => this.cache.doubt());
    const cached = this.cache.collection(target.resourceId).get(key);
    return cached?.revision === revision ? cached : entryOf(key, value, revision);
  }

  private async send(operation: string, txn: TxnRequestInit, growthBytes: number): Promise<TxnResponse> {
    this.bytesInFlight += growthBytes;
    try {
      return await this.store.txn(operation, txn);
    } catch (error) {
      this.cache.doubt();
      throw error;
    } finally {
      this.bytesInFlight -= growthBytes;
    }
  }
}
