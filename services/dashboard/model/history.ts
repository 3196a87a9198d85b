import type { Point } from "#charts/model";

export const KEPT_MINUTES = 15;

/** Recent values, by subject and name. A value that stays the same takes one point. */
export class History {
  private readonly subjects = new Map<string, Map<string, Point[]>>();

  /** Undefined is a gap. */
  record(subject: string, atMs: number, values: Readonly<Record<string, number | undefined>>): void {
    const series = this.subjects.get(subject) ?? new Map<string, Point[]>();
    this.subjects.set(subject, series);
    for (const [name, value = null] of Object.entries(values)) {
      const points = series.get(name) ?? [];
      if ((points.at(-1)?.[1] ?? null) === value) continue;
      points.push([atMs, value]);
      series.set(name, points);
    }
  }

  /** With the point that was in force at that time. */
  since(fromMs: number, subject: string, name: string): Point[] {
    const points = this.subjects.get(subject)?.get(name) ?? [];
    return points.slice(
      Math.max(
        0,
        points.findLastIndex(([atMs]) => atMs <= fromMs),
      ),
    );
  }

  prune(nowMs: number): void {
    const fromMs = nowMs - KEPT_MINUTES * 60_000;
    for (const [subject, series] of this.subjects) {
      for (const name of series.keys()) {
        const points = this.since(fromMs, subject, name);
        if (points.every(([, value]) => value === null)) series.delete(name);
        else series.set(name, points);
      }
      if (series.size === 0) this.subjects.delete(subject);
    }
  }
}
