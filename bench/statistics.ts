import { samplesNamed } from "#telemetry/exposition";

/** By nearest rank, so always one of the samples. */
export const percentile = (samples: readonly number[], share: number): number =>
  samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * share) - 1] ?? NaN;

export function median(samples: readonly number[]): number {
  const sorted = samples.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

const rounded = (value: number): string =>
  String(Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3)));

export function summary(samples: readonly number[] = []): string {
  if (samples.length === 0) return "-";
  const range = `${rounded(Math.min(...samples))}–${rounded(Math.max(...samples))}`;
  return samples.length === 1 ? rounded(median(samples)) : `${rounded(median(samples))} (${range})`;
}

/** How many times the first median is the second. */
export const ratio = (a: readonly number[] = [], b: readonly number[] = []): string =>
  a.length > 0 && median(b) > 0 ? `${rounded(median(a) / median(b))}×` : "-";

/** The bound of the bucket that holds a percentile of what a histogram saw between two pages, in all its series. */
export function bucketOfPercentile(before: string, after: string, name: string, share: number): number {
  const counts = new Map<number, number>();
  for (const [page, sign] of [
    [before, -1],
    [after, 1],
  ] as const) {
    for (const { labels, value } of samplesNamed(page, `${name}_bucket`)) {
      const bound = labels.le === "+Inf" ? Infinity : Number(labels.le);
      counts.set(bound, (counts.get(bound) ?? 0) + sign * value);
    }
  }
  const total = counts.get(Infinity) ?? 0;
  if (total <= 0) throw new Error(`${name} saw nothing`);
  return Math.min(...[...counts].flatMap(([bound, count]) => (count >= total * share ? [bound] : [])));
}
