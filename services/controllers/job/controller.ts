import { isTerminating, keyOf } from "#kube/meta";
import { jobs, namespaces, pods } from "#kube/resources";
import type { Job } from "#kube/types";
import { controlledAmong, controllerKey, indexDependents } from "../shared/ownership.ts";
import { startReconciler, synced, type ControllerContext } from "../shared/context.ts";
import { byControllerUid } from "../shared/indexes.ts";
import { PodChanges } from "../shared/pod-changes.ts";
import { updateBackoff, NO_BACKOFF, type BackoffRecord } from "./back-off.ts";
import { planExpiry, planUntracking, type ObservedPod } from "./clean-up.ts";
import { isTracked } from "./job-pods.ts";
import { JOB, planJob, type Observed } from "./plan.ts";
import { finishedConditionOf } from "./outcome.ts";

export async function startJobs(context: ControllerContext): Promise<void> {
  const { informers, clock } = context;
  const [allJobs, allPods, allNamespaces] = await synced(
    informers.of(jobs),
    informers.of(pods),
    informers.of(namespaces),
  );
  const dependentIndex = indexDependents(JOB, allJobs, allPods, PodChanges.of(allPods, clock));
  const jobsIn = allJobs.index(({ metadata }) => metadata.namespace);
  const backoffs = new Map<string, BackoffRecord>();
  allJobs.onChange(({ key, after }) => {
    if (!after || finishedConditionOf(after)) backoffs.delete(key);
  });
  startReconciler<Observed>(context, {
    name: "job",
    kind: "Job",
    watch(enqueue) {
      dependentIndex.watch(enqueue);
      allNamespaces.onChange(({ key, object, storedAtMs }) => {
        if (isTerminating(object)) for (const job of jobsIn(key)) enqueue(keyOf(job), storedAtMs);
      });
    },
    observe(key) {
      const job = allJobs.get(key);
      if (!job || finishedConditionOf(job)) return undefined;
      const candidates = dependentIndex.candidatesOf(job);
      const backoff = updateBackoff(
        backoffs.get(key) ?? NO_BACKOFF,
        job,
        controlledAmong(job, candidates),
        clock.now(),
      );
      backoffs.set(key, backoff);
      const namespace = allNamespaces.get(job.metadata.namespace ?? "");
      return {
        job,
        candidates,
        backoff,
        isNamespaceTerminating: namespace !== undefined && isTerminating(namespace),
      };
    },
    plan: planJob,
  });

  const podsOf = byControllerUid(allPods);
  startReconciler<ObservedPod>(context, {
    name: "job-orphan-pod",
    watch(enqueue) {
      allPods.onChange(({ key, after, storedAtMs }) => {
        if (after && isTracked(after)) enqueue(key, storedAtMs);
      });
      allJobs.onChange(({ after, object, storedAtMs }) => {
        if (after && !finishedConditionOf(after)) return;
        for (const pod of podsOf(object.metadata.uid).filter(isTracked)) enqueue(keyOf(pod), storedAtMs);
      });
    },
    observe(key) {
      const pod = allPods.get(key);
      return pod && { pod, job: allJobs.get(controllerKey(pod, jobs) ?? "") };
    },
    plan: planUntracking,
  });

  startReconciler<Job>(context, {
    name: "ttl-after-finished",
    watch: (enqueue) =>
      allJobs.onChange(({ key, after, storedAtMs }) => {
        if (after?.spec.ttlSecondsAfterFinished !== undefined) enqueue(key, storedAtMs);
      }),
    observe: (key) => allJobs.get(key),
    plan: planExpiry,
  });
}
