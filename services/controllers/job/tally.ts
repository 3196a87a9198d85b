// Counts each ended pod exactly once, whenever the controllers die. It takes three writes: the pod's
// uid goes into the Job's status, then the pod loses its finalizer, then the uid becomes a count.
import { isTerminating } from "#kube/meta";
import { isPodActive, isPodFinished } from "#kube/pods";
import { unlessEmpty, unlessZero } from "#kube/stored-form";
import type { Job, JobStatus, Pod } from "#kube/types";
import { MAX_BURST } from "../shared/pod-control.ts";
import { policyFor } from "./failure-policy.ts";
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

export interface Tally {
  readonly job: Job;
  readonly active: readonly Pod[];
  readonly terminating: readonly Pod[];
  /** The pods with the finalizer; those of them that the status does not list; and those of these that failed. */
  readonly tracked: readonly Pod[];
  readonly unlisted: readonly Pod[];
  readonly newlyFailed: readonly Pod[];
  /** Totals, however far each pod's counting has got. */
  readonly succeeded: number;
  readonly failed: number;
  readonly completedIndexes: IndexSet;
  readonly failedIndexes: IndexSet;
  /** By index, the last failed pod. It stays until it is replaced, since it holds the index's failure count. */
  readonly awaitingRetry: ReadonlyMap<number, Pod>;
}

const belongs = (job: Job, pod: Pod): boolean => !isIndexed(job) || indexOf(job, pod) !== undefined;

const isCounted = (job: Job, pod: Pod): boolean =>
  belongs(job, pod) && policyFor(job, pod).action !== "Ignore";

function failsItsIndex(job: Job, pod: Pod): boolean {
  const { action } = policyFor(job, pod);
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

export function tallyOf(job: Job, own: readonly Pod[]): Tally {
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

export interface Entries {
  readonly counts: JobStatus;
  /** The pods that may lose their finalizer once `counts` is stored. */
  readonly accountedFor: readonly Pod[];
}

/** Once a Job's `fate` is known, no pod is waited for. In a failing Job those still running count as failed. */
export function enter(tally: Tally, fate?: "success" | "failure" | "deletion"): Entries {
  const { job, tracked, unlisted, awaitingRetry, completedIndexes, failedIndexes } = tally;
  const held = new Set(awaitingRetry.values());
  const isDue = (pod: Pod): boolean =>
    fate !== undefined || hasSucceeded(pod) || (hasFailed(job, pod) && !held.has(pod));
  const isUnlisted = new Set(unlisted);
  const listed = tracked.filter((pod) => !isUnlisted.has(pod));
  const due = unlisted.filter(isDue).slice(0, Math.max(0, MAX_BURST - listed.length));
  const isFailure = (pod: Pod): boolean =>
    !hasSucceeded(pod) && (hasFailed(job, pod) || fate === "failure") && isCounted(job, pod);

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
