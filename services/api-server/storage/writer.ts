import { KeyedMutex } from "#base/keyed-mutex";
import { ApiError } from "#kube/api-error";
import type { KubeObject } from "#kube/types";
import type { FenceInit } from "#proto/api";
import { CompareTarget, type CompareInit, type TxnRequestInit, type TxnResponse } from "#proto/etcd";
import type { MaybePromise } from "../maybe-promise.ts";
import { capacityBytes, checkCapacity } from "./capacity.ts";
import { entryOf, storedValue, type Entry } from "./entry.ts";
import { checkTerm, holdsTerm, readTerm, termWrites } from "./fencing.ts";
import { objectKey, type ObjectAddress } from "./keys.ts";
import type { Store } from "./store-client.ts";
import type { WatchCache } from "./watch-cache.ts";
import { WriteAttempt } from "./write-attempt.ts";

/** The largest object: etcd's own limit, less room for the keys. */
const MAX_OBJECT_BYTES = 1.5 * 2 ** 20 - 4096;
/**
 * How often the store may refuse one write. Commits to an object are serialized, so only a guard or another client of
 * the store causes that.
 */
const MAX_STORE_REFUSALS = 16;
/** How often one write's decision may turn out stale, because another write to its object committed while it waited. */
const MAX_STALE_DECISIONS = 100;

export type Decision =
  | { readonly type: "keep"; readonly entry: Entry }
  | { readonly type: "put"; readonly object: KubeObject }
  | { readonly type: "remove"; readonly object: KubeObject };

type Change = Exclude<Decision, { type: "keep" }>;

export interface WriteTarget extends ObjectAddress {
  readonly fence?: FenceInit;
  readonly dryRun?: boolean;
}

export interface Written {
  readonly entry: Entry;
  readonly created: boolean;
  readonly removed: boolean;
}

/** Decides what becomes of the object, from its current state. It may wait, and it may be called more than once. */
export type Decide = (attempt: WriteAttempt) => MaybePromise<Decision>;

/**
 * Checks an object in the same turn of the event loop that sends it to the store, and throws to refuse it.
 * It may reserve something for the write, and return a function that releases it once the write has ended.
 */
export type CommitCheck = (
  target: WriteTarget,
  object: KubeObject,
  old: KubeObject | undefined,
) => (() => void) | undefined;

interface PendingDecision {
  readonly attempt: WriteAttempt;
  readonly decision: Promise<Decision>;
}

const unchanged = (key: Buffer, modRevision: number): CompareInit => ({
  key,
  target: CompareTarget.MOD,
  modRevision,
});

