// The back-off before a failed pod is replaced. It is kept in memory, because the pods that caused it may be gone.
// Upstream: pkg/controller/job/backoff_utils.go.
import { clusterSeconds, type Duration, type Moment } from "#base/time";
import type { Job, Pod } from "#kube/types";
import { compareText } from "../shared/ordering.ts";
import { hasFailed, hasSucceeded, isTracked } from "./job-pods.ts";

const FIRST_WAIT_SECONDS = 10;
const MAX_WAIT_SECONDS = 600;

export interface BackoffRecord {
  /** The number of failures since the last success. */
  readonly failures: number;
  readonly lastFailedAt?: Moment;
  /** The moment at which each tracked pod was seen to have finished, by pod uid. */
  readonly endedAt: ReadonlyMap<string, Moment>;
}

export const NO_BACKOFF: BackoffRecord = { failures: 0, endedAt: new Map() };

const finishTimeOf = ({ status }: Pod, now: Moment): string =>
  (status.containerStatuses ?? [])
    .map(({ state }) => state?.terminated?.finishedAt ?? now.timestamp)
    .sort()
    .at(-1) ?? now.timestamp;

export function updateBackoff(
  before: BackoffRecord,
  job: Job,
  own: readonly Pod[],
  now: Moment,
): BackoffRecord {
  const ended = own
    .filter((pod) => isTracked(pod) && (hasSucceeded(pod) || hasFailed(job, pod)))
    .sort((a, b) => compareText(finishTimeOf(a, now), finishTimeOf(b, now)));
  let { failures, lastFailedAt } = before;
  for (const pod of ended.filter(({ metadata }) => !before.endedAt.has(metadata.uid))) {
    failures = hasSucceeded(pod) ? 0 : failures + 1;
    lastFailedAt = hasSucceeded(pod) ? undefined : now;
  }
  const endedAt = new Map(ended.map(({ metadata: { uid } }) => [uid, before.endedAt.get(uid) ?? now]));
  return { failures, lastFailedAt, endedAt };
}

/** The time left of the back-off after that many failures; undefined once it is over. */
export function waitAfter(failures: number, since: Moment | undefined, now: Moment): Duration | undefined {
  const seconds = Math.min(FIRST_WAIT_SECONDS * 2 ** (failures - 1), MAX_WAIT_SECONDS);
  const left = since && now.remaining(clusterSeconds(seconds), { since });
  return left?.ms ? left : undefined;
}
