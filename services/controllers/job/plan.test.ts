import { expect, test } from "vitest";
import { CREATED_AT, storedObject } from "#kube/objects.fixtures";
import { jobs } from "#kube/resources";
import { templateOf } from "../deployment/deployment.fixtures.ts";
import { at, deleted, runningPod, stepsOfType } from "../shared/plans.fixtures.ts";
import { NO_BACKOFF } from "./back-off.ts";
import { planExpiry, planUntracking } from "./clean-up.ts";
import { IndexSet } from "./index-set.ts";
import { TRACKING_FINALIZER } from "./job-pods.ts";
import { planJob } from "./plan.ts";

const aJob = (spec = {}, status = {}) =>
  storedObject(jobs, "work", {
    spec: {
      selector: { matchLabels: { app: "web" } },
      template: templateOf(1),
      parallelism: 1,
      completions: 1,
      ...spec,
    },
    status,
  });

test("an adopted pod is tracked", () => {
  const plan = planJob({ job: aJob(), candidates: [runningPod("stray")], backoff: NO_BACKOFF }, at(0));
  expect(stepsOfType(plan, "patch-metadata")[0].metadata.finalizers).toEqual([TRACKING_FINALIZER]);
});

const COMPLETE = { conditions: [{ type: "Complete", status: "True", lastTransitionTime: CREATED_AT }] };

test.each([
  ["keeps it while its Job runs", aJob(), 0],
  ["loses it once that has finished", aJob({}, COMPLETE), 1],
  ["or is gone", undefined, 1],
  ["or is only a namesake", { ...aJob(), metadata: { uid: "other" } }, 1],
])("a pod with the finalizer %s", (_name, job, patches) => {
  const pod = runningPod("p", { owner: aJob(), metadata: { finalizers: [TRACKING_FINALIZER] } });
  expect(planUntracking({ pod, job }).actions).toHaveLength(patches);
});

test.each([
  ["keeps a Job until it is up", 60, COMPLETE, at(59), []],
  ["then deletes it", 60, COMPLETE, at(60), ["work"]],
  ["follows the speed", 60, COMPLETE, at(2, 30), ["work"]],
  ["spares a running Job", 0, {}, at(60), []],
])("a TTL %s", (_name, ttlSecondsAfterFinished, status, now, names) => {
  expect(deleted(planExpiry(aJob({ ttlSecondsAfterFinished }, status), now))).toEqual(names);
});

test("indexes are written as Kubernetes writes them", () => {
  const set = IndexSet.parse("0,x,4-6,9-99", 11).with([1, 7]);
  expect([String(set), set.size, [...set.gaps(12)]]).toEqual(["0,1,4-7,9,10", 8, [2, 3, 8, 11]]);
});