function transaction(
  target: WriteTarget,
  { current, guards }: WriteAttempt,
  change: Change,
  value: Buffer,
): TxnRequestInit {
  const { resourceId, fence } = target;
  const key = objectKey(target);
  const put = change.type === "put" ? change : undefined;
  const compare = [unchanged(key, current?.revision ?? 0)];
  for (const guard of guards) compare.push(unchanged(objectKey(guard), guard.revision));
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

/**
 * The last step of every write: reads the object, has a decision made, and commits it in a transaction that compares
 * what the decision rested on. Upstream: `GuaranteedUpdate` in staging/src/k8s.io/apiserver/pkg/storage/etcd3/store.go.
 */
export class Writer {
  private readonly mutex = new KeyedMutex();
  private readonly claims = new Set<string>();
  private readonly limitBytes = capacityBytes();
  /** Bytes on their way to the store, counted so that simultaneous writes cannot all take the last free space. */
  private bytesInFlight = 0;

  constructor(
    private readonly store: Store,
    private readonly cache: WatchCache,
    private readonly commitChecks: readonly CommitCheck[],
  ) {}

  /**
   * Resolves once the write is durable and shows in the cache. A decision that waits does so without the object's
   * lock, so it holds up no other write, and it is made again if the object has changed meanwhile.
   */
  async write(target: WriteTarget, decide: Decide): Promise<Written> {
    const lock = `${target.resourceId}/${target.key}`;
    for (let stale = 0; stale < MAX_STALE_DECISIONS; stale++) {
      const outcome = await this.mutex.runExclusive(() => this.decideAndCommit(target, decide), lock);
      if ("entry" in outcome) return outcome;
      const { attempt } = outcome;
      try {
        const decision = await outcome.decision;
        const written = await this.mutex.runExclusive(
          () => this.commitIfCurrent(target, attempt, decision),
          lock,
        );
        if (written) return written;
      } finally {
        attempt.releaseClaims();
      }
    }
    throw new ApiError(
      409,
      "Conflict",
      `${target.key} changed during each of ${MAX_STALE_DECISIONS} attempts to write it`,
    );
  }

  /** Commits a decision that is made at once. A decision that waits is returned, with its claims still held. */
  private async decideAndCommit(target: WriteTarget, decide: Decide): Promise<Written | PendingDecision> {
    for (let refusals = 0; refusals < MAX_STORE_REFUSALS; refusals++) {
      // "Not found" or "nothing changed" must not rest on a cache that may be behind.
      while (this.cache.mayBeBehind) await this.cache.refresh();
      const attempt = new WriteAttempt(this.currentEntry(target), this.claims);
      let decision: MaybePromise<Decision> | undefined;
      try {
        decision = decide(attempt);
        if (decision instanceof Promise) return { attempt, decision };
        const written = await this.commit(target, attempt, decision);
        if (written) return written;
      } finally {
        if (!(decision instanceof Promise)) attempt.releaseClaims();
      }
    }
    throw new ApiError(
      500,
      "InternalError",
      `the store refused ${MAX_STORE_REFUSALS} writes of ${target.key}`,
    );
  }

  private async commitIfCurrent(
    target: WriteTarget,
    attempt: WriteAttempt,
    decision: Decision,
  ): Promise<Written | undefined> {
    while (this.cache.mayBeBehind) await this.cache.refresh();
    return this.currentEntry(target) === attempt.current ? this.commit(target, attempt, decision) : undefined;
  }

  private currentEntry({ resourceId, key }: ObjectAddress): Entry | undefined {
    return this.cache.collection(resourceId).get(key);
  }

  /**
   * Runs the commit checks and queues the transaction, with no wait in between.
   * Returns undefined if the store finds that something the decision rested on has changed.
   */
  private async commit(
    target: WriteTarget,
    attempt: WriteAttempt,
    decision: Decision,
  ): Promise<Written | undefined> {
    if (decision.type === "keep") return { entry: decision.entry, created: false, removed: false };
    const releases: ReturnType<CommitCheck>[] = [];
    try {
      if (decision.type === "put") {
        for (const check of this.commitChecks)
          releases.push(check(target, decision.object, attempt.current?.object));
      }
      const entry = await this.persist(target, attempt, decision);
      return entry && { entry, created: !attempt.current, removed: decision.type === "remove" };
    } finally {
      for (const release of releases) release?.();
    }
  }

  private async persist(
    target: WriteTarget,
    attempt: WriteAttempt,
    change: Change,
  ): Promise<Entry | undefined> {
    const { current } = attempt;
    const { key } = target;
    const { object } = change;
    const value = storedValue(object);
    if (change.type === "put" && value.length > MAX_OBJECT_BYTES) {
      const message = `Request entity too large: the object has ${value.length} bytes, and the store's limit is ${MAX_OBJECT_BYTES}`;
      throw new ApiError(413, "RequestEntityTooLarge", message);
    }
    if (change.type === "put") {
      const heldBytes = this.cache.heldBytes + this.bytesInFlight;
      checkCapacity({ heldBytes, limitBytes: this.limitBytes }, current?.json.length, value.length);
    }
    if (target.dryRun) {
      return { key, revision: current?.revision ?? 0, object, json: Buffer.from(JSON.stringify(object)) };
    }

    const putOperation = current ? "update" : "create";
    const operation = change.type === "remove" ? "delete" : putOperation;
    const growthBytes = Math.max(0, value.length - (current?.json.length ?? 0));
    const collection = this.cache.collection(target.resourceId);
    collection.valuesInFlight.set(key, value);
    try {
      const response = await this.send(operation, transaction(target, attempt, change, value), growthBytes);
      const revision = response.header?.revision ?? 0;
      if (!response.succeeded) {
        if (target.fence) checkTerm(target.fence, response);
        await this.cache.reach(revision);
        return undefined;
      }
      // The write is durable, so it is a success even if the store dies before its watch says so.
      if (this.cache.revision < revision)
        await this.cache.reach(revision).catch(() => this.cache.markMaybeBehind());
      const cached = collection.get(key);
      return cached?.revision === revision ? cached : entryOf(key, value, revision);
    } finally {
      collection.valuesInFlight.delete(key);
    }
  }

  private async send(operation: string, txn: TxnRequestInit, growthBytes: number): Promise<TxnResponse> {
    this.bytesInFlight += growthBytes;
    try {
      return await this.store.txn(operation, txn);
    } catch (error) {
      this.cache.markMaybeBehind();
      throw error;
    } finally {
      this.bytesInFlight -= growthBytes;
    }
  }
}
