// Cleans up after Jobs: removes the finalizer from pods that no Job will count, and deletes a Job after its TTL.
// Upstream: pkg/controller/job/job_controller.go and pkg/controller/ttlafterfinished/ttlafterfinished_controller.go.
import { clusterSeconds, type Moment } from "#base/time";
import { controllerOf, isTerminating } from "#kube/meta";
import { jobs } from "#kube/resources";
import type { Job, Pod } from "#kube/types";
import { remove } from "../shared/actions.ts";
import { NO_ACTIONS, type ActionPlan } from "../shared/context.ts";
import { untrack } from "./job-pods.ts";
import { isManagedElsewhere } from "./plan.ts";
import { finishedConditionOf } from "./outcome.ts";

export interface ObservedPod {
  readonly pod: Pod;
  /** The Job that has the name of the pod's controller. Its uid may differ. */
  readonly job?: Job;
}

export function planUntracking({ pod, job }: ObservedPod): ActionPlan {
  const isWatched =
    job &&
    job.metadata.uid === controllerOf(pod)?.uid &&
    (isManagedElsewhere(job) || !finishedConditionOf(job));
  return isWatched ? NO_ACTIONS : { actions: untrack(pod) };
}

export function planExpiry(job: Job, now: Moment): ActionPlan {
  const { ttlSecondsAfterFinished: ttlSeconds } = job.spec;
  const since = finishedConditionOf(job)?.lastTransitionTime;
  if (ttlSeconds === undefined || !since || isTerminating(job)) return NO_ACTIONS;
  const left = now.remaining(clusterSeconds(ttlSeconds), { since });
  if (left.ms > 0) return { actions: [], wakeIn: left };
  // The precondition spares a Job whose TTL has been raised since the cache saw it.
  const preconditions = { resourceVersion: job.metadata.resourceVersion };
  return { actions: [remove(jobs, job, { propagationPolicy: "Foreground", preconditions })] };
}
