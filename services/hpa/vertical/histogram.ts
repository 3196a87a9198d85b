// Upstream: vertical-pod-autoscaler/pkg/recommender/util/histogram.go.
import { sum } from "#base/collections";

const GROWTH = 1.05;

/** A histogram of weighted samples, in buckets that are each 5% wider than the last. */
export interface Histogram {
  readonly firstBucket: number;
  /** The total weight in each bucket, by bucket number. */
  readonly weights: ReadonlyMap<number, number>;
}

export const emptyHistogram = (firstBucket: number): Histogram => ({ firstBucket, weights: new Map() });

export const decayed = ({ firstBucket, weights }: Histogram, factor: number): Histogram => ({
  firstBucket,
  weights: new Map([...weights].map(([bucket, weight]) => [bucket, weight * factor])),
});

export function withAmounts(
  { firstBucket, weights }: Histogram,
  amounts: readonly number[],
  weight = 1,
): Histogram {
  const next = new Map(weights);
  for (const amount of amounts) {
    const bucket = Math.floor(Math.log((amount * (GROWTH - 1)) / firstBucket + 1) / Math.log(GROWTH));
    next.set(bucket, (next.get(bucket) ?? 0) + weight);
  }
  return { firstBucket, weights: next };
}

/** The upper edge of the bucket that the percentile falls in; 0 if there is nothing. */
export function percentile({ firstBucket, weights }: Histogram, share: number): number {
  const buckets = [...weights].sort(([a], [b]) => a - b);
  const wanted = share * sum(buckets, ([, weight]) => weight);
  let weightSoFar = 0;
  for (const [bucket, weight] of buckets) {
    weightSoFar += weight;
    if (weightSoFar >= wanted) return Math.floor((firstBucket * (GROWTH ** (bucket + 1) - 1)) / (GROWTH - 1));
  }
  return 0;
}
