import { expect, test } from "vitest";
import { storedObject } from "#kube/objects.fixtures";
import { cronJobs, daemonSets, deployments, jobs, statefulSets } from "#kube/resources";
import { nodeHealth, workloadHealth } from "./health.ts";
import * as summaries from "./summaries.ts";

const summaryOf =
  (summarize, resource) =>
  (status, spec = {}) =>
    summarize(
      storedObject(resource, "a", {
        spec: { replicas: 3, ...spec },
        status: { observedGeneration: 1, ...status },
      }),
    );
const deployment = summaryOf(summaries.deploymentSummary, deployments);
const statefulSet = summaryOf(summaries.statefulSetSummary, statefulSets);
const daemonSet = summaryOf(summaries.daemonSetSummary, daemonSets);
const job = summaryOf(summaries.jobSummary, jobs);
const cronJob = summaryOf(summaries.cronJobSummary, cronJobs);

const condition = (type, reason) => ({ conditions: [{ type, status: "True", reason }] });
const [DONE, ROLLING] = [
  { replicas: 3, updatedReplicas: 3 },
  { replicas: 4, updatedReplicas: 1 },
];
const NEW_REVISION = { replicas: 3, updatedReplicas: 1, currentRevision: "a", updateRevision: "b" };

test.each([
  ["good", "3 of 3 ready", deployment(DONE), { ready: 3, failed: 1, terminating: 1 }],
  ["bad", "2 of 3 ready, 1 hung", deployment(DONE), { ready: 2, hung: 1 }],
  ["bad", "2 of 3 ready, 1 unschedulable", deployment(DONE), { ready: 2, unschedulable: 1 }],
  ["busy", "2 of 3 ready, 1 starting", deployment(DONE), { ready: 2, starting: 1 }],
  ["warn", "3 of 3 ready, 1 just restarted", deployment(DONE), { ready: 2, restarted: 1 }],
  ["warn", "1 of 3 ready, 2 missing", deployment({}), { ready: 1 }],
  ["idle", "Scaled to zero", deployment({}, { replicas: 0 }), {}],
  [
    "busy",
    "Waiting for its controller. 3 of 3 ready",
    deployment({ ...DONE, observedGeneration: 0 }),
    { ready: 3 },
  ],
  [
    "busy",
    "Rolling out, 3 old pods left. 3 of 3 ready, 1 starting",
    deployment(ROLLING),
    { ready: 3, starting: 1 },
  ],
  [
    "bad",
    "Rollout stuck, 3 old pods left. 3 of 3 ready, 1 failing",
    deployment(ROLLING),
    { ready: 3, failing: 1 },
  ],
  [
    "warn",
    "Rollout held by a pause, 3 old pods left. 4 of 3 ready",
    deployment(ROLLING, { paused: true }),
    { ready: 4 },
  ],
  [
    "bad",
    "Rollout past its deadline, 3 old pods left. 3 of 3 ready, 1 not ready",
    deployment({ ...ROLLING, ...condition("Progressing", "ProgressDeadlineExceeded") }),
    { ready: 3, unready: 1 },
  ],
  ["busy", "Rolling out, 2 old pods left. 3 of 3 ready", statefulSet(NEW_REVISION), { ready: 3 }],
  [
    "warn",
    "Rollout held by its update strategy, 2 old pods left. 3 of 3 ready",
    statefulSet(NEW_REVISION, { updateStrategy: { rollingUpdate: { partition: 2 } } }),
    { ready: 3 },
  ],
  ["warn", "Matches no node", daemonSet({}), {}],
  ["idle", "Completed, 1 of 1 done", job({ succeeded: 1, ...condition("Complete") }), { completed: 1 }],
  ["bad", "Failed (DeadlineExceeded), 0 of 1 done", job(condition("Failed", "DeadlineExceeded")), {}],
  ["warn", "Waiting for a pod, 0 of 1 done, 2 failures", job({ failed: 2 }), { failed: 2 }],
  ["busy", "Running, 1 of 4 done", job({ succeeded: 1 }, { completions: 4 }), { ready: 1 }],
  ["warn", "Suspended, no Job yet", cronJob({}, { suspend: true }), {}],
])("a workload is %s: %s", (tone, text, workload, counts) => {
  expect(workloadHealth(workload, counts)).toEqual({ tone, text });
});

test.each([
  [["complete", "failed"], "bad", "Last Job failed"],
  [["failed", "complete"], "idle", "Last Job completed"],
  [["failed", "running"], "bad", "1 Job running, last Job failed"],
])("a CronJob whose Jobs are %j is %s", (phases, tone, text) => {
  const made = phases.map((phase, index) => ({ phase, failures: 0, createdAt: String(index) })).reverse();
  expect(workloadHealth(cronJob({}), {}, made)).toEqual({ tone, text });
});

test.each([
  [[], "Ready", [], "good", "Ready"],
  [["killed"], "Ready", [], "bad", "Killed, still Ready to Kubernetes"],
  [["killed"], "", [], "bad", "Killed"],
  [[], "NotReady", [], "bad", "NotReady"],
  [["shutting-down"], "Ready", [], "warn", "Shutting down, Ready"],
  [["agent delay 1s"], "Ready", ["cordoned"], "warn", "Agent delay 1s, Ready, cordoned"],
  [["provisioning"], "not registered", [], "busy", "Being provisioned"],
])("a node with the problems %j that is %j and %j is %s", (problems, state, flags, tone, text) => {
  expect(nodeHealth({ problems, condition: state, flags })).toEqual({ tone, text });
});
