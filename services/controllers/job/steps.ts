// Keeps as many pods running as a Job still needs.
// Upstream: `manageJob` in pkg/controller/job/job_controller.go.
import type { Duration, Moment } from "#base/time";
import type { Draft, Pod } from "#kube/types";
import { scaleDownOrder } from "../replica-set/scale-down-order.ts";
import { inOrder, together } from "../shared/actions.ts";
import { NO_ACTIONS, type ActionPlan } from "../shared/context.ts";
import { createPods, deletePods, MAX_BURST } from "../shared/pod-control.ts";
import { waitAfter, type BackoffRecord } from "./back-off.ts";
import {
  failuresBefore,
  indexedPod,
  indexesOf,
  indexOf,
  isIndexed,
  limitsEachIndex,
  trackedPod,
  untrack,
  waitsForPodsToStop,
} from "./job-pods.ts";
import type { JobProgress } from "./progress.ts";

function wantedCount({ job, succeeded, active }: JobProgress): number {
  const { suspend, parallelism = 1, completions } = job.spec;
  if (suspend) return 0;
  // With no `completions` the pods share a work queue: one success means that it is empty.
  if (completions === undefined) return succeeded > 0 ? active.length : parallelism;
  return Math.max(0, Math.min(parallelism, completions - succeeded));
}

/**
 * The active pods to delete: those with no valid index or a duplicate one, then the least advanced of any that
 * are too many.
 */
function surplusOf(progress: JobProgress, now: Moment): Pod[] {
  const { job, active } = progress;
  const ranked = scaleDownOrder(active, [], now);
  const byIndex = new Map(ranked.map((pod) => [indexOf(job, pod), pod]));
  byIndex.delete(undefined);
  const valid = new Set(isIndexed(job) ? byIndex.values() : ranked);
  const tooMany = Math.max(0, valid.size - wantedCount(progress));
  return [
    ...ranked.filter((pod) => !valid.has(pod)),
    ...ranked.filter((pod) => valid.has(pod)).slice(0, tooMany),
  ];
}

function startIndexes(
  progress: JobProgress,
  occupying: readonly Pod[],
  count: number,
  backoff: BackoffRecord,
  now: Moment,
): ActionPlan {
  const { job, completedIndexes, failedIndexes, awaitingRetry } = progress;
  const taken = completedIndexes.union(failedIndexes).with(indexesOf(job, occupying));
  const drafts: Draft<Pod>[] = [];
  let wakeIn: Duration | undefined;
  let left = count;
  // An index that is backing off keeps its place, so later ones do not overtake it.
  for (const index of taken.gaps(job.spec.completions ?? 0)) {
    if (left === 0) break;
    left -= 1;
    const failed = awaitingRetry.get(index);
    const wait =
      failed && waitAfter(failuresBefore(failed) + 1, backoff.endedAt.get(failed.metadata.uid), now);
    if (wait) wakeIn = now.soonest(wakeIn, wait);
    else drafts.push(indexedPod(job, index, failed));
  }
  return { actions: [createPods(job, drafts)], wakeIn };
}

export function nextSteps(progress: JobProgress, backoff: BackoffRecord, now: Moment): ActionPlan {
  const { job, active, terminating } = progress;
  const surplus = surplusOf(progress, now).slice(0, MAX_BURST);
  // The finalizer goes first, so that a pod which the Job itself stops is no failure.
  if (surplus.length > 0)
    return { actions: [inOrder([...together(surplus.flatMap(untrack)), deletePods(job, surplus)])] };

  const occupying = waitsForPodsToStop(job) ? [...active, ...terminating] : active;
  const count = Math.min(wantedCount(progress) - occupying.length, MAX_BURST);
  if (count <= 0) return NO_ACTIONS;
  const wakeIn = limitsEachIndex(job) ? undefined : waitAfter(backoff.failures, backoff.lastFailedAt, now);
  if (wakeIn) return { actions: [], wakeIn };
  if (isIndexed(job)) return startIndexes(progress, occupying, count, backoff, now);
  return { actions: [createPods(job, Array<Draft<Pod>>(count).fill(trackedPod(job)))] };
}
