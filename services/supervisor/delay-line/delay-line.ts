import type { Clock, Timer } from "#base/clock";
import { Heap } from "#base/heap";
import type { Random } from "#base/random";
import { realMs } from "#base/time";
import { delayOf, returned } from "./frames.ts";

/** More frames than this are dropped, as by a router whose queue is full. */
export const MAX_HELD_FRAMES = 100_000;

interface HeldFrame {
  readonly frame: Buffer;
  readonly dueMs: number;
  readonly sequence: number;
}

/** Holds each frame for its delay. As with netem, jitter is uniform and can reorder frames. */
export class DelayLine {
  private readonly held = new Heap<HeldFrame>((a, b) => a.dueMs - b.dueMs || a.sequence - b.sequence);
  private received = 0;
  private timer: Timer | undefined;

  constructor(
    private readonly send: (frame: Buffer) => void,
    private readonly clock: Clock,
    private readonly random: Random,
  ) {}

  /** The caller may reuse the buffer. */
  receive(frame: Buffer): void {
    const delay = delayOf(frame);
    if (!delay || this.held.size >= MAX_HELD_FRAMES) return;
    const waitMs = delay.delayMs + delay.jitterMs * (2 * this.random.fraction() - 1);
    const entry = {
      frame: returned(frame),
      dueMs: this.clock.monotonicMs() + waitMs,
      sequence: this.received++,
    };
    this.held.add(entry);
    if (this.held.peek() === entry) this.sendDue();
  }

  private sendDue(): void {
    this.timer?.cancel();
    for (let next = this.held.peek(); next; next = this.held.peek()) {
      const leftMs = next.dueMs - this.clock.monotonicMs();
      if (leftMs > 0) {
        this.timer = this.clock.after(realMs(leftMs), () => this.sendDue());
        return;
      }
      this.held.delete(next);
      this.send(next.frame);
    }
  }
}
