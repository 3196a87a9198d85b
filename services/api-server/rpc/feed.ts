import { chunksWithin, groupBy } from "#base/collections";
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { deltaBetween } from "#kube/json-delta";
import { leases, pods } from "#kube/resources";
import { FeedBookmark, FeedMessage, type ChangeInit } from "#proto/api";
import { BOOKMARK_SUBJECT, feedSubject } from "#protocol/names/subjects";
import type { Bus } from "#transport/bus";
import { encode } from "#transport/rpc";
import { nodeOf, type StoredChange } from "../storage/collection.ts";
import type { Entry } from "../storage/entry.ts";
import type { ChangeBatch, WatchCache } from "../storage/watch-cache.ts";
import { BookmarkSchedule } from "./bookmark-schedule.ts";
import { sizeOf, toChange } from "./changes.ts";

/** The space that a message needs besides its changes. */
const ENVELOPE_BYTES = 1024;
/**
 * Matches a node name that is safe in a subject. A pod may name any node, and a space or a wildcard would make NATS
 * close the connection.
 */
const NODE_NAME = /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/;

/** A change as it will be sent, with the entry that it reports. */
interface Outgoing {
  readonly change: ChangeInit;
  readonly entry: Entry;
}

/** Gives each object of one message by its delta from the one before, if that is shorter. */
function withDeltas(message: readonly Outgoing[]): ChangeInit[] {
  return message.map(({ change, entry }, at) => {
    const before = message[at - 1];
    if (!change.object || !before?.change.object) return change;
    const delta = JSON.stringify(deltaBetween(before.entry.object, entry.object));
    if (Buffer.byteLength(delta) >= entry.json.length) return change;
    const { revision, key, deleted, storedAtMs } = change;
    return { revision, key, delta, deleted, storedAtMs };
  });
}

/**
 * Publishes the cache's changes on the bus. A message may be lost; the next message, or a bookmark, reveals the gap.
 */
export class Feed {
  readonly incarnation: string;
  private readonly firstRevision: number;
  private readonly bookmarks: BookmarkSchedule;
  private readonly lastRevisions: Record<string, number> = {};
  /** The subjects of the feeds that an informer has asked this incarnation for. */
  private readonly followed = new Set<string>();
  /** The subjects of nodes that have been told of this incarnation. */
  private readonly announced = new Set<string>();

  constructor(
    private readonly cache: Pick<WatchCache, "revision" | "onBatch">,
    private readonly bus: Pick<Bus, "publish" | "maxPayloadBytes">,
    private readonly deps: ComponentDeps,
  ) {
    this.incarnation = deps.random.uuid();
    this.firstRevision = cache.revision;
    cache.onBatch((batch) => this.publishBatch(batch));
    this.bookmarks = new BookmarkSchedule(deps.clock, (isIdle) => this.publishBookmark(isIdle));
  }

  /**
   * Publishes a feed's changes from now on. An informer takes no message until this incarnation has answered it, so
   * the others need not be sent: Events, and the pods of each hollow node, are most of a large cluster's changes.
   */
  follow(resourceId: string, node?: string): void {
    this.followed.add(feedSubject(resourceId, node));
  }

  private publishBatch(batch: ChangeBatch): void {
    for (const [resourceId, group] of groupBy(batch, ([id]) => id)) {
      const changes = group.map(([, change]) => change);
      const subject = feedSubject(resourceId);
      if (this.followed.has(subject)) this.publishChanges(subject, changes);
      else this.announce(subject);
      if (resourceId !== leases.id) this.bookmarks.noteChange();
      if (resourceId === pods.id) this.publishToNodes(changes);
    }
  }

  private publishToNodes(podChanges: readonly StoredChange[]): void {
    for (const [node, changes] of groupBy(podChanges, ({ entry }) => nodeOf(entry.object) ?? "")) {
      if (!NODE_NAME.test(node)) continue;
      const subject = feedSubject(pods.id, node);
      if (this.followed.has(subject)) this.publishChanges(subject, changes);
      else if (!this.announced.has(subject)) {
        this.announced.add(subject);
        this.announce(subject);
      }
    }
  }

  private publishChanges(subject: string, all: readonly StoredChange[]): void {
    const { incarnation } = this;
    const room = this.bus.maxPayloadBytes - ENVELOPE_BYTES;
    const outgoing = all.map((stored): Outgoing => {
      const change = toChange(stored);
      if (sizeOf(change) > room) change.object = undefined;
      return { change, entry: stored.entry };
    });
    for (const some of chunksWithin(outgoing, room, ({ change }) => sizeOf(change))) {
      const previousRevision = this.lastRevisions[subject] ?? this.firstRevision;
      this.lastRevisions[subject] = some.at(-1)?.entry.revision ?? previousRevision;
      const changes = withDeltas(some);
      this.publish(subject, encode(FeedMessage, { incarnation, previousRevision, changes }));
    }
  }

  /**
   * Says that a feed has changed, but not how. An informer of an earlier incarnation then asks at once, and a
   * simulated run looks at its cluster again.
   */
  private announce(subject: string): void {
    this.publish(subject, encode(FeedMessage, { incarnation: this.incarnation }));
  }

  private publishBookmark(isIdle: boolean): void {
    const { incarnation, firstRevision, lastRevisions } = this;
    const bookmark = { incarnation, firstRevision, lastRevisions, revision: this.cache.revision, isIdle };
    this.publish(BOOKMARK_SUBJECT, encode(FeedBookmark, bookmark));
  }

  private publish(subject: string, payload: Uint8Array): void {
    try {
      this.bus.publish(subject, payload);
    } catch (error) {
      this.deps.log.warn({ subject, reason: messageOf(error) }, "dropped a feed message");
    }
  }
}
