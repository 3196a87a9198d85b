import type { SpeedHistory } from "#base/time";
import type { SavedValue } from "#state/saved-value";

/** Older changes are forgotten, and time before the first counts at speed 1. */
const MAX_CHANGES = 1000;

/** The cluster's speed, and the history of its changes. That is saved, because timestamps outlast the processes. */
export class ClusterSpeed {
  history: SpeedHistory;

  constructor(private readonly saved: SavedValue<SpeedHistory>) {
    this.history = saved.read() ?? [];
  }

  get current(): number {
    return this.history.at(-1)?.speed ?? 1;
  }

  /** Returns false if the cluster has that speed already. */
  set(speed: number, atMs: number): boolean {
    if (speed === this.current) return false;
    const history = [...this.history, { atMs, speed }].slice(-MAX_CHANGES);
    this.saved.write(history);
    this.history = history;
    return true;
  }
}
