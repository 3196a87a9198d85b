import { cronJobs, jobs } from "#kube/resources";
import { controllerKey } from "../shared/ownership.ts";
import { startReconciler, synced, type ControllerContext } from "../shared/context.ts";
import { byControllerUid } from "../shared/indexes.ts";
import { planCronJob, type Observed } from "./plan.ts";

export async function startCronJobs(context: ControllerContext): Promise<void> {
  const { informers } = context;
  const [all, allJobs] = await synced(informers.of(cronJobs), informers.of(jobs));
  const jobsOf = byControllerUid(allJobs);
  startReconciler<Observed>(context, {
    name: "cronjob",
    kind: "CronJob",
    watch(enqueue) {
      all.onChange(({ key, storedAtMs }) => enqueue(key, storedAtMs));
      allJobs.onChange(({ before, after, storedAtMs }) => {
        for (const key of [controllerKey(before, cronJobs), controllerKey(after, cronJobs)])
          if (key) enqueue(key, storedAtMs);
      });
    },
    observe(key) {
      const cronJob = all.get(key);
      return cronJob && { cronJob, children: jobsOf(cronJob.metadata.uid) };
    },
    plan: planCronJob,
  });
}
