// Rollouts of Deployments. test/cluster has those with real traffic: the stall, node loss and the controllers' outage.
import { describe, expect, test } from "vitest";
import { useSimulatedCluster } from "../support/simulated-cluster.ts";
import {
  conditionOf,
  deployment,
  httpProbe,
  isLive,
  isReady,
  nameOf,
  PAUSE,
  scriptedContainer,
  webContainer,
} from "../support/objects.ts";
import { Space } from "../support/space.ts";
import { eventIn, readyPods, waitFor } from "../support/wait.ts";
import { listed, rolledOut, statesDuring, statusIs, workload } from "./workload.ts";

const cluster = useSimulatedCluster();
const ready = (space, count) => readyPods(cluster, space.name, count);
const web = (spec) => workload("Deployment", "web", { replicas: 3, ...spec });
const webIs = (space, check) => statusIs(space, "deployments", "web", check);
const NEVER_READY = scriptedContainer({ READY: false }, { readinessProbe: httpProbe("/ready") });
const ONE_AND_ONE = { rollingUpdate: { maxSurge: 1, maxUnavailable: 1 } };

const sizesBecome = (space, sizes) =>
  waitFor(`ReplicaSets of ${sizes}, by revision`, async () => {
    const revisionOf = ({ metadata }) => metadata.annotations?.["deployment.kubernetes.io/revision"];
    const sets = (await listed(space, "replicaSets")).sort((a, b) => revisionOf(a) - revisionOf(b));
    expect(sets.map(({ spec, status }) => [spec.replicas, status.replicas])).toEqual(
      sizes.map((n) => [n, n]),
    );
    return true;
  });

async function stalled() {
  const space = await Space.of(cluster, web({ strategy: ONE_AND_ONE }));
  await ready(space, 3);
  await space.apply(web({ strategy: ONE_AND_ONE, container: NEVER_READY }));
  await sizesBecome(space, [2, 2]);
  return space;
}

describe("a rollout", () => {
  test("that has stalled is undone without touching the pods that still serve", async () => {
    const space = await stalled();
    const serving = (await listed(space, "pods")).filter(isReady).map(nameOf);
    const states = await statesDuring(space, async () => {
      await space.kubectl("rollout", "undo", "deploy/web");
      await rolledOut(space, "deploy/web");
    });
    expect(serving).toHaveLength(2);
    for (const pods of states)
      expect(pods.filter(isReady).map(nameOf)).toEqual(expect.arrayContaining(serving));
    expect(Math.max(...states.map((pods) => pods.filter(isLive).length))).toBe(4);
    await sizesBecome(space, [0, 3]);
  });

  test("that has stalled is scaled in proportion", async () => {
    const space = await stalled();
    await space.kubectl("scale", "deploy/web", "--replicas=5");
    await sizesBecome(space, [3, 3]);
  });

  test("that is paused waits, and once resumed trims its history", async () => {
    const space = await Space.of(cluster, web({ replicas: 1, revisionHistoryLimit: 0 }));
    await ready(space, 1);
    await space.kubectl("rollout", "pause", "deploy/web");
    await space.kubectl("set", "env", "deploy/web", "VERSION=2");
    const paused = await webIs(space, ({ observedGeneration }) => observedGeneration === 3);
    expect(conditionOf(paused, "Progressing").reason).toBe("DeploymentPaused");
    expect(await listed(space, "replicaSets")).toHaveLength(1);

    await space.kubectl("rollout", "resume", "deploy/web");
    await rolledOut(space, "deploy/web");
    await sizesBecome(space, [1]);
    expect((await ready(space, 1))[0].spec.containers[0].env).toEqual([{ name: "VERSION", value: "2" }]);
  });
});

test("replicas beyond the room of the nodes left stay Pending, until a node returns", async () => {
  // Two fit on a node.
  const container = { ...PAUSE, resources: { requests: { cpu: "800m" } } };
  const space = await Space.of(cluster, web({ container }));
  await ready(space, 3);
  await cluster.fault("kill", "node/node-3");
  await waitFor(
    "the node to be tainted",
    async () => (await cluster.api.get("nodes", "node-3")).spec.taints?.length,
  );
  await space.kubectl("scale", "deploy/web", "--replicas=6");

  const waiting = await waitFor("four to run and two to wait", async () => {
    const pods = (await listed(space, "pods")).filter(isLive);
    const unplaced = pods.filter((pod) => conditionOf(pod, "PodScheduled")?.reason === "Unschedulable");
    return pods.filter(isReady).length === 4 && unplaced.length === 2 && unplaced;
  });
  const { message } = await space.event(nameOf(waiting[0]), "FailedScheduling");
  expect(message).toContain(
    "0/3 nodes are available: 1 node(s) had untolerated taint(s), 2 Insufficient cpu.",
  );
  const short = await webIs(
    space,
    ({ replicas, availableReplicas }) => replicas === 6 && availableReplicas === 4,
  );
  expect(conditionOf(short, "Available").reason).toBe("MinimumReplicasUnavailable");

  await cluster.fault("start", "node/node-3");
  await ready(space, 6);
});

test("a rollout uses its surge and unavailability, and never passes them", async () => {
  const strategy = { rollingUpdate: { maxSurge: 1, maxUnavailable: 1 } };
  await cluster.apply("rollout", deployment("web", { replicas: 4, strategy }));
  await readyPods(cluster, "rollout", 4);

  const seen = [];
  const stop = await cluster.api.follow("pods", "rollout", (pods) =>
    seen.push({ live: pods.filter(isLive).length, ready: pods.filter(isReady).length }),
  );
  await cluster.kubectl("set", "image", "-n", "rollout", "deploy/web", "app=kubedrill/app:2");
  await cluster.kubectl("rollout", "status", "-n", "rollout", "deploy/web", "--timeout=90s");

  const pods = await readyPods(cluster, "rollout", 4);
  expect(pods.map((pod) => pod.spec.containers[0].image)).toEqual(Array(4).fill("kubedrill/app:2"));
  stop();
  expect(Math.max(...seen.map(({ live }) => live))).toBe(5);
  expect(Math.min(...seen.map(({ ready }) => ready))).toBe(3);
});

test("a pod that fits nowhere stays Pending and says why", async () => {
  const container = webContainer({ resources: { requests: { cpu: "3" } } });
  await cluster.apply("big", deployment("web", { container, replicas: 1 }));
  const event = await eventIn(cluster, "big", { reason: "FailedScheduling" });
  expect(event.message).toContain("0/3 nodes are available: 3 Insufficient cpu.");
  expect(await cluster.kubectl("get", "pods", "-n", "big")).toMatch(/0\/1 +Pending/);
});
