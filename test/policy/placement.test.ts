import { beforeAll, describe, expect, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { conditionOf, pod, shellContainer } from "../support/objects.ts";
import { waitFor } from "../support/wait.ts";

const cluster = useCluster({ seed: 7 });
const idle = (more) => shellContainer("exec sleep 600", more);
const placement = (name, ...flags) => cluster.kubedrill("placement", `pod/${name}`, "-n", "why", ...flags);

beforeAll(async () => {
  await cluster.kubectl("cordon", "node-1");
  const preference = {
    matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: ["node-3"] }],
  };
  const nodeAffinity = { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, preference }] };
  await cluster.apply(
    "why",
    pod("fond", idle(), { affinity: { nodeAffinity } }),
    pod("huge", idle({ resources: { requests: { cpu: "64" } } })),
    pod("gated", idle(), { schedulingGates: [{ name: "example.com/hold" }] }),
  );
  await waitFor("a verdict on each", async () =>
    (await cluster.api.list("pods", "why")).every((each) => conditionOf(each, "PodScheduled")),
  );
});

describe.concurrent("kubedrill placement", () => {
  test("names the score that decided", async () => {
    const { node, summary, decision } = JSON.parse(await placement("fond", "-o", "json"));
    expect(node).toBe("node-3");
    expect(summary).toContain("for node-2, gaining most from NodeAffinity (+200)");
    expect(decision.nodes.map(({ name }) => name)).toEqual(["node-3", "node-2", "node-1"]);
    expect(decision.nodes[2].refusal.plugin).toBe("NodeUnschedulable");
  });

  test("gives each node's refusal", async () => {
    const text = await placement("huge");
    expect(text).toContain("It fits nowhere: 0/3 nodes are available");
    expect(text).toMatch(/node-2 +refused +- +NodeResourcesFit: Insufficient cpu/);
  });

  test("names the gate that holds a pod", async () => {
    expect(await placement("gated")).toContain("scheduling gates to be removed: example.com/hold");
  });

  test("refuses what is not a pod", async () => {
    await expect(placement("absent")).rejects.toThrow('pods "absent" not found');
    await expect(cluster.kubedrill("placement", "deploy/web")).rejects.toThrow("must be pod/NAME");
  });
});
