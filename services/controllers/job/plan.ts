import type { Moment } from "#base/time";
import { normal, warning, type EventNote } from "#component/event-recorder";
import { findCondition, isConditionTrue, withCondition } from "#kube/conditions";
import { isTerminating } from "#kube/meta";
import { isPodReady } from "#kube/pods";
import { jobs, pods } from "#kube/resources";
import { unlessZero } from "#kube/stored-form";
import type { Job, JobCondition, JobStatus, Pod } from "#kube/types";
import { event, setStatus, together } from "../shared/actions.ts";
import { controlledAmong, planClaims, type Kinship } from "../shared/claims.ts";
import { NOTHING, type Decision } from "../shared/context.ts";
import { deletePods, MAX_BURST } from "../shared/pod-control.ts";
import type { Streak } from "./back-off.ts";
import { TRACKING_FINALIZER, untrack } from "./job-pods.ts";
import { nextSteps } from "./steps.ts";
import { enter, tallyOf, type Tally } from "./tally.ts";
import { CONDITIONS, endingOf, startTimeOf, timeLeft, verdictOn, type Verdict } from "./verdict.ts";

export const JOB: Kinship<Job, Pod> = {
  owners: jobs,
  dependents: pods,
  selectorOf: ({ spec }) => spec.selector ?? {},
  finalizer: TRACKING_FINALIZER,
};

export interface Observed {
  readonly job: Job;
  /** Its pods, and orphans that match. */
  readonly candidates: readonly Pod[];
  readonly streak: Streak;
  /** A namespace's pods go before its Jobs, and none can be replaced, so none may be held back. */
  readonly isNamespaceEnding: boolean;
}

export const isManagedElsewhere = ({ spec: { managedBy } }: Job): boolean =>
  managedBy !== undefined && managedBy !== "kubernetes.io/job-controller";

interface News {
  readonly conditions: readonly JobCondition[];
  readonly note?: EventNote;
}

function suspension({ spec, status }: Job): News {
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

function ending({ job, tracked, active, terminating }: Tally, { fate, reason, message }: Verdict): News {
  const { interim, final } = CONDITIONS[fate];
  const condition = (type: string): JobCondition => ({ type, status: "True", reason, message });
  const conditions = isConditionTrue(job.status.conditions, interim) ? [] : [condition(interim)];
  if (tracked.length + active.length + terminating.length > 0) return { conditions };
  return {
    conditions: [...conditions, condition(final)],
    note: fate === "success" ? normal("Completed", "Job completed") : warning(reason, message),
  };
}

export function planJob({ job, candidates, streak, isNamespaceEnding }: Observed, now: Moment): Decision {
  if (endingOf(job) || isManagedElsewhere(job)) return NOTHING;
  const claims = planClaims(JOB, job, candidates);
  if (claims.length > 0) return { actions: claims };

  const tally = tallyOf(job, controlledAmong(job, candidates));
  const verdict = verdictOn(tally, now);
  const fate = verdict?.fate ?? (isTerminating(job) || isNamespaceEnding ? "deletion" : undefined);
  const { counts, accountedFor } = enter(tally, fate);
  const { conditions, note } = verdict ? ending(tally, verdict) : suspension(job);
  const status: JobStatus = {
    ...counts,
    conditions: conditions.reduce(
      (all, next) => withCondition(all, { ...next, lastProbeTime: now.timestamp }, now.timestamp),
      job.status.conditions,
    ),
    startTime: (verdict && job.status.startTime) ?? startTimeOf(job, now),
    completionTime: findCondition(conditions, "Complete") && now.timestamp,
    active: unlessZero(tally.active.length),
    ready: tally.active.filter(isPodReady).length,
    terminating: tally.terminating.length,
  };

  const stopping = verdict ? [deletePods(job, tally.active.slice(0, MAX_BURST))] : [];
  const steps: Decision = fate ? { actions: stopping } : nextSteps(tally, streak, now);
  return {
    actions: [
      ...setStatus(jobs, job, status),
      ...(note ? [event(job, note)] : []),
      ...together(accountedFor.flatMap(untrack)),
      ...steps.actions,
    ],
    wakeIn: fate ? undefined : now.soonest(steps.wakeIn, timeLeft(job, now)),
  };
}
