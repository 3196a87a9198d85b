import { clusterSeconds, type Moment } from "#base/time";
import type { LeaseSpec } from "./types.ts";

// Kubernetes' timings, with real-time floors so that a busy host deposes nobody.
export const LEASE_DURATION = clusterSeconds(15, { floorSeconds: 6 });
export const RENEW_DEADLINE = clusterSeconds(10, { floorSeconds: 5 });
export const RETRY_PERIOD = clusterSeconds(2, { floorSeconds: 0.5 });

export interface Sighting {
  readonly spec: LeaseSpec;
  /** When this candidate first saw the Lease as it is now. Its own clock counts, not the holder's. */
  readonly since: Moment;
}

/** The Lease as this candidate should write it now, or undefined while another holds it. */
export function claim(seen: Sighting | undefined, identity: string, now: Moment): LeaseSpec | undefined {
  const renewTime = now.microTimestamp;
  if (seen?.spec.holderIdentity === identity) return { ...seen.spec, renewTime };
  if (seen?.spec.holderIdentity && !now.hasElapsed(LEASE_DURATION, seen)) return undefined;
  return {
    holderIdentity: identity,
    leaseDurationSeconds: LEASE_DURATION.ms / 1000,
    acquireTime: renewTime,
    renewTime,
    leaseTransitions: seen ? (seen.spec.leaseTransitions ?? 0) + 1 : 0,
  };
}
