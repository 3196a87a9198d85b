import type { Timer } from "#base/clock";
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { realMs } from "#base/time";
import { applyDelta, type JsonDelta } from "#kube/json-delta";
import { shareParts } from "#kube/share-parts";
import type { KubeObject } from "#kube/types";
import type { Change, FeedMessage } from "#proto/api";
import { counter } from "#telemetry/metrics";
import { parseJsonBytes } from "./api-client.ts";
import { ObjectCache } from "./object-cache.ts";

/** A feed's changes, complete up to `revision`. The incarnation differs each time that the API server starts. */
export interface FeedAnswer {
  readonly incarnation: string;
  readonly revision: number;
  readonly changes: readonly Change[];
}

/** The API server's gRPC calls for one feed. */
export interface FeedSource {
  snapshot(): Promise<FeedAnswer>;
  /** Returns the changes after a revision, or undefined if the server no longer has them. */
  replay(afterRevision: number, fresh: boolean): Promise<FeedAnswer | undefined>;
}

/** The time that a writer waits for the bus to bring any change, before it asks the API server. */
const BUS_TIMEOUT = realMs(200);
const RETRY_DELAY = realMs(100);
/** The number of messages that are kept while catching up. Dropping more is safe, since it only makes another gap. */
const MAX_HELD_MESSAGES = 1000;

const GAPS = {
  name: "kubedrill_feed_gaps_total",
  help: "Times that an informer found it had missed feed messages.",
};
const RELISTS = { name: "kubedrill_feed_relists_total", help: "Times that an informer had to list again." };

/** A cache that follows a feed. The bus may drop anything; the informer sees the gap and fills it. */
export class Informer<T extends KubeObject> extends ObjectCache<T> {
  /** Resolves once the cache has been filled for the first time. */
  readonly synced: Promise<void>;

  /** The revision up to which the cache holds every change. */
  private revision = 0;
  private incarnation: string | undefined;
  private catchingUp = false;
  private stopped = false;
  private held: FeedMessage[] = [];
  private refreshers: (() => void)[] = [];
  private waiters: { readonly revision: number; readonly resolve: () => void }[] = [];
  /** The object that was parsed last. The next one shares its equal parts, which saves memory. */
  private latest: T | undefined;
  private busTimer: Timer | undefined;

  constructor(
    private readonly resourceId: string,
    private readonly source: FeedSource,
    private readonly deps: ComponentDeps,
  ) {
    super((error, key) => deps.log.error({ err: error, resource: resourceId, key }, "a listener failed"));
    // The counters start at 0, or Prometheus would not see the first increase.
    for (const metric of [GAPS, RELISTS]) this.count(metric, 0);
    this.synced = this.refresh();
  }

  receive(message: FeedMessage): void {
    const { incarnation, previousRevision, changes } = message;
    if (this.stopped) return;
    if (this.catchingUp) {
      if (this.held.length < MAX_HELD_MESSAGES) this.held.push(message);
      return;
    }
    if (incarnation !== this.incarnation || previousRevision > this.revision) return this.fillGap();
    const lastRevision = changes.at(-1)?.revision ?? 0;
    if (lastRevision <= this.revision) return;
    if (changes.some(({ object, delta }) => object.length === 0 && !delta)) return this.catchUp();
    this.applyChanges(changes, this.revision);
    this.advanceTo(lastRevision);
  }

  /**
   * Handles a bookmark: the server has published everything up to `revision`, and on this feed nothing after
   * `lastRevision`.
   */
  receiveBookmark(incarnation: string, lastRevision: number, revision: number): void {
    if (this.catchingUp) return;
    if (incarnation !== this.incarnation || lastRevision > this.revision) this.fillGap();
    else this.advanceTo(revision);
  }

  /** Resolves once the cache holds every change up to that revision. */
  reach(revision: number): Promise<void> {
    if (revision <= this.revision || this.stopped) return Promise.resolve();
    return new Promise((resolve) => {
      this.waiters.push({ revision, resolve });
      this.awaitBus();
    });
  }

