import { TimeoutError, type Timer } from "#base/clock";
import type { ComponentDeps } from "#base/component-deps";
import { asRoutine, realSeconds, type Duration } from "#base/time";
import type { Resource } from "#kube/resources";
import type { KubeObject } from "#kube/types";
import {
  ApiService,
  FeedBookmark,
  FeedMessage,
  type Change,
  type ChangeChunk,
  type FeedScopeInit,
} from "#proto/api";
import { BOOKMARK_SUBJECT, feedSubject } from "#protocol/names/subjects";
import { BUS_SILENCE_TIMEOUT, IDLE_BUS_SILENCE_TIMEOUT } from "#protocol/settings/timings";
import type { Bus } from "#transport/bus";
import { hasRpcCode, RpcCode } from "#transport/rpc";
import type { CallOptions, RpcClient } from "#transport/rpc-client";
import type { LocalCaches } from "./api-client.ts";
import { Informer, type FeedAnswer, type FeedSource } from "./informer.ts";

const POLL_PERIOD = realSeconds(1);
const ANSWER_SILENCE_TIMEOUT = realSeconds(10);

interface FeedSubscription {
  readonly resourceId: string;
  readonly informer: Informer<KubeObject>;
  readonly unsubscribe: () => void;
}

/**
 * The informers of one process, one for each feed and shared by all callers, like client-go's
 * SharedInformerFactory.
 */
export class Informers implements LocalCaches {
  private readonly bySubject = new Map<string, FeedSubscription>();
  private poll: Timer | undefined;

  constructor(
    private readonly rpc: RpcClient,
    private readonly bus: Bus,
    private readonly deps: ComponentDeps,
  ) {}

  /**
   * Returns a resource's informer, which starts on first use. With `node`, it holds only the pods bound to that
   * node.
   */
  of<T extends KubeObject>(resource: Resource<T>, { node }: { readonly node?: string } = {}): Informer<T> {
    const subject = feedSubject(resource.id, node);
    const followed = this.bySubject.get(subject) ?? this.follow(subject, resource.id, node);
    return followed.informer as unknown as Informer<T>;
  }

  /** Stops following a resource that the server no longer serves. */
  drop(resource: Resource<unknown>): void {
    const subject = feedSubject(resource.id);
    this.bySubject.get(subject)?.unsubscribe();
    this.bySubject.get(subject)?.informer.stop();
    this.bySubject.delete(subject);
  }

  /** Resolves once every informer that has been started so far has filled its cache. */
  async synced(): Promise<void> {
    await Promise.all([...this.bySubject.values()].map(({ informer }) => informer.synced));
  }

  async reach(resourceId: string, revision: number): Promise<void> {
    for (const informer of this.following(resourceId)) await informer.reach(revision);
  }

  find(resourceId: string, key: string, revision: number): KubeObject | undefined {
    for (const informer of this.following(resourceId)) {
      const object = informer.get(key);
      if (object?.metadata.resourceVersion === String(revision)) return object;
    }
    return undefined;
  }

  async refresh(resourceId: string): Promise<void> {
    for (const informer of this.following(resourceId)) await informer.refresh();
  }

  stop(): void {
    this.poll?.cancel();
    for (const { informer } of this.bySubject.values()) informer.stop();
  }

  private following(resourceId: string): Informer<KubeObject>[] {
    const informers = [];
    for (const entry of this.bySubject.values())
      if (entry.resourceId === resourceId) informers.push(entry.informer);
    return informers;
  }

  private follow(subject: string, resourceId: string, node: string | undefined): FeedSubscription {
    if (!this.poll) {
      this.bus.subscribe(BOOKMARK_SUBJECT, (payload) => this.receiveBookmark(FeedBookmark.decode(payload)));
      this.awaitBookmark(BUS_SILENCE_TIMEOUT);
    }
    const unsubscribe = this.bus.subscribe(subject, (payload) =>
      informer.receive(FeedMessage.decode(payload)),
    );
    const informer = new Informer(resourceId, this.sourceOf({ resource: resourceId, node }), this.deps);
    const followed = { resourceId, informer, unsubscribe };
    this.bySubject.set(subject, followed);
    return followed;
  }

  private receiveBookmark({
    incarnation,
    revision,
    lastRevisions,
    firstRevision,
    isIdle,
  }: FeedBookmark): void {
    for (const [subject, { informer }] of this.bySubject) {
      informer.receiveBookmark(incarnation, lastRevisions[subject] ?? firstRevision, revision);
    }
    this.awaitBookmark(isIdle ? IDLE_BUS_SILENCE_TIMEOUT : BUS_SILENCE_TIMEOUT);
  }

  /** Without bookmarks the bus is down, and informers poll instead. */
  private awaitBookmark(timeout: Duration): void {
    this.pollAfter(asRoutine("monitor", timeout));
  }

  private pollAfter(delay: Duration): void {
    this.poll?.cancel();
    this.poll = this.deps.clock.after(delay, () => {
      for (const { informer } of this.bySubject.values()) informer.catchUp();
      this.pollAfter(POLL_PERIOD);
    });
  }

  private sourceOf(scope: FeedScopeInit): FeedSource {
    return {
      snapshot: () => this.collect((options) => this.rpc.stream(ApiService.snapshot, scope, options)),
      replay: (afterRevision, fresh) =>
        this.collect((options) =>
          this.rpc.stream(ApiService.replay, { scope, afterRevision, fresh }, options),
        ).catch((error: unknown) => {
          if (hasRpcCode(error, RpcCode.OUT_OF_RANGE)) return undefined;
          throw error;
        }),
    };
  }

  private async collect(start: (options: CallOptions) => AsyncIterable<ChangeChunk>): Promise<FeedAnswer> {
    const call = new AbortController();
    const chunks = start({ signal: call.signal, waitForServer: true })[Symbol.asyncIterator]();
    const changes: Change[] = [];
    let last: ChangeChunk | undefined;
    try {
      for (;;) {
        const next = await this.deps.clock.within(ANSWER_SILENCE_TIMEOUT, () => chunks.next());
        if (next.done) break;
        last = next.value;
        for (const change of last.changes) changes.push(change);
      }
    } catch (error) {
      call.abort();
      if (error instanceof TimeoutError) this.rpc.reconnect();
      throw error;
    }
    if (!last) throw new Error("the API server's answer was empty");
    return { incarnation: last.incarnation, revision: last.revision, changes };
  }
}
