import type { Timer } from "#base/clock";
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { realMs } from "#base/time";
import { shareParts } from "#kube/share-parts";
import type { KubeObject } from "#kube/types";
import type { Change, FeedMessage } from "#proto/api";
import { counter } from "#telemetry/metrics";
import { parseJsonBytes } from "./api-client.ts";
import { ObjectCache } from "./object-cache.ts";

export interface FeedAnswer {
  readonly incarnation: string;
  readonly revision: number;
  readonly changes: readonly Change[];
}

/** One feed, as the API server gives it over gRPC. */
export interface FeedSource {
  snapshot(): Promise<FeedAnswer>;
  /** Undefined if the server no longer has the changes after that revision. */
  replay(afterRevision: number, fresh: boolean): Promise<FeedAnswer | undefined>;
}

/** How long a writer waits for the bus to bring its change before it asks. */
const BUS_TIMEOUT = realMs(200);
const RETRY_DELAY = realMs(100);
/** Messages kept while catching up. Dropping more is safe: it is one more gap. */
const MAX_HELD_MESSAGES = 1000;

const GAPS = {
  name: "kubedrill_feed_gaps_total",
  help: "Times that an informer found it had missed feed messages.",
};
const RELISTS = { name: "kubedrill_feed_relists_total", help: "Times that an informer had to list again." };

/** A cache that follows a feed. The bus may drop anything; the informer sees the gap and fills it. */
export class Informer<T extends KubeObject> extends ObjectCache<T> {
  /** Resolves once it first holds everything. */
  readonly synced: Promise<void>;

  /** It holds every change up to here. */
  private revision = 0;
  private incarnation: string | undefined;
  private catchingUp = false;
  private stopped = false;
  private held: FeedMessage[] = [];
  private refreshers: (() => void)[] = [];
  private waiters: { readonly revision: number; readonly resolve: () => void }[] = [];
  private latest: T | undefined;
  private patience: Timer | undefined;

  constructor(
    private readonly resourceId: string,
    private readonly source: FeedSource,
    private readonly deps: ComponentDeps,
  ) {
    super((error, key) => deps.log.error({ err: error, resource: resourceId, key }, "a listener failed"));
    // From 0, or Prometheus would not see the first as an increase.
    for (const mishap of [GAPS, RELISTS]) this.count(mishap, 0);
    this.synced = this.refresh();
  }

  receive(message: FeedMessage): void {
    const { incarnation, previousRevision, changes } = message;
    if (this.stopped) return;
    if (this.catchingUp) {
      if (this.held.length < MAX_HELD_MESSAGES) this.held.push(message);
      return;
    }
    const news = changes.filter(({ revision }) => revision > this.revision);
    if (incarnation !== this.incarnation || previousRevision > this.revision) return this.fillGap();
    if (news.some(({ object }) => object.length === 0)) return this.catchUp();
    this.applyChanges(news);
    this.advanceTo(news.at(-1)?.revision ?? 0);
  }

  /** The server has published everything up to `revision`, and on this feed nothing after `lastRevision`. */
  receiveBookmark(incarnation: string, lastRevision: number, revision: number): void {
    if (this.catchingUp) return;
    if (incarnation !== this.incarnation || lastRevision > this.revision) this.fillGap();
    else this.advanceTo(revision);
  }

  /** Resolves once it holds every change up to that revision. */
  reach(revision: number): Promise<void> {
    if (revision <= this.revision || this.stopped) return Promise.resolve();
    return new Promise((resolve) => {
      this.waiters.push({ revision, resolve });
      this.awaitBus();
    });
  }

  /** Resolves once it holds every write committed before this call, however long that takes. */
  refresh(): Promise<void> {
    if (this.stopped) return Promise.resolve();
    return new Promise((resolve) => {
      this.refreshers.push(resolve);
      this.catchUp();
    });
  }

  /** Asks the server for what is new, unless it is asking already. */
  catchUp(): void {
    if (this.catchingUp || this.stopped) return;
    this.catchingUp = true;
    void this.fetchUntilCurrent();
  }

  stop(): void {
    this.stopped = true;
    this.patience?.cancel();
    for (const { resolve } of this.waiters.splice(0)) resolve();
    for (const resolve of this.refreshers.splice(0)) resolve();
  }

  private fillGap(): void {
    this.count(GAPS);
    this.catchUp();
  }

  private awaitBus(): void {
    if (this.waiters.length === 0) return;
    this.patience ??= this.deps.clock.after(BUS_TIMEOUT, () => {
      this.patience = undefined;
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
    // What an earlier incarnation sent is in the answer already.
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

  private applyChanges(changes: readonly Change[]): void {
    for (const { key, deleted, object, storedAtMs } of changes) {
      const state = (this.latest = shareParts(parseJsonBytes<T>(object), this.latest));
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
    this.revision = Math.max(this.revision, revision);
    const before = this.waiters.length;
    this.waiters = this.waiters.filter((waiter) => {
      if (waiter.revision <= this.revision) waiter.resolve();
      return waiter.revision > this.revision;
    });
    if (this.waiters.length < before) {
      this.patience?.cancel();
      this.patience = undefined;
    }
    this.awaitBus();
  }

  private count({ name, help }: typeof GAPS, times = 1): void {
    counter(this.deps.metrics, name, help, ["resource"]).inc({ resource: this.resourceId }, times);
  }
}
