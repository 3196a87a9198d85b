// Plans one pass over a Job.
// Upstream: pkg/controller/job/job_controller.go.
import type { Moment } from "#base/time";
import { normal, warning, type EventNote } from "#component/event-recorder";
import { findCondition, isConditionTrue, withCondition } from "#kube/conditions";
import { isTerminating } from "#kube/meta";
import { isPodReady } from "#kube/pods";
import { jobs, pods } from "#kube/resources";
import { unlessZero } from "#kube/stored-form";
import type { Job, JobCondition, JobStatus, Pod } from "#kube/types";
import { event, setStatus, together } from "../shared/actions.ts";
import { controlledAmong, planOwnership, type OwnerRelation } from "../shared/ownership.ts";
import { NO_ACTIONS, type ActionPlan } from "../shared/context.ts";
import { deletePods, MAX_BURST } from "../shared/pod-control.ts";
import type { BackoffRecord } from "./back-off.ts";
import { TRACKING_FINALIZER, untrack } from "./job-pods.ts";
import { nextSteps } from "./steps.ts";
import { countFinishedPods, jobProgressOf, type JobProgress } from "./progress.ts";
import {
  CONDITIONS,
  finishedConditionOf,
  startTimeOf,
  timeLeft,
  outcomeOf,
  type JobOutcome,
} from "./outcome.ts";

export const JOB: OwnerRelation<Job, Pod> = {
  owners: jobs,
  dependents: pods,
  selectorOf: ({ spec }) => spec.selector ?? {},
  finalizer: TRACKING_FINALIZER,
};

export interface Observed {
  readonly job: Job;
  /** The Job's pods, and the orphans that match its selector. */
  readonly candidates: readonly Pod[];
  readonly backoff: BackoffRecord;
  /**
   * Whether the Job's namespace is terminating. Its pods are deleted before its Jobs and cannot be replaced, so
   * no finalizer may hold one back.
   */
  readonly isNamespaceTerminating: boolean;
}

export const isManagedElsewhere = ({ spec: { managedBy } }: Job): boolean =>
  managedBy !== undefined && managedBy !== "kubernetes.io/job-controller";

interface ConditionUpdate {
  readonly conditions: readonly JobCondition[];
  readonly note?: EventNote;
}

function suspensionConditions({ spec, status }: Job): ConditionUpdate {
  if (Boolean(spec.suspend) === isConditionTrue(status.conditions, "Suspended")) return { conditions: [] };
  const change = spec.suspend ? "Suspended" : "Resumed";
  const message = `Job ${change.toLowerCase()}`;
  return {
    conditions: [
      { type: "Suspended", status: spec.suspend ? "True" : "False", reason: `Job${change}`, message },
    ],
    note: normal(change, message),
  };
}

function outcomeConditions(
  { job, tracked, active, terminating }: JobProgress,
  { result, reason, message }: JobOutcome,
): ConditionUpdate {
  const { interim, final } = CONDITIONS[result];
  const condition = (type: string): JobCondition => ({ type, status: "True", reason, message });
  const conditions = isConditionTrue(job.status.conditions, interim) ? [] : [condition(interim)];
  if (tracked.length + active.length + terminating.length > 0) return { conditions };
  return {
    conditions: [...conditions, condition(final)],
    note: result === "success" ? normal("Completed", "Job completed") : warning(reason, message),
  };
}

export function planJob(
  { job, candidates, backoff, isNamespaceTerminating }: Observed,
  now: Moment,
): ActionPlan {
  if (finishedConditionOf(job) || isManagedElsewhere(job)) return NO_ACTIONS;
  const ownership = planOwnership(JOB, job, candidates);
  if (ownership.length > 0) return { actions: ownership };

  const progress = jobProgressOf(job, controlledAmong(job, candidates));
  const outcome = outcomeOf(progress, now);
  const result = outcome?.result ?? (isTerminating(job) || isNamespaceTerminating ? "deletion" : undefined);
  const { counts, accountedFor } = countFinishedPods(progress, result);
  const { conditions, note } = outcome ? outcomeConditions(progress, outcome) : suspensionConditions(job);
  const status: JobStatus = {
    ...counts,
    conditions: conditions.reduce(
      (all, next) => withCondition(all, { ...next, lastProbeTime: now.timestamp }, now.timestamp),
      job.status.conditions,
    ),
    startTime: (outcome && job.status.startTime) ?? startTimeOf(job, now),
    completionTime: findCondition(conditions, "Complete") && now.timestamp,
    active: unlessZero(progress.active.length),
    ready: progress.active.filter(isPodReady).length,
    terminating: progress.terminating.length,
  };

  const stopping = outcome ? [deletePods(job, progress.active.slice(0, MAX_BURST))] : [];
  const steps: ActionPlan = result ? { actions: stopping } : nextSteps(progress, backoff, now);
  return {
    actions: [
      ...setStatus(jobs, job, status),
      ...(note ? [event(job, note)] : []),
      ...together(accountedFor.flatMap(untrack)),
      ...steps.actions,
    ],
    wakeIn: result ? undefined : now.soonest(steps.wakeIn, timeLeft(job, now)),
  };
}
