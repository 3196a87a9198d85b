// StatefulSets, DaemonSets, Jobs and CronJobs. programs.test.ts has the cases that need real programs.
import { describe, expect, test } from "vitest";
import { useSimulatedCluster } from "../support/simulated-cluster.ts";
import { conditionOf, isLive, isReady, nameOf, scriptedContainer } from "../support/objects.ts";
import { Space } from "../support/space.ts";
import { none, readyPods, waitFor } from "../support/wait.ts";
import { listed, rolledOut, statesDuring, statusIs, workload } from "./workload.ts";

const cluster = useSimulatedCluster();
const spaceOf = (...objects) => Space.of(cluster, ...objects);
const ready = (space, count) => readyPods(cluster, space.name, count);
const versionOf = ({ spec }) => spec.containers[0].env?.[0].value ?? "1";

const SUCCEEDS = scriptedContainer({ EXIT_CODE: 0 });
const RUNS_ON = scriptedContainer({ RUN_TIME: "1h" });

const jobSpec = (container, spec = {}) => ({
  template: {
    spec: { restartPolicy: "Never", terminationGracePeriodSeconds: 5, containers: [container] },
  },
  ...spec,
});
const job = (container, spec) => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name: "work" },
  spec: jobSpec(container, spec),
});
const emptied = (space, plural) => none(cluster, plural, space.name);
const jobEnds = (space, type) => statusIs(space, "jobs", "work", (status) => conditionOf({ status }, type));

describe("a StatefulSet", () => {
  test("rolls down to its partition, then all the way, and back on undo", async () => {
    const updateStrategy = { rollingUpdate: { partition: 1 } };
    const space = await spaceOf(workload("StatefulSet", "db", { replicas: 2, updateStrategy }));
    const versions = async () => (await rolledOut(space, "sts/db"), (await ready(space, 2)).map(versionOf));
    await ready(space, 2);
    await space.kubectl("set", "env", "sts/db", "VERSION=2");
    expect(await versions()).toEqual(["1", "2"]);
    await space.kubectl(
      "patch",
      "sts/db",
      "-p",
      '{"spec":{"updateStrategy":{"rollingUpdate":{"partition":0}}}}',
    );
    expect(await versions()).toEqual(["2", "2"]);
    await space.kubectl("rollout", "undo", "sts/db");
    expect(await versions()).toEqual(["1", "1"]);
    expect(await space.kubectl("rollout", "history", "sts/db")).toMatch(/^2 .*\n3 /m);
  });
});

describe("a DaemonSet", () => {
  test("covers each node, surges through an update, and goes back on undo", async () => {
    const updateStrategy = { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } };
    const space = await spaceOf(workload("DaemonSet", "agent", { updateStrategy }));
    await ready(space, 3);
    const states = await statesDuring(space, async () => {
      await space.kubectl("set", "env", "ds/agent", "VERSION=2");
      await rolledOut(space, "ds/agent");
    });
    const served = states.map((pods) => new Set(pods.filter(isReady).map(({ spec }) => spec.nodeName)).size);
    expect([Math.min(...served), Math.max(...states.map((pods) => pods.filter(isLive).length))]).toEqual([
      3, 4,
    ]);
    expect((await ready(space, 3)).map(versionOf)).toEqual(["2", "2", "2"]);

    await space.kubectl("rollout", "undo", "ds/agent");
    await rolledOut(space, "ds/agent");
    expect((await ready(space, 3)).map(versionOf)).toEqual(["1", "1", "1"]);
  });

  test("follows a node's labels", async () => {
    const space = await spaceOf(
      workload("DaemonSet", "agent", { podSpec: { nodeSelector: { disk: "fast" } } }),
    );
    await cluster.kubectl("label", "node/node-2", "disk=fast");
    expect((await ready(space, 1))[0].spec.nodeName).toBe("node-2");
    await cluster.kubectl("label", "node/node-2", "disk-");
    await emptied(space, "pods");
  });
});

