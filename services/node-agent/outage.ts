import { realMs, type Duration } from "#base/time";
import { ApiError } from "#kube/api-error";

const RETRY_DELAY = realMs(500);

/**
 * Turns an API outage into a short, fixed retry delay, so that a mailbox catches up promptly instead of backing off.
 * Rethrows any other error.
 */
export function retryAfterOutage(error: unknown): Duration {
  if (error instanceof ApiError && (error.code === 503 || error.code === 504)) return RETRY_DELAY;
  throw error;
}
