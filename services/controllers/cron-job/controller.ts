import { cronJobs, jobs } from "#kube/resources";
import { controllerKey } from "../shared/claims.ts";
import { reconcile, synced, type Context } from "../shared/context.ts";
import { byControllerUid } from "../shared/indexes.ts";
import { planCronJob, type Observed } from "./plan.ts";

export async function startCronJobs(context: Context): Promise<void> {
  const { informers } = context;
  const [all, allJobs] = await synced(informers.of(cronJobs), informers.of(jobs));
  const jobsOf = byControllerUid(allJobs);
  reconcile<Observed>(context, {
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
