import type { SpeedHistory } from "#base/time";
import { readJsonFile, writePrivateFile } from "#state/state-folder";

/** Older changes are forgotten, and time before the first counts at speed 1. */
const MAX_CHANGES = 1000;

function withSpeed(history: SpeedHistory, speed: number, atMs: number): SpeedHistory {
  if ((history.at(-1)?.speed ?? 1) === speed) return history;
  return [...history, { atMs, speed }].slice(-MAX_CHANGES);
}

/** The history of speed changes. It is stored, because objects' timestamps outlast the processes. */
export class SpeedRecord {
  history: SpeedHistory;

  constructor(private readonly file: string) {
    this.history = readJsonFile<SpeedHistory>(file) ?? [];
  }

  get speed(): number {
    return this.history.at(-1)?.speed ?? 1;
  }

  set(speed: number, atMs: number): void {
    const history = withSpeed(this.history, speed, atMs);
    if (history !== this.history) writePrivateFile(this.file, JSON.stringify(history));
    this.history = history;
  }
}