  /** Resolves once the cache holds every write committed before this call, however long that takes. */
  refresh(): Promise<void> {
    if (this.stopped) return Promise.resolve();
    return new Promise((resolve) => {
      this.refreshers.push(resolve);
      this.catchUp();
    });
  }

  /** Asks the API server for the changes that the cache lacks, unless such a call is under way. */
  catchUp(): void {
    if (this.catchingUp || this.stopped) return;
    this.catchingUp = true;
    void this.fetchUntilCurrent();
  }

  stop(): void {
    this.stopped = true;
    this.busTimer?.cancel();
    for (const { resolve } of this.waiters.splice(0)) resolve();
    for (const resolve of this.refreshers.splice(0)) resolve();
  }

  private fillGap(): void {
    this.count(GAPS);
    this.catchUp();
  }

  private awaitBus(): void {
    if (this.waiters.length === 0) return;
    this.busTimer ??= this.deps.clock.after(BUS_TIMEOUT, () => {
      this.busTimer = undefined;
      this.catchUp();
    });
  }

  private async fetchUntilCurrent(): Promise<void> {
    const { clock, log } = this.deps;
    for (let done = false; !done && !this.stopped;) {
      const served = this.refreshers.length;
      try {
        await this.fetch(served > 0);
        for (const resolve of this.refreshers.splice(0, served)) resolve();
        done = this.refreshers.length === 0;
      } catch (error) {
        log.debug({ resource: this.resourceId, reason: messageOf(error) }, "cannot catch up");
        await clock.sleep(RETRY_DELAY);
      }
    }
    this.catchingUp = false;
    // The messages of an earlier incarnation are covered by the answer already.
    for (const message of this.held.splice(0))
      if (message.incarnation === this.incarnation) this.receive(message);
  }

  private async fetch(fresh: boolean): Promise<void> {
    const listed = this.incarnation !== undefined;
    const replay = listed ? await this.source.replay(this.revision, fresh) : undefined;
    const answer = replay ?? (await this.source.snapshot());
    if (this.stopped) return;
    if (answer.revision < this.revision) throw new Error("the server is behind this cache");
    if (replay) this.applyChanges(replay.changes);
    else this.replaceAll(answer.changes);
    if (listed && !replay) this.count(RELISTS);
    this.incarnation = answer.incarnation;
    this.advanceTo(answer.revision);
  }

  /** Applies the changes after a revision. The earlier ones are read too, since a delta may rest on them. */
  private applyChanges(changes: readonly Change[], afterRevision = 0): void {
    for (const { revision, key, deleted, object, delta, storedAtMs } of changes) {
      const state = delta
        ? (applyDelta(this.latest, JSON.parse(delta) as JsonDelta) as T)
        : shareParts(parseJsonBytes<T>(object), this.latest);
      this.latest = state;
      if (revision <= afterRevision) continue;
      if (deleted) this.remove(key, state, storedAtMs || undefined);
      else this.put(key, state, storedAtMs || undefined);
    }
  }

  private replaceAll(objects: readonly Change[]): void {
    const present = new Set(objects.map(({ key }) => key));
    for (const key of this.keys()) if (!present.has(key)) this.remove(key);
    this.applyChanges(
      objects.filter(({ key, revision }) => this.get(key)?.metadata.resourceVersion !== String(revision)),
    );
  }

  private advanceTo(revision: number): void {
    if (revision <= this.revision) return this.awaitBus();
    this.revision = revision;
    this.waiters = this.waiters.filter((waiter) => {
      if (waiter.revision <= this.revision) waiter.resolve();
      return waiter.revision > this.revision;
    });
    // A bus that is only behind is waited for. Asking the server as well would have both send the same changes.
    this.busTimer?.cancel();
    this.busTimer = undefined;
    this.awaitBus();
  }

  private count({ name, help }: typeof GAPS, times = 1): void {
    counter(this.deps.metrics, name, help, ["resource"]).inc({ resource: this.resourceId }, times);
  }
}
