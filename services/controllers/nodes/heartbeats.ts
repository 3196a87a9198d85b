import type { Moment } from "#base/time";
import { RETRY_PERIOD } from "#protocol/settings/timings";

/** The extra time allowed between two Lease changes before this process counts as disconnected. */
const SLACK_MS = 1000;

/**
 * The time of each node's last heartbeat, by this process's own clock.
 *
 * A node's silence counts only while its heartbeats could have arrived. The proof of that is a change to any
 * Lease, since this process renews its own every few seconds. So time spent frozen, or without the API server or
 * the store, is left out.
 */
export class Heartbeats {
  private readonly lastHeartbeatMs = new Map<string, number>();
  private lastLeaseChangeMs: number;

  constructor(now: Moment) {
    this.lastLeaseChangeMs = now.epochMs;
  }

  /** Records that some Lease has changed, which shows that heartbeats can arrive. */
  noteLeaseChange(now: Moment): void {
    if (this.isDisconnected(now)) {
      const disconnectedMs = now.epochMs - this.lastLeaseChangeMs;
      for (const [node, atMs] of this.lastHeartbeatMs)
        this.lastHeartbeatMs.set(node, Math.min(now.epochMs, atMs + disconnectedMs));
    }
    this.lastLeaseChangeMs = now.epochMs;
  }

  noteHeartbeat(node: string, now: Moment): void {
    this.lastHeartbeatMs.set(node, now.epochMs);
  }

  forget(node: string): void {
    this.lastHeartbeatMs.delete(node);
  }

  /**
   * The time of the node's last heartbeat, in wall-clock milliseconds. While this process is disconnected, no
   * node counts as silent.
   */
  silentSince(node: string, now: Moment): number {
    return this.isDisconnected(now) ? now.epochMs : (this.lastHeartbeatMs.get(node) ?? now.epochMs);
  }

  private isDisconnected(now: Moment): boolean {
    return now.epochMs - this.lastLeaseChangeMs > now.toRealMs(RETRY_PERIOD) + SLACK_MS;
  }
}
