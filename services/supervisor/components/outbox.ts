import type { Clock } from "#base/clock";
import { realMs } from "#base/time";

const RETRY_DELAY = realMs(100);

/**
 * Delivers items in order, with one call in flight. The items that are added in one turn of the event loop, or
 * during a call, go in one batch. A batch that fails is sent again, so sending one twice must do no harm.
 */
export class Outbox<T> {
  private items: T[] = [];
  private draining: Promise<void> | undefined;

  /** `closed` aborts when the receiver is gone, which drops whatever is left. */
  constructor(
    private readonly send: (batch: readonly T[]) => Promise<unknown>,
    private readonly clock: Clock,
    private readonly closed: AbortSignal,
  ) {}

  add(item: T): void {
    if (this.closed.aborted) return;
    this.items.push(item);
    this.draining ??= this.drain();
  }

  /** Resolves once every item has been delivered or dropped. */
  flushed(): Promise<void> {
    return this.draining ?? Promise.resolve();
  }

  private async drain(): Promise<void> {
    await new Promise<void>((resolve) => this.clock.nextTurn(resolve));
    while (this.items.length > 0 && !this.closed.aborted) {
      const batch = this.items;
      this.items = [];
      try {
        await this.send(batch);
      } catch {
        this.items = batch.concat(this.items);
        await this.clock.sleep(RETRY_DELAY, this.closed).catch(() => {});
      }
    }
    this.draining = undefined;
  }
}
