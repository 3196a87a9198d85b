// The rule for taking and renewing a Lease in leader election.
// Upstream: `tryAcquireOrRenew` in staging/src/k8s.io/client-go/tools/leaderelection/leaderelection.go.
import { LEASE_DURATION } from "#protocol/settings/timings";
import type { Moment } from "#base/time";
import type { LeaseSpec } from "#kube/types";

/** A Lease as one candidate last saw it. */
export interface ObservedLease {
  readonly spec: LeaseSpec;
  /** The moment at which this candidate first saw the Lease as it is now. Its own clock counts, not the holder's. */
  readonly since: Moment;
  /** Set if the holder is known to have ended, so that there is no need to wait for the Lease to run out. */
  readonly isAbandoned?: boolean;
}

/** The Lease as this candidate should write it now, or undefined while another holds it. */
export function nextLeaseSpec(
  seen: ObservedLease | undefined,
  identity: string,
  now: Moment,
): LeaseSpec | undefined {
  const renewTime = now.microTimestamp;
  if (seen?.spec.holderIdentity === identity) return { ...seen.spec, renewTime };
  if (seen?.spec.holderIdentity && !seen.isAbandoned && !now.hasElapsed(LEASE_DURATION, seen))
    return undefined;
  return {
    holderIdentity: identity,
    leaseDurationSeconds: LEASE_DURATION.ms / 1000,
    acquireTime: renewTime,
    renewTime,
    leaseTransitions: seen ? (seen.spec.leaseTransitions ?? 0) + 1 : 0,
  };
}
