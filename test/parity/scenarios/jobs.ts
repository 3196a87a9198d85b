import { conditionOf } from "../../support/objects.ts";
import { group } from "../harness/run-scenario.ts";
import { jobSpec, object } from "./objects.ts";

const JOBS = { follow: ["jobs", "pods"], trace: ["jobs"] };
const job = (spec) => object("jobs", "work", { spec: jobSpec(spec) });
const index = (wanted) => (pod) =>
  pod.metadata.labels["batch.kubernetes.io/job-completion-index"] === `${wanted}`;
const onExit = (action, code) => ({
  podFailurePolicy: { rules: [{ action, onExitCodes: { operator: "In", values: [code] } }] },
});
const INDEXED = { completionMode: "Indexed", completions: 2, parallelism: 2 };

/** Builds a scenario in which a Job's pods exit in turn. An exit is a code, or a code and the pod's completion index. */
const exits =
  (spec, ...list) =>
  async (s) => {
    await s.create(job(spec));
    await s.snapshot("jobs");
    for (const [code, at] of list.map((each) => [each].flat())) {
      await s.markExited(code, at === undefined ? undefined : index(at));
      await s.snapshot("jobs");
    }
  };

const cronJob = (spec) =>
  object("cronJobs", "tick", { spec: { schedule: "* * * * *", jobTemplate: { spec: jobSpec() }, ...spec } });

/** Suspends the CronJob after its first run, so that no second one races the scenario. */
const runsOnce = (spec) => async (s) => {
  await s.create(cronJob(spec));
  await s.until(() => s.get("cronJobs", "tick")?.status.active);
  await s.patch("cronJobs", "tick", { spec: { suspend: true } });
  await s.snapshot("cronJobs", "jobs");
  await s.markExited(0);
  await s.until(() => !s.get("cronJobs", "tick").status.active);
  await s.snapshot("cronJobs", "jobs");
};

export default [
  ...group(JOBS, {
    "a Job completes": exits({}, 0),
    "completions run within the parallelism": exits({ completions: 3, parallelism: 2 }, 0, 0, 0),
    "a work queue starts nothing after one success": exits({ parallelism: 2 }, 0, 0),
    "a back-off limit of zero fails at once": exits({ backoffLimit: 0 }, 1),
    "a failure policy fails the Job": exits(onExit("FailJob", 42), 42),
    "an indexed Job lists its indexes": exits({ ...INDEXED, parallelism: 1 }, [0, 0], [0, 1]),
    "an index fails on its own": exits(
      { ...INDEXED, parallelism: 1, backoffLimitPerIndex: 0 },
      [1, 0],
      [0, 1],
    ),
    "a success policy ends the Job early": exits(
      { ...INDEXED, completions: 3, parallelism: 1, successPolicy: { rules: [{ succeededIndexes: "0" }] } },
      [0, 0],
    ),
    async "suspending stops the pods"(s) {
      await s.create(job({ suspend: true }));
      for (const suspend of [false, true]) {
        await s.snapshot("jobs");
        await s.patch("jobs", "work", { spec: { suspend } });
      }
      await s.snapshot();
    },
  }),
  ...group(
    { ...JOBS, timers: "cluster" },
    {
      async "failed pods are replaced ever later, up to the limit"(s) {
        await s.create(job({ backoffLimit: 2 }));
        for (const count of [2, 3]) {
          await s.markExited(1);
          await s.time(`back-off before pod ${count}`, () => s.all("pods").length === count);
        }
        await s.markExited(1);
        await s.untilCondition("jobs", "work", "Failed");
        await s.snapshot("jobs");
      },
      async "an ignored failure does not count"(s) {
        await s.create(job({ backoffLimit: 0, ...onExit("Ignore", 3) }));
        await s.markExited(3);
        await s.markExited(0);
        await s.untilCondition("jobs", "work", "Complete");
        await s.snapshot("jobs");
      },
      async "a finished Job goes after its TTL"(s) {
        await s.create(job({ ttlSecondsAfterFinished: 20 }));
        await s.markExited(0);
        await s.time("the TTL", () => !s.get("jobs", "work"), 1);
        await s.snapshot();
      },
    },
  ),
  ...group(
    { ...JOBS, timers: "workload" },
    {
      async "a Job fails at its deadline"(s) {
        await s.create(job({ activeDeadlineSeconds: 10 }));
        await s.time("the deadline", () => conditionOf(s.get("jobs", "work"), "FailureTarget"), 1);
        await s.untilCondition("jobs", "work", "Failed");
        await s.snapshot();
      },
    },
  ),
  ...group(
    { follow: ["cronJobs", "jobs", "pods"], trace: ["cronJobs"], timers: "workload" },
    {
      "a CronJob runs and keeps its Job": runsOnce({}),
      "a CronJob with no history deletes its Job": runsOnce({ successfulJobsHistoryLimit: 0 }),
    },
  ),
];
