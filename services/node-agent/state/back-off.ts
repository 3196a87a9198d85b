import { clusterSeconds, type Duration, type Moment } from "#base/time";

/** A wait that doubles with each failure, in cluster seconds. */
export interface BackOff {
  readonly seconds: number;
  /** When it was last raised. */
  readonly atMs: number;
}

export interface BackOffRule {
  readonly initialSeconds: number;
  readonly maxSeconds: number;
}

/** For restarts and image pulls. */
export const CONTAINER_BACK_OFF: BackOffRule = { initialSeconds: 10, maxSeconds: 300 };
/** For volumes and sandboxes. */
export const SET_UP_BACK_OFF: BackOffRule = { initialSeconds: 0.5, maxSeconds: 122 };

/** Undefined if twice the longest wait went by between its last raise and this failure. */
export function unexpiredBackOff(
  backOff: BackOff | undefined,
  rule: BackOffRule,
  failedAtMs: number,
  now: Moment,
): BackOff | undefined {
  if (!backOff) return undefined;
  const calmMs = now.clusterMsSince(backOff.atMs) - now.clusterMsSince(failedAtMs);
  return calmMs > 2 * rule.maxSeconds * 1000 ? undefined : backOff;
}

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

/** What is left of so many cluster seconds; undefined once they are over. */
export function remainingWait(seconds: number, sinceMs: number, now: Moment): Duration | undefined {
  const left = now.remaining(clusterSeconds(seconds), { since: sinceMs });
  return left.ms > 0 ? left : undefined;
}
