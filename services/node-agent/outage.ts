import { realMs, type Duration } from "#base/time";
import { ApiError } from "#kube/api-error";

const RETRY_DELAY = realMs(500);

/** For `.catch` in a mailbox's handler: an outage earns no growing back-off, so catching up is prompt. */
export function retryAfterOutage(error: unknown): Duration {
  if (error instanceof ApiError && (error.code === 503 || error.code === 504)) return RETRY_DELAY;
  throw error;
}
