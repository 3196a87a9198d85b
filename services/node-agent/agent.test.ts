import { describe, expect, test } from "vitest";
import { findCondition } from "#kube/conditions";
import { leases, nodes, pods } from "#kube/resources";
import { NodeUsage } from "#proto/node";
import { container, KEY, probe, TestNode } from "./agent.fixtures.ts";
import { logsHandler } from "./server/logs.ts";

const nodeOf = ({ api }) => api.cacheOf(nodes).get("node-1");
const readyOf = (node) => findCondition(nodeOf(node).status.conditions, "Ready");

describe("the Node", () => {
  test("registers Ready, with its labels, range, room and address", async () => {
    const node = await new TestNode().start();
    await node.agent.ready;
    expect(nodeOf(node)).toMatchObject({
      metadata: {
        labels: { "kubernetes.io/hostname": "node-1", "topology.kubernetes.io/zone": "zone-a", disk: "ssd" },
      },
      spec: { podCIDR: "10.244.1.0/24" },
      status: {
        capacity: { cpu: "2", memory: "4Gi", "ephemeral-storage": "100Gi", "hugepages-2Mi": "0" },
        allocatable: { cpu: "2", memory: "3996Mi", "ephemeral-storage": "90Gi", pods: "110" },
        addresses: [{ address: "10.200.0.11" }, { address: "node-1" }],
        daemonEndpoints: { kubeletEndpoint: { Port: 10250 } },
      },
    });
    expect(readyOf(node).status).toBe("True");
  });

  test("renews its Lease and publishes usage, but leaves an unchanged status alone", async () => {
    const node = await new TestNode().start();
    await node.wait(35);
    expect(node.api.cacheOf(leases).get("kube-node-lease/node-1").spec.renewTime).toBe(
      "2026-01-01T00:00:30.000000Z",
    );
    expect(node.published.map(({ payload }) => NodeUsage.decode(payload).node)).toEqual(
      Array(3).fill("node-1"),
    );
    expect(node.api.writes).toBe(0);
  });

  test("corrects an Unknown at once, and keeps what others added", async () => {
    const node = await new TestNode().start();
    const conditions = [
      { type: "Ready", status: "Unknown" },
      { type: "Custom", status: "True" },
    ];
    node.api.change(nodes, "node-1", { status: { conditions, capacity: { "example.com/dongle": "4" } } });
    await node.wait(0);
    expect(readyOf(node)).toMatchObject({ status: "True", reason: "KubeletReady" });
    expect(nodeOf(node).status.conditions).toContainEqual(conditions[1]);
    expect(nodeOf(node).status.allocatable["example.com/dongle"]).toBe("4");
  });

  test("is not Ready while its runtime is down, and then starts its pods again", async () => {
    const node = await TestNode.running({});
    node.runtime.crash();
    await node.wait(1);
    expect(readyOf(node)).toMatchObject({ status: "False", message: "container runtime is down" });
    node.runtime.up = true;
    await node.wait(1);
    expect(readyOf(node).status).toBe("True");
    expect(node.app).toMatchObject({ restartCount: 1, ready: true });
  });
});

describe("with the API server away", () => {
  test("containers are still probed and restarted, and the status catches up", async () => {
    const node = await TestNode.running({ containers: [container("app", { livenessProbe: probe() })] });
    node.api.reachable = false;
    node.fail("liveness");
    await node.wait(45);
    expect(node.runtime.timesOf("start app")).toEqual([0, 30]);
    expect(node.app.restartCount).toBe(0);
    node.api.reachable = true;
    await node.wait(0.5);
    expect(node.app.restartCount).toBe(1);
  });
});

describe("a new agent", () => {
  const probed = { containers: [container("app", { startupProbe: probe(), readinessProbe: probe() })] };

  test("adopts what runs, with no restart and no change of status", async () => {
    const first = await TestNode.running(probed);
    await first.wait(11);
    const next = await first.successor({ keepRuntime: true }).start();
    await next.wait(30);
    expect(next.runtime.history).toEqual([]);
    expect(next.seen.map(({ status }) => status)).toEqual([first.pod.status]);
    next.fail("readiness");
    await next.wait(30);
    expect(next.app.ready).toBe(false);
  });

  test("kills and removes a pod that was deleted meanwhile", async () => {
    const next = (await TestNode.running({})).successor({ keepRuntime: true });
    next.api.cacheOf(pods).remove(KEY);
    await next.start();
    expect(next.runtime.history).toEqual(["0 term app", "0 exit app"]);
    expect(next.runtime.sandboxes.size).toBe(0);
  });

  test("after the node's death runs init containers again, and counts on from the status", async () => {
    const first = await TestNode.running({ initContainers: [container("init", { command: ["exit", "0"] })] });
    first.runtime.exit("app", 1);
    await first.wait(5);
    const next = await first.successor({ keepRuntime: false }).start();
    expect(next.runtime.history.filter((line) => line.includes("start"))).toEqual([
      "0 start init",
      "0 start app",
    ]);
    expect(next.app).toMatchObject({
      restartCount: 2,
      lastState: { terminated: { exitCode: 255, reason: "Unknown" } },
    });
    expect(next.events).toContain("SandboxChanged: Pod sandbox changed, it will be killed and re-created.");
  });

  test("after the node's death fails a pod that never restarts", async () => {
    const first = await TestNode.running({ restartPolicy: "Never" });
    const next = await first.successor({ keepRuntime: false }).start();
    expect(next.pod.status.phase).toBe("Failed");
    expect(next.runtime.history).toEqual([]);
  });

  test("leaves a finished pod as it is", async () => {
    const first = await TestNode.running({ restartPolicy: "OnFailure" });
    first.runtime.exit("app", 0);
    await first.wait(1);
    const next = await first.successor({ keepRuntime: false }).start();
    expect(next.seen.map(({ status }) => status.phase)).toEqual(["Succeeded"]);
    expect(next.runtime.history).toEqual([]);
  });
});

describe("logs", () => {
  async function logsOf({ agent, runtime }, request) {
    let text = "";
    const call = { send: async ({ data }) => (text += data), signal: new AbortController().signal };
    await logsHandler(agent.statusOf, runtime).logs(
      { namespace: "default", pod: "web", container: "app", ...request },
      call,
    );
    return text;
  }

  test("come from the latest run, or the one before", async () => {
    const node = await TestNode.running({});
    node.runtime.exit("app", 1);
    await node.wait(0);
    expect(await logsOf(node, {})).toBe("log of attempt 1\n");
    expect(await logsOf(node, { previous: true })).toBe("log of attempt 0\n");
    node.runtime.exit("app", 1);
    await node.wait(0);
    expect([await logsOf(node, {}), await logsOf(node, { previous: true })]).toEqual(
      Array(2).fill("log of attempt 1\n"),
    );
  });

  test.each([
    ["app", { pod: "other" }, 'pod "other" does not exist'],
    ["app", { container: "x" }, 'container "x" in pod "web" is not available'],
    ["app", { previous: true }, 'previous terminated container "app" in pod "web" not found'],
    ["missing", {}, `container "app" in pod "web" is waiting to start: image can't be pulled`],
    ["Bad", {}, 'container "app" in pod "web" is waiting to start: InvalidImageName'],
  ])("of image %s with %j are refused", async (image, request, message) => {
    const node = await TestNode.running({ containers: [container("app", { image })] });
    await expect(logsOf(node, request)).rejects.toThrow(message);
  });
});
