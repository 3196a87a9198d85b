import {
  WatchFilter,
  type WatchCreateRequest,
  type WatchEventInit,
  type WatchResponseInit,
} from "#proto/etcd";
import { isDeletion, type Change } from "./mvcc/key-index.ts";
import { contains, rangeOf, type KeyRange } from "./mvcc/key-range.ts";
import type { Keyspace } from "./mvcc/keyspace.ts";

/** A response ends with the revision that takes it past either of these. */
const MAX_RESPONSE_BYTES = 2 ** 20;
const MAX_RESPONSE_EVENTS = 1000;
const MAX_WATCHERS_PER_STREAM = 10_000;
/** The id of a response that is about the whole stream, or about no watcher. */
const NO_WATCHER = -1;

interface Watcher {
  readonly id: number;
  readonly range: KeyRange;
  readonly request: WatchCreateRequest;
  nextRevision: number;
  isProgressDue: boolean;
}

/**
 * The watchers of one stream. Each is only a position in the history, so one that is read slowly holds
 * no memory: it falls behind, and is cancelled if compaction overtakes it.
 */
export class Watchers {
  private readonly watchers = new Map<number, Watcher>();
  private nextId = 0;
  private isProgressDue = false;

  constructor(private readonly keyspace: Keyspace) {}

  create(request: WatchCreateRequest): WatchResponseInit {
    const range = rangeOf(request);
    const refusal = this.refusal(request, range);
    if (refusal) return this.response(NO_WATCHER, { created: true, canceled: true, cancelReason: refusal });
    while (this.watchers.has(this.nextId)) this.nextId++;
    const id = request.watchId || this.nextId++;
    const nextRevision = request.startRevision || this.keyspace.revision + 1;
    this.watchers.set(id, { id, range, request, nextRevision, isProgressDue: false });
    return this.response(id, { created: true });
  }

  cancel(id: number): WatchResponseInit | undefined {
    return this.watchers.delete(id) ? this.response(id, { canceled: true }) : undefined;
  }

  requestProgress(): void {
    this.isProgressDue = true;
  }

  notifyProgress(): void {
    for (const watcher of this.watchers.values()) watcher.isProgressDue = watcher.request.progressNotify;
  }

  /**
   * Yields the responses that are due, each built only when it is asked for. A progress notification follows every
   * event up to its revision.
   */
  *due(): Generator<WatchResponseInit> {
    while (this.someBehind()) {
      for (const watcher of this.watchers.values()) {
        const response = this.advance(watcher);
        if (response) yield response;
      }
    }
    const progress = [...this.watchers.values()].filter((watcher) => watcher.isProgressDue);
    const ids = [...progress.map(({ id }) => id), ...(this.isProgressDue ? [NO_WATCHER] : [])];
    for (const watcher of progress) watcher.isProgressDue = false;
    this.isProgressDue = false;
    yield* ids.map((id) => this.response(id, {}));
  }

  private someBehind(): boolean {
    return [...this.watchers.values()].some(({ nextRevision }) => nextRevision <= this.keyspace.revision);
  }

  private advance(watcher: Watcher): WatchResponseInit | undefined {
    const { keyspace } = this;
    if (watcher.nextRevision < keyspace.compacted) {
      this.watchers.delete(watcher.id);
      return this.response(watcher.id, { canceled: true, compactRevision: keyspace.compacted });
    }
    const events: WatchEventInit[] = [];
    let bytes = 0;
    for (const change of keyspace.index.since(watcher.nextRevision)) {
      const full = bytes >= MAX_RESPONSE_BYTES || events.length >= MAX_RESPONSE_EVENTS;
      if (full && change.modRevision >= watcher.nextRevision) break;
      watcher.nextRevision = change.modRevision + 1;
      if (!wants(watcher, change)) continue;
      const event = keyspace.eventOf(change, watcher.request.prevKv);
      events.push(event);
      bytes += (event.kv?.value?.length ?? 0) + (event.prevKv?.value?.length ?? 0);
    }
    if (events.length > 0) return this.response(watcher.id, { events });
    watcher.nextRevision = Math.max(watcher.nextRevision, keyspace.revision + 1);
    return undefined;
  }

  private refusal({ watchId }: WatchCreateRequest, { start, end }: KeyRange): string | undefined {
    if (start >= end) return "mvcc: watcher range is empty";
    if (watchId !== 0 && this.watchers.has(watchId))
      return "mvcc: duplicate watch ID provided on the WatchStream";
    if (this.watchers.size < MAX_WATCHERS_PER_STREAM) return undefined;
    return `a stream holds at most ${MAX_WATCHERS_PER_STREAM} watchers`;
  }

  private response(watchId: number, fields: WatchResponseInit): WatchResponseInit {
    return { header: { revision: this.keyspace.revision }, watchId, ...fields };
  }
}

const wants = ({ range, request }: Watcher, change: Change): boolean =>
  contains(range, change.key) &&
  !request.filters.includes(isDeletion(change) ? WatchFilter.NODELETE : WatchFilter.NOPUT);
