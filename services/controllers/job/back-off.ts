// The wait before a failed pod is replaced. It lives in memory, as the pods that caused it may be gone.
import { clusterSeconds, type Duration, type Moment } from "#base/time";
import type { Job, Pod } from "#kube/types";
import { compareText } from "../shared/ordering.ts";
import { hasFailed, hasSucceeded, isTracked } from "./job-pods.ts";

const FIRST_WAIT_SECONDS = 10;
const MAX_WAIT_SECONDS = 600;

export interface Streak {
  /** Since the last success. */
  readonly failures: number;
  readonly lastFailedAt?: Moment;
  /** By uid, when each tracked pod was seen to have ended. */
  readonly endedAt: ReadonlyMap<string, Moment>;
}

export const NO_STREAK: Streak = { failures: 0, endedAt: new Map() };

const finishTimeOf = ({ status }: Pod, now: Moment): string =>
  (status.containerStatuses ?? [])
    .map(({ state }) => state?.terminated?.finishedAt ?? now.timestamp)
    .sort()
    .at(-1) ?? now.timestamp;

export function extendStreak(before: Streak, job: Job, own: readonly Pod[], now: Moment): Streak {
  const ended = own
    .filter((pod) => isTracked(pod) && (hasSucceeded(pod) || hasFailed(job, pod)))
    .sort((a, b) => compareText(finishTimeOf(a, now), finishTimeOf(b, now)));
  let { failures, lastFailedAt } = before;
  for (const pod of ended.filter(({ metadata }) => !before.endedAt.has(metadata.uid))) {
    [failures, lastFailedAt] = hasSucceeded(pod) ? [0, undefined] : [failures + 1, now];
  }
  const endedAt = new Map(ended.map(({ metadata: { uid } }) => [uid, before.endedAt.get(uid) ?? now]));
  return { failures, lastFailedAt, endedAt };
}

/** Undefined once it is over. */
export function waitAfter(failures: number, since: Moment | undefined, now: Moment): Duration | undefined {
  const seconds = Math.min(FIRST_WAIT_SECONDS * 2 ** (failures - 1), MAX_WAIT_SECONDS);
  const left = since && now.remaining(clusterSeconds(seconds), { since });
  return left?.ms ? left : undefined;
}
