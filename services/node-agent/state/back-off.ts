// Back-off by the rules of `staging/src/k8s.io/client-go/util/flowcontrol/backoff.go`.
import { clusterSeconds, type Duration, type Moment } from "#base/time";

/** A wait that doubles with each failure, in cluster seconds. */
export interface BackOff {
  readonly seconds: number;
  /** When the wait was last set. */
  readonly atMs: number;
}

export interface BackOffRule {
  readonly initialSeconds: number;
  readonly maxSeconds: number;
}

/** The back-off of container restarts and image pulls (`pkg/kubelet/kubelet.go`). */
export const CONTAINER_BACK_OFF: BackOffRule = { initialSeconds: 10, maxSeconds: 300 };
/** The back-off of volumes and sandboxes (`pkg/util/goroutinemap/exponentialbackoff/exponential_backoff.go`). */
export const SET_UP_BACK_OFF: BackOffRule = { initialSeconds: 0.5, maxSeconds: 122 };

/** Gives the back-off, unless it has expired: the failure came over twice the longest wait after it was last set. */
export function unexpiredBackOff(
  backOff: BackOff | undefined,
  rule: BackOffRule,
  failedAtMs: number,
  now: Moment,
): BackOff | undefined {
  if (!backOff) return undefined;
  const sinceLastFailureMs = now.clusterMsSince(backOff.atMs) - now.clusterMsSince(failedAtMs);
  return sinceLastFailureMs > 2 * rule.maxSeconds * 1000 ? undefined : backOff;
}

/** Gives the back-off after a failure: double the one before, or the initial one if that has expired. */
export function nextBackOff(
  backOff: BackOff | undefined,
  rule: BackOffRule,
  failedAtMs: number,
  now: Moment,
): BackOff {
  const before = unexpiredBackOff(backOff, rule, failedAtMs, now);
  const seconds = before ? Math.min(before.seconds * 2, rule.maxSeconds) : rule.initialSeconds;
  return { seconds, atMs: now.epochMs };
}

/** Gives the rest of a wait of so many cluster seconds, or undefined once the wait is over. */
export function remainingWait(seconds: number, sinceMs: number, now: Moment): Duration | undefined {
  const left = now.remaining(clusterSeconds(seconds), { since: sinceMs });
  return left.ms > 0 ? left : undefined;
}
