import { REUSE_MS } from "#protocol/messages/stand-in-decisions";
import { monotonicMs } from "../shared/process.ts";

/** Whether the stand-in keeps connections open after a reply, and for how long a client may still reuse one. */
export class KeepAlive {
  isOn = true;
  private lastKeptMs = -Infinity;

  /** The time until every connection that was kept open counts as idle. */
  get reusableForMs(): number {
    return this.lastKeptMs + REUSE_MS - monotonicMs();
  }

  noteKept(): void {
    this.lastKeptMs = monotonicMs();
  }
}
