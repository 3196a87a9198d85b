// Keeps as many pods running as a Job still needs.
import type { Duration, Moment } from "#base/time";
import type { Draft, Pod } from "#kube/types";
import { scaleDownOrder } from "../replica-set/scale-down-order.ts";
import { inOrder, together } from "../shared/actions.ts";
import { NOTHING, type Decision } from "../shared/context.ts";
import { createPods, deletePods, MAX_BURST } from "../shared/pod-control.ts";
import { waitAfter, type Streak } from "./back-off.ts";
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
import type { Tally } from "./tally.ts";

function wantedCount({ job, succeeded, active }: Tally): number {
  const { suspend, parallelism = 1, completions } = job.spec;
  if (suspend) return 0;
  // With no `completions` the pods share a work queue: one success means that it is empty.
  if (completions === undefined) return succeeded > 0 ? active.length : parallelism;
  return Math.max(0, Math.min(parallelism, completions - succeeded));
}

/** Pods with no index or another's, and then the least advanced of any that are too many. */
function surplusOf(tally: Tally, now: Moment): Pod[] {
  const { job, active } = tally;
  const ranked = scaleDownOrder(active, [], now);
  const byIndex = new Map(ranked.map((pod) => [indexOf(job, pod), pod]));
  byIndex.delete(undefined);
  const valid = new Set(isIndexed(job) ? byIndex.values() : ranked);
  const tooMany = Math.max(0, valid.size - wantedCount(tally));
  return [
    ...ranked.filter((pod) => !valid.has(pod)),
    ...ranked.filter((pod) => valid.has(pod)).slice(0, tooMany),
  ];
}

function startIndexes(
  tally: Tally,
  occupying: readonly Pod[],
  count: number,
  streak: Streak,
  now: Moment,
): Decision {
  const { job, completedIndexes, failedIndexes, awaitingRetry } = tally;
  const taken = completedIndexes.union(failedIndexes).with(indexesOf(job, occupying));
  const drafts: Draft<Pod>[] = [];
  let wakeIn: Duration | undefined;
  let left = count;
  // An index that is backing off keeps its place, so later ones do not overtake it.
  for (const index of taken.gaps(job.spec.completions ?? 0)) {
    if (left-- === 0) break;
    const failed = awaitingRetry.get(index);
    const wait =
      failed && waitAfter(failuresBefore(failed) + 1, streak.endedAt.get(failed.metadata.uid), now);
    if (wait) wakeIn = now.soonest(wakeIn, wait);
    else drafts.push(indexedPod(job, index, failed));
  }
  return { actions: [createPods(job, drafts)], wakeIn };
}

export function nextSteps(tally: Tally, streak: Streak, now: Moment): Decision {
  const { job, active, terminating } = tally;
  const surplus = surplusOf(tally, now).slice(0, MAX_BURST);
  // The finalizer goes first, so that a pod which the Job itself stops is no failure.
  if (surplus.length > 0)
    return { actions: [inOrder([...together(surplus.flatMap(untrack)), deletePods(job, surplus)])] };

  const occupying = waitsForPodsToStop(job) ? [...active, ...terminating] : active;
  const count = Math.min(wantedCount(tally) - occupying.length, MAX_BURST);
  if (count <= 0) return NOTHING;
  const wakeIn = limitsEachIndex(job) ? undefined : waitAfter(streak.failures, streak.lastFailedAt, now);
  if (wakeIn) return { actions: [], wakeIn };
  if (isIndexed(job)) return startIndexes(tally, occupying, count, streak, now);
  return { actions: [createPods(job, Array<Draft<Pod>>(count).fill(trackedPod(job)))] };
}
