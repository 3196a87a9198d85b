// What a Job leaves behind: finalizers on pods that it will never count, and at last itself.
import { clusterSeconds, type Moment } from "#base/time";
import { controllerOf, isTerminating } from "#kube/meta";
import { jobs } from "#kube/resources";
import type { Job, Pod } from "#kube/types";
import { remove } from "../shared/actions.ts";
import { NOTHING, type Decision } from "../shared/context.ts";
import { untrack } from "./job-pods.ts";
import { isManagedElsewhere } from "./plan.ts";
import { endingOf } from "./verdict.ts";

export interface ObservedPod {
  readonly pod: Pod;
  /** The Job that has its controller's name. */
  readonly job?: Job;
}

export function planUntracking({ pod, job }: ObservedPod): Decision {
  const isWatched =
    job && job.metadata.uid === controllerOf(pod)?.uid && (isManagedElsewhere(job) || !endingOf(job));
  return isWatched ? NOTHING : { actions: untrack(pod) };
}

export function planExpiry(job: Job, now: Moment): Decision {
  const { ttlSecondsAfterFinished: ttlSeconds } = job.spec;
  const since = endingOf(job)?.lastTransitionTime;
  if (ttlSeconds === undefined || !since || isTerminating(job)) return NOTHING;
  const left = now.remaining(clusterSeconds(ttlSeconds), { since });
  if (left.ms > 0) return { actions: [], wakeIn: left };
  // The precondition spares a Job whose TTL has been raised since the cache saw it.
  const preconditions = { resourceVersion: job.metadata.resourceVersion };
  return { actions: [remove(jobs, job, { propagationPolicy: "Foreground", preconditions })] };
}
