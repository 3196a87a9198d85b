import { expect, test } from "vitest";
import { useSimulatedCluster } from "../support/simulated-cluster.ts";
import { conditionOf, isReady, pod, PAUSE } from "../support/objects.ts";
import { eventIn, podWhen, waitFor } from "../support/wait.ts";

const cluster = useSimulatedCluster({ nodes: 1 });
const SPACE = "preemption";

const large = (name, spec) => pod(name, { ...PAUSE, resources: { requests: { cpu: "1500m" } } }, spec);
const stored = (name) => cluster.api.get("pods", name, SPACE);

test("a preemptor keeps its node through a change of leader, and lands once its victim is gone", async () => {
  // The hook keeps the victim on the node until the test removes it.
  const lingering = large("low", { terminationGracePeriodSeconds: 600 });
  lingering.spec.containers[0].lifecycle = { preStop: { sleep: { seconds: 500 } } };
  await cluster.apply(SPACE, lingering);
  await podWhen(cluster, SPACE, "low", isReady);

  await cluster.kubectl("create", "priorityclass", "high", "--value=1000");
  await cluster.apply(SPACE, large("high", { priorityClassName: "high" }));
  const high = await podWhen(cluster, SPACE, "high", ({ status }) => status.nominatedNodeName === "node-1");
  expect(conditionOf(high, "PodScheduled")).toMatchObject({
    status: "False",
    reason: "Unschedulable",
    message: "0/1 nodes are available: 1 Insufficient cpu.",
    observedGeneration: 1,
  });
  expect((await eventIn(cluster, SPACE, { name: "low", reason: "Preempted" })).message).toBe(
    `Preempted by pod ${high.metadata.uid} on node node-1`,
  );
  expect(conditionOf(await stored("low"), "DisruptionTarget").reason).toBe("PreemptionByScheduler");

  await cluster.fault("kill", "scheduler/leader");
  await waitFor("the new leader to wait for the same victim", async () =>
    conditionOf(await stored("high"), "PodScheduled")?.message?.includes(
      "terminating pod on the nominated node",
    ),
  );

  await cluster.kubectl("delete", "pod", "low", "-n", SPACE, "--force", "--grace-period=0");
  expect((await eventIn(cluster, SPACE, { name: "high", reason: "Scheduled" })).message).toBe(
    "Successfully assigned preemption/high to node-1",
  );
  await podWhen(cluster, SPACE, "high", isReady);
  expect((await stored("high")).status.nominatedNodeName).toBeUndefined();
});
