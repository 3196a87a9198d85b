import type { Clock } from "#base/clock";
import type { RequestQueue } from "./request-queue.ts";

const PODS_PER_BATCH = 32;

/**
 * Hands new pods to their agents, oldest first, no faster than the agents' requests can be sent. Thousands of pods
 * that started together would only wait for the API server, each holding many times the memory that it needs here.
 */
export class PodIntake {
  /** The time at which each waiting pod was stored, by key. */
  private readonly waiting = new Map<string, number | undefined>();
  /** Kept, and never read past its end, because a new iterator would step over every key deleted so far. */
  private readonly oldestFirst = this.waiting.entries();
  private isBatchDue = false;

  constructor(
    private readonly requests: Pick<RequestQueue, "whenSent">,
    private readonly clock: Clock,
    private readonly handOver: (key: string, storedAtMs?: number) => void,
  ) {}

  add(key: string, storedAtMs?: number): void {
    if (!this.waiting.has(key)) this.waiting.set(key, storedAtMs);
    if (!this.isBatchDue) this.handOverBatch();
  }

  private handOverBatch(): void {
    this.isBatchDue = this.waiting.size > 0;
    if (!this.isBatchDue) return;
    // By the next turn, the agents have queued this batch's first requests.
    this.clock.nextTurn(() => this.requests.whenSent(() => this.handOverBatch()));
    for (let count = 0; count < PODS_PER_BATCH && this.waiting.size > 0; count++) {
      const [key, storedAtMs] = this.oldestFirst.next().value as [string, number | undefined];
      this.waiting.delete(key);
      this.handOver(key, storedAtMs);
    }
  }
}
