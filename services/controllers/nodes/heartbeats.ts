import type { Moment } from "#base/time";
import { RETRY_PERIOD } from "#kube/lease-claim";

/** How much later than usual a sign of life from the control plane may come. */
const SLACK_MS = 1000;

/**
 * When this process last heard from each node, by its own clock.
 *
 * A node's silence counts only while its heartbeats could have arrived. The proof is that any Lease
 * is seen to change, as this process's own does every few seconds. So time spent frozen, or
 * without the API server or the store, is left out.
 */
export class Heartbeats {
  private readonly heardAtMs = new Map<string, number>();
  private lastSignMs: number;

  constructor(now: Moment) {
    this.lastSignMs = now.epochMs;
  }

  /** Call it on each change to any Lease. */
  noteSignOfLife(now: Moment): void {
    if (this.isDeaf(now)) {
      const deafMs = now.epochMs - this.lastSignMs;
      for (const [node, atMs] of this.heardAtMs)
        this.heardAtMs.set(node, Math.min(now.epochMs, atMs + deafMs));
    }
    this.lastSignMs = now.epochMs;
  }

  noteHeartbeat(node: string, now: Moment): void {
    this.heardAtMs.set(node, now.epochMs);
  }

  forget(node: string): void {
    this.heardAtMs.delete(node);
  }

  /** Wall-clock milliseconds. While nothing can be heard, no node counts as silent. */
  silentSince(node: string, now: Moment): number {
    return this.isDeaf(now) ? now.epochMs : (this.heardAtMs.get(node) ?? now.epochMs);
  }

  private isDeaf(now: Moment): boolean {
    return now.epochMs - this.lastSignMs > now.toRealMs(RETRY_PERIOD) + SLACK_MS;
  }
}
