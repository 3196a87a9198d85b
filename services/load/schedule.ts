/** The shape of a run. It knows nothing of replies, which is what makes the load an open model. */
export interface Schedule {
  readonly durationMs: number;
  /** The area under the rate up to that time: never falling, and fractional. */
  readonly requestsBy: (elapsedMs: number) => number;
}

const PRECISION_MS = 0.001;
/** Keeps rounding from adding a request at the very end. */
const PRECISION_REQUESTS = 1e-6;

export const constantRate = (ratePerSecond: number, durationMs: number): Schedule => ({
  durationMs,
  requestsBy: (elapsedMs) => (elapsedMs * ratePerSecond) / 1000,
});

/** When each request is due: the first as soon as the rate is above zero, the rest one unit of area apart. */
export function* sendTimesMs({ durationMs, requestsBy }: Schedule): Generator<number, undefined> {
  let earliestMs = 0;
  for (let sent = 0; sent < requestsBy(durationMs) - PRECISION_REQUESTS; sent++) {
    for (let latestMs = durationMs; latestMs - earliestMs > PRECISION_MS;) {
      const middleMs = (earliestMs + latestMs) / 2;
      if (requestsBy(middleMs) <= sent) earliestMs = middleMs;
      else latestMs = middleMs;
    }
    yield earliestMs;
  }
}