describe("a Job", () => {
  test("fails at once on the exit code that its policy names", async () => {
    const rules = [{ action: "FailJob", onExitCodes: { operator: "In", values: [42] } }];
    const space = await spaceOf(job(scriptedContainer({ EXIT_CODE: 42 }), { podFailurePolicy: { rules } }));
    const failed = await jobEnds(space, "Failed");
    expect(conditionOf(failed, "Failed").message).toContain("exit code 42 matching FailJob rule at index 0");
    expect(await listed(space, "pods")).toHaveLength(1);
  });

  test("stops its pod at the deadline", async () => {
    const space = await spaceOf(job(RUNS_ON, { activeDeadlineSeconds: 3 }));
    expect(conditionOf(await jobEnds(space, "Failed"), "Failed").reason).toBe("DeadlineExceeded");
    await emptied(space, "pods");
  });

  test("waits while suspended, and goes with its pods after its TTL", async () => {
    const space = await spaceOf(job(SUCCEEDS, { suspend: true, ttlSecondsAfterFinished: 30 }));
    await jobEnds(space, "Suspended");
    expect(await listed(space, "pods")).toEqual([]);
    await space.kubectl("patch", "job/work", "-p", '{"spec":{"suspend":false}}');
    await space.event("work", "Completed");
    await emptied(space, "jobs");
    expect(await listed(space, "pods")).toEqual([]);
  });

  test.each(["background", "foreground"])("deleted in the %s leaves no pod held", async (cascade) => {
    const space = await spaceOf(job(RUNS_ON));
    await ready(space, 1);
    await space.kubectl("delete", "job/work", `--cascade=${cascade}`);
    await emptied(space, "pods");
  });

  test("is started by a CronJob, which notes its success", async () => {
    const spec = {
      schedule: "@every 2s",
      concurrencyPolicy: "Forbid",
      jobTemplate: { spec: jobSpec(SUCCEEDS) },
    };
    const space = await spaceOf({
      apiVersion: "batch/v1",
      kind: "CronJob",
      metadata: { name: "tick" },
      spec,
    });
    await statusIs(space, "cronJobs", "tick", ({ lastSuccessfulTime }) => lastSuccessfulTime);
    expect((await space.event("tick", "SawCompletedJob")).message).toMatch(/tick-\d+, condition: Complete$/);
    await space.kubectl("delete", "cronjob/tick");
    await emptied(space, "jobs");
  });
});

test("a Job counts the pods that ended and were deleted while the controllers were dead", async () => {
  const space = await spaceOf(job(RUNS_ON, { completions: 2, parallelism: 2 }));
  await ready(space, 2);
  await cluster.fault("kill", "controllers");
  await space.kubectl("delete", "pods", "--all", "--wait=false");
  await waitFor("both to exit", async () => {
    const pods = await listed(space, "pods");
    return pods.filter(({ status }) => status.phase === "Succeeded").length === 2;
  });
  await cluster.fault("start", "controllers");
  expect((await jobEnds(space, "Complete")).status.succeeded).toBe(2);
  await emptied(space, "pods");
  expect(await space.events("work", "SuccessfulCreate")).toHaveLength(2);
});

test("a node that is cut off keeps its StatefulSet's pod and its daemon, until it is out of service", async () => {
  const tolerations = [
    { key: "node.kubernetes.io/unreachable", operator: "Exists", effect: "NoExecute", tolerationSeconds: 30 },
  ];
  const space = await spaceOf(
    workload("StatefulSet", "db", { podSpec: { tolerations } }),
    workload("DaemonSet", "agent"),
  );
  const before = await ready(space, 4);
  const {
    spec: { nodeName },
    metadata: { uid },
  } = before.find((pod) => nameOf(pod) === "db-0");
  const daemon = before.find((pod) => pod.spec.nodeName === nodeName && nameOf(pod) !== "db-0");

  await cluster.fault("partition", `node/${nodeName}`);
  await space.pod("db-0", (pod) => !isLive(pod));
  // The status shows that the controller has seen the eviction.
  await statusIs(
    space,
    "statefulSets",
    "db",
    ({ replicas, currentReplicas }) => replicas === 1 && !currentReplicas,
  );
  expect((await space.get("pods", "db-0")).metadata.uid).toBe(uid);
  expect(isLive(await space.get("pods", nameOf(daemon)))).toBe(true);

  await cluster.kubectl("taint", "node", nodeName, "node.kubernetes.io/out-of-service=gone:NoExecute");
  const successor = await space.pod("db-0", (pod) => pod.metadata.uid !== uid && isReady(pod));
  expect(successor.spec.nodeName).not.toBe(nodeName);
  await statusIs(
    space,
    "daemonSets",
    "agent",
    (status) => status.desiredNumberScheduled === 2 && status.numberMisscheduled === 0,
  );
});
