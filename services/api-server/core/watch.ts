import type { Collection, StoredChange } from "../storage/collection.ts";
import { atRevision, type Entry } from "../storage/entry.ts";
import type { Selection } from "./selection.ts";

/** How far behind the live changes a reader may fall. */
export const MAX_BACKLOG_BYTES = 16 * 2 ** 20;

export type WatchEvent =
  | { readonly type: "ADDED" | "MODIFIED" | "DELETED"; readonly entry: Entry }
  | { readonly type: "BOOKMARK"; readonly revision: number; readonly endsInitialEvents?: boolean };

/** An object that enters or leaves the selection is added or deleted, as far as the watcher knows. */
export function eventFor(
  { entry, before, deleted }: StoredChange,
  { matches }: Selection,
): WatchEvent | undefined {
  const was = before !== undefined && matches(before.object);
  if (!deleted && matches(entry.object)) return { type: was ? "MODIFIED" : "ADDED", entry };
  return was ? { type: "DELETED", entry: deleted ? entry : atRevision(before, entry.revision) } : undefined;
}

/** One client's events: those it starts with, then the live ones. */
export class Watch implements AsyncIterable<WatchEvent> {
  /** Told when the reader has fallen too far behind. The watch is over then, and its backlog dropped. */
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

  /** What is queued can still be read. */
  end(): void {
    this.ended = true;
    this.unsubscribe();
    this.wake?.();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<WatchEvent> {
    yield* this.first.splice(0);
    while (!this.ended || this.backlog.length > 0) {
      if (this.backlog.length === 0) await new Promise<void>((resolve) => (this.wake = resolve));
      for (const event of this.backlog.splice(0)) {
        this.backlogBytes -= sizeOf(event);
        yield event;
      }
    }
  }
}

const sizeOf = (event: WatchEvent): number => (event.type === "BOOKMARK" ? 0 : event.entry.json.length);
