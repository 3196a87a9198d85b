import type { Clock } from "./clock.ts";

/** Collects the items that arrive in one turn of the event loop, and hands them to `flush` together. */
export class Batcher<T> {
  private items: T[] = [];

  constructor(
    private readonly clock: Clock,
    private readonly flush: (items: T[]) => void,
  ) {}

  add(item: T): void {
    const isFirst = this.items.length === 0;
    this.items.push(item);
    if (isFirst) this.clock.nextTurn(() => this.flushCollected());
  }

  /** Drops the items that have not been flushed yet. */
  clear(): void {
    this.items = [];
  }

  private flushCollected(): void {
    const { items } = this;
    this.items = [];
    if (items.length > 0) this.flush(items);
  }
}
