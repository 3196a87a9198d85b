/** The limits of a load that is modelled, and not sent. */
export const MAX_MODELLED_RATE_PER_SECOND = 10_000_000;
export const MAX_MODELLED_SECONDS = 30 * 86_400;

export const MAX_RUNNING_LOADS = 256;
/** The requests a second that loads may add up to in one generator. With a connection for each, they take over half a core. */
export const MAX_SHARED_RATE = 2000;
export const MAX_RATE_PER_SECOND = 50_000;
export const MAX_DURATION_SECONDS = 86_400;
/**
 * The longest request time-out, which is shorter than the time for which Linux, and the proxy, wait on a silent host.
 */
export const MAX_TIMEOUT_SECONDS = 120;
export const MAX_CONNECTIONS = 1000;
export const MAX_MIXED_REQUESTS = 100;
/** A check on a body reads this much of its start. */
export const MAX_CHECKED_BODY_BYTES = 2 ** 20;

export interface LoadLimits {
  readonly maxRatePerSecond: number;
  readonly maxSeconds: number;
}

export const LIVE_LOAD_LIMITS: LoadLimits = {
  maxRatePerSecond: MAX_RATE_PER_SECOND,
  maxSeconds: MAX_DURATION_SECONDS,
};
export const MODELLED_LOAD_LIMITS: LoadLimits = {
  maxRatePerSecond: MAX_MODELLED_RATE_PER_SECOND,
  maxSeconds: MAX_MODELLED_SECONDS,
};
