import type { Point } from "#charts/model";

/** The values of a subject's gauges at one time, by name. An undefined value starts a gap in its series. */
export type Gauges = Readonly<Record<string, number | undefined>>;

/** The history of gauges, by subject and name. A value that stays the same takes one point. */
export class TimeSeries {
  private readonly subjects = new Map<string, Map<string, Point[]>>();

  record(subject: string, atMs: number, gauges: Gauges): void {
    const series = this.subjects.get(subject) ?? new Map<string, Point[]>();
    this.subjects.set(subject, series);
    for (const [name, value = null] of Object.entries(gauges)) {
      const points = series.get(name) ?? [];
      if ((points.at(-1)?.[1] ?? null) === value) continue;
      points.push([atMs, value]);
      series.set(name, points);
    }
  }

  /** The points after `fromMs`, preceded by the point that gave the value at that time. */
  since(fromMs: number, subject: string, name: string): Point[] {
    const points = this.subjects.get(subject)?.get(name) ?? [];
    const current = points.findLastIndex(([atMs]) => atMs <= fromMs);
    return points.slice(Math.max(0, current));
  }

  /** Drops the points that `since(fromMs)` would not give, and the subjects that have had no value since then. */
  forgetBefore(fromMs: number): void {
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
