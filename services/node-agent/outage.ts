import { workloadMs, type Duration } from "#kit/time";
import { ApiError } from "#kube/api-error";

const RETRY_DELAY = workloadMs(500);

/** For `.catch` in a mailbox's handler: an outage earns no growing back-off, so catching up is prompt. */
export function retryAfterOutage(error: unknown): Duration {
  if (error instanceof ApiError && (error.code === 503 || error.code === 504)) return RETRY_DELAY;
  throw error;
}
