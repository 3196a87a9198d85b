/** About the fastest that one core fills fresh pages. */
const FILL_BYTES_PER_MS = 2 * 2 ** 20;
const MIN_CHECK_INTERVAL_MS = 5;
/** A container that has not grown for this long is checked only once a period. */
const GROWING_FOR_MS = 1000;
/**
 * The share of its limit within which a container is checked more often. It could otherwise pass the limit and
 * shrink again between two periods.
 */
const NEAR_SHARE = 0.1;
const NEAR_CHECK_MS = 25;
const NOISE_BYTES = 256 * 2 ** 10;

export interface MemoryTrend {
  readonly bytes: number;
  readonly grewAtMs: number;
}

export const updateTrend = (trend: MemoryTrend, bytes: number, nowMs: number): MemoryTrend => ({
  bytes,
  grewAtMs: bytes > trend.bytes + NOISE_BYTES ? nowMs : trend.grewAtMs,
});

export const isOverLimit = (bytes: number, limitBytes: number): boolean =>
  limitBytes > 0 && bytes > limitBytes;

export const couldFill = (roomBytes: number, withinMs: number): boolean =>
  roomBytes < withinMs * FILL_BYTES_PER_MS;

/** Time until the container could first reach its limit. Infinity if a check at the end of the period is soon enough. */
export function nextMemoryCheckMs(trend: MemoryTrend, limitBytes: number, nowMs: number): number {
  if (limitBytes === 0) return Infinity;
  if (nowMs - trend.grewAtMs >= GROWING_FOR_MS) {
    return limitBytes - trend.bytes < limitBytes * NEAR_SHARE ? NEAR_CHECK_MS : Infinity;
  }
  return Math.max(MIN_CHECK_INTERVAL_MS, (limitBytes - trend.bytes) / FILL_BYTES_PER_MS);
}
