import { chunksWithin } from "#base/collections";
import type { Collection, StoredChange } from "../storage/collection.ts";
import { atRevision, type Entry } from "../storage/entry.ts";
import type { Selection } from "./selection.ts";

/** How far behind the live changes a reader may fall. */
export const MAX_BACKLOG_BYTES = 16 * 2 ** 20;
const BATCH_BYTES = 256 * 1024;

export type WatchEvent =
  | { readonly type: "ADDED" | "MODIFIED" | "DELETED"; readonly entry: Entry }
  | { readonly type: "BOOKMARK"; readonly revision: number; readonly endsInitialEvents?: boolean };

/**
 * Returns the event that a watcher gets for a change. An object that enters or leaves the selection counts as added
 * or deleted.
 */
export function eventFor(
  { entry, before, deleted }: StoredChange,
  { matches }: Selection,
): WatchEvent | undefined {
  const matchedBefore = before !== undefined && matches(before.object);
  if (!deleted && matches(entry.object)) return { type: matchedBefore ? "MODIFIED" : "ADDED", entry };
  if (!matchedBefore) return undefined;
  return { type: "DELETED", entry: deleted ? entry : atRevision(before, entry.revision) };
}

/** The events of one client's watch: the initial ones, and then the live ones. */
export class Watch implements AsyncIterable<WatchEvent[]> {
  /** Called when the reader has fallen too far behind. By then the watch has ended, and its backlog is dropped. */
  onOverflow: (() => void) | undefined;
  private backlog: WatchEvent[] = [];
  private backlogBytes = 0;
  private wake: (() => void) | undefined;
  private ended = false;
  private readonly unsubscribe: () => void;

  constructor(
    collection: Collection,
    selection: Selection,
    afterRevision: number,
    private readonly first: WatchEvent[],
  ) {
    this.unsubscribe = collection.watch((change) => {
      const event = change.entry.revision > afterRevision && eventFor(change, selection);
      if (event) this.push(event);
    });
  }

  push(event: WatchEvent): void {
    if (this.ended) return;
    this.backlog.push(event);
    this.backlogBytes += sizeOf(event);
    this.wake?.();
    if (this.backlogBytes <= MAX_BACKLOG_BYTES) return;
    this.backlog = [];
    this.end();
    this.onOverflow?.();
  }

  /** Ends the watch. The events that are already queued can still be read. */
  end(): void {
    this.ended = true;
    this.unsubscribe();
    this.wake?.();
  }

  /** Yields the events in batches, so that a burst of them takes few writes. */
  async *[Symbol.asyncIterator](): AsyncGenerator<WatchEvent[]> {
    if (this.first.length > 0) yield* chunksWithin(this.first.splice(0), BATCH_BYTES, sizeOf);
    while (!this.ended || this.backlog.length > 0) {
      if (this.backlog.length === 0) {
        await new Promise<void>((resolve) => (this.wake = resolve));
        continue;
      }
      for (const batch of chunksWithin(this.backlog.splice(0), BATCH_BYTES, sizeOf)) {
        for (const event of batch) this.backlogBytes -= sizeOf(event);
        yield batch;
      }
    }
  }
}

const sizeOf = (event: WatchEvent): number => (event.type === "BOOKMARK" ? 0 : event.entry.json.length);
