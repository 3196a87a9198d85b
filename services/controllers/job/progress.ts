// Counts each ended pod exactly once, whenever the controllers die. It takes three writes: the pod's
// uid goes into the Job's status, then the pod loses its finalizer, then the uid becomes a count.
// Upstream: `trackJobStatusAndRemoveFinalizers` in pkg/controller/job/job_controller.go.
import { isTerminating } from "#kube/meta";
import { isPodActive, isPodFinished } from "#kube/pods";
import { unlessEmpty, unlessZero } from "#kube/stored-form";
import type { Job, JobStatus, Pod } from "#kube/types";
import { MAX_BURST } from "../shared/pod-control.ts";
import { matchFailurePolicy } from "./failure-policy.ts";
import { IndexSet } from "./index-set.ts";
import {
  countedFailuresBefore,
  failuresBefore,
  hasFailed,
  hasSucceeded,
  indexesOf,
  indexOf,
  isIndexed,
  isTracked,
  limitsEachIndex,
} from "./job-pods.ts";

/** A Job's pods, sorted and counted for one pass. */
export interface JobProgress {
  readonly job: Job;
  readonly active: readonly Pod[];
  readonly terminating: readonly Pod[];
  /** The pods that have the tracking finalizer. */
  readonly tracked: readonly Pod[];
  /** The tracked pods that are not in the status's `uncountedTerminatedPods`. */
  readonly unlisted: readonly Pod[];
  /** The unlisted pods that have failed. */
  readonly newlyFailed: readonly Pod[];
  /** The totals of succeeded and failed pods, however far the counting of each pod has got. */
  readonly succeeded: number;
  readonly failed: number;
  readonly completedIndexes: IndexSet;
  readonly failedIndexes: IndexSet;
  /** The last failed pod of each index. It is kept until it is replaced, because it holds the index's failure count. */
  readonly awaitingRetry: ReadonlyMap<number, Pod>;
}

const belongs = (job: Job, pod: Pod): boolean => !isIndexed(job) || indexOf(job, pod) !== undefined;

const isCounted = (job: Job, pod: Pod): boolean =>
  belongs(job, pod) && matchFailurePolicy(job, pod).action !== "Ignore";

function failsItsIndex(job: Job, pod: Pod): boolean {
  const { action } = matchFailurePolicy(job, pod);
  const isLastTry = countedFailuresBefore(pod) >= (job.spec.backoffLimitPerIndex ?? Infinity);
  return action === "FailIndex" || (action !== "Ignore" && isLastTry);
}

function lastFailures(job: Job, failed: readonly Pod[], settled: IndexSet): Map<number, Pod> {
  const byIndex = new Map<number, Pod>();
  for (const pod of failed.toSorted((a, b) => failuresBefore(a) - failuresBefore(b))) {
    const index = indexOf(job, pod);
    if (index !== undefined && !settled.has(index)) byIndex.set(index, pod);
  }
  return byIndex;
}

export function jobProgressOf(job: Job, own: readonly Pod[]): JobProgress {
  const { spec, status } = job;
  const { succeeded: listedSuccesses = [], failed: listedFailures = [] } =
    status.uncountedTerminatedPods ?? {};
  const listed = new Set([...listedSuccesses, ...listedFailures]);
  const active = own.filter(isPodActive);
  const tracked = own.filter(isTracked);
  const unlisted = tracked.filter(({ metadata }) => !listed.has(metadata.uid));
  const newlySucceeded = unlisted.filter(hasSucceeded);
  const newlyFailed = unlisted.filter((pod) => hasFailed(job, pod));

  const recorded = (text?: string): IndexSet => IndexSet.parse(text, spec.completions ?? 0);
  const completedIndexes = recorded(status.completedIndexes).with(indexesOf(job, newlySucceeded));
  const lost = indexesOf(
    job,
    newlyFailed.filter((pod) => failsItsIndex(job, pod)),
  );
  const failedIndexes = recorded(status.failedIndexes).with(
    lost.filter((index) => !completedIndexes.has(index)),
  );
  const settled = completedIndexes.union(failedIndexes).with(indexesOf(job, active));
  return {
    job,
    active,
    terminating: own.filter((pod) => isTerminating(pod) && !isPodFinished(pod)),
    tracked,
    unlisted,
    newlyFailed,
    succeeded: isIndexed(job)
      ? completedIndexes.size
      : (status.succeeded ?? 0) + listedSuccesses.length + newlySucceeded.length,
    failed:
      (status.failed ?? 0) + listedFailures.length + newlyFailed.filter((pod) => isCounted(job, pod)).length,
    completedIndexes,
    failedIndexes,
    awaitingRetry: lastFailures(job, limitsEachIndex(job) ? newlyFailed : [], settled),
  };
}

export interface CountUpdate {
  readonly counts: JobStatus;
  /** The pods that may lose their finalizer once `counts` is stored. */
  readonly accountedFor: readonly Pod[];
}

/**
 * Takes the counting of each finished pod one step further. Once the Job's `result` is known, no pod is waited
 * for, and in a failing Job the pods still running count as failed.
 */
export function countFinishedPods(
  progress: JobProgress,
  result?: "success" | "failure" | "deletion",
): CountUpdate {
  const { job, tracked, unlisted, awaitingRetry, completedIndexes, failedIndexes } = progress;
  const held = new Set(awaitingRetry.values());
  const isDue = (pod: Pod): boolean =>
    result !== undefined || hasSucceeded(pod) || (hasFailed(job, pod) && !held.has(pod));
  const isUnlisted = new Set(unlisted);
  const listed = tracked.filter((pod) => !isUnlisted.has(pod));
  const due = unlisted.filter(isDue).slice(0, Math.max(0, MAX_BURST - listed.length));
  const isFailure = (pod: Pod): boolean =>
    !hasSucceeded(pod) && (hasFailed(job, pod) || result === "failure") && isCounted(job, pod);

  const stillTracked = new Set(listed.map(({ metadata }) => metadata.uid));
  const advance = (
    outcome: "succeeded" | "failed",
    added: readonly Pod[],
  ): { count: number; uids: string[] } => {
    const before = job.status.uncountedTerminatedPods?.[outcome] ?? [];
    const kept = before.filter((uid) => stillTracked.has(uid));
    return {
      count: (job.status[outcome] ?? 0) + before.length - kept.length,
      uids: [...kept, ...added.map(({ metadata }) => metadata.uid)],
    };
  };
  // An index can be recorded twice without harm, so it needs no list.
  const successes = advance("succeeded", isIndexed(job) ? [] : due.filter(hasSucceeded));
  const failures = advance("failed", due.filter(isFailure));
  return {
    counts: {
      succeeded: unlessZero(isIndexed(job) ? completedIndexes.size : successes.count),
      failed: unlessZero(failures.count),
      uncountedTerminatedPods: { succeeded: unlessEmpty(successes.uids), failed: unlessEmpty(failures.uids) },
      completedIndexes: String(completedIndexes) || undefined,
      failedIndexes: limitsEachIndex(job) ? String(failedIndexes) : undefined,
    },
    accountedFor: [...listed, ...due],
  };
}
