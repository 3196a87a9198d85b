import { clusterSeconds, type Moment } from "#base/time";

export interface TimestampedReplicas {
  readonly atMs: number;
  readonly replicas: number;
}

/** The recent recommendations and scale events of one HPA. As in Kubernetes, a new leader starts with none. */
export interface History {
  readonly recommendations: readonly TimestampedReplicas[];
  /** The scale events: the number of replicas added or, if negative, removed. */
  readonly changes: readonly TimestampedReplicas[];
}

/** The entries of the last `seconds` of cluster time. */
export const recent = (
  entries: readonly TimestampedReplicas[],
  seconds: number,
  now: Moment,
): TimestampedReplicas[] =>
  entries.filter(({ atMs }) => seconds > 0 && !now.hasElapsed(clusterSeconds(seconds), { since: atMs }));
