import { firstWhere } from "#base/collections";
import type { KeyRange } from "./key-range.ts";

/** A sorted set, kept in short runs so that an insertion moves few items. */
export class SortedKeys {
  private readonly runs: string[][] = [];

  constructor(private readonly longestRun = 512) {}

  /** Adds a key, which must not be in the set. */
  add(key: string): void {
    const at = Math.min(this.runReaching(key), this.runs.length - 1);
    const run = this.runs[at];
    if (!run) {
      this.runs.push([key]);
      return;
    }
    run.splice(positionIn(run, key), 0, key);
    if (run.length > this.longestRun) this.runs.splice(at + 1, 0, run.splice(run.length >>> 1));
  }

  /** Deletes a key, which must be in the set. */
  delete(key: string): void {
    const at = this.runReaching(key);
    const run = this.runs[at];
    run?.splice(positionIn(run, key), 1);
    if (run?.length === 0) this.runs.splice(at, 1);
  }

  within({ start, end }: KeyRange): string[] {
    const found: string[] = [];
    for (let at = this.runReaching(start); at < this.runs.length; at++) {
      const run = this.runs[at] ?? [];
      const stop = positionIn(run, end);
      found.push(...run.slice(positionIn(run, start), stop));
      if (stop < run.length) break;
    }
    return found;
  }

  private runReaching(key: string): number {
    return firstWhere(this.runs, (run) => (run.at(-1) ?? "") >= key);
  }
}

const positionIn = (run: readonly string[], key: string): number => firstWhere(run, (other) => other >= key);
