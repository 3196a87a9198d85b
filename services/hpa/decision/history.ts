import { clusterSeconds, type Moment } from "#base/time";

export interface Dated {
  readonly atMs: number;
  readonly replicas: number;
}

/** What the leader remembers of one autoscaler. As in Kubernetes, a new leader starts afresh. */
export interface History {
  readonly recommendations: readonly Dated[];
  /** Replicas added, or if negative removed. */
  readonly changes: readonly Dated[];
}

/** Those of the last so many cluster seconds. */
export const recent = (entries: readonly Dated[], seconds: number, now: Moment): Dated[] =>
  entries.filter(({ atMs }) => seconds > 0 && !now.hasElapsed(clusterSeconds(seconds), { since: atMs }));
