import { isTerminating, keyOf } from "#kube/meta";
import { jobs, namespaces, pods } from "#kube/resources";
import type { Job } from "#kube/types";
import { controlledAmong, controllerKey, followFamily } from "../shared/claims.ts";
import { reconcile, synced, type Context } from "../shared/context.ts";
import { byControllerUid } from "../shared/indexes.ts";
import { extendStreak, NO_STREAK, type Streak } from "./back-off.ts";
import { planExpiry, planUntracking, type ObservedPod } from "./clean-up.ts";
import { isTracked } from "./job-pods.ts";
import { JOB, planJob, type Observed } from "./plan.ts";
import { endingOf } from "./verdict.ts";

export async function startJobs(context: Context): Promise<void> {
  const { informers, clock } = context;
  const [allJobs, allPods, allNamespaces] = await synced(
    informers.of(jobs),
    informers.of(pods),
    informers.of(namespaces),
  );
  const family = followFamily(JOB, allJobs, allPods);
  const jobsIn = allJobs.index(({ metadata }) => metadata.namespace);
  const streaks = new Map<string, Streak>();
  allJobs.onChange(({ key, after }) => {
    if (!after || endingOf(after)) streaks.delete(key);
  });
  reconcile<Observed>(context, {
    name: "job",
    kind: "Job",
    watch(enqueue) {
      family.watch(enqueue);
      allNamespaces.onChange(({ key, object, storedAtMs }) => {
        if (isTerminating(object)) for (const job of jobsIn(key)) enqueue(keyOf(job), storedAtMs);
      });
    },
    observe(key) {
      const job = allJobs.get(key);
      if (!job || endingOf(job)) return undefined;
      const candidates = family.candidatesOf(job);
      const streak = extendStreak(
        streaks.get(key) ?? NO_STREAK,
        job,
        controlledAmong(job, candidates),
        clock.now(),
      );
      streaks.set(key, streak);
      const namespace = allNamespaces.get(job.metadata.namespace ?? "");
      return {
        job,
        candidates,
        streak,
        isNamespaceEnding: namespace !== undefined && isTerminating(namespace),
      };
    },
    plan: planJob,
  });

  const podsOf = byControllerUid(allPods);
  reconcile<ObservedPod>(context, {
    name: "job-orphan-pod",
    watch(enqueue) {
      allPods.onChange(({ key, after, storedAtMs }) => {
        if (after && isTracked(after)) enqueue(key, storedAtMs);
      });
      allJobs.onChange(({ after, object, storedAtMs }) => {
        if (after && !endingOf(after)) return;
        for (const pod of podsOf(object.metadata.uid).filter(isTracked)) enqueue(keyOf(pod), storedAtMs);
      });
    },
    observe(key) {
      const pod = allPods.get(key);
      return pod && { pod, job: allJobs.get(controllerKey(pod, jobs) ?? "") };
    },
    plan: planUntracking,
  });

  reconcile<Job>(context, {
    name: "ttl-after-finished",
    watch: (enqueue) =>
      allJobs.onChange(({ key, after, storedAtMs }) => {
        if (after?.spec.ttlSecondsAfterFinished !== undefined) enqueue(key, storedAtMs);
      }),
    observe: (key) => allJobs.get(key),
    plan: planExpiry,
  });
}
