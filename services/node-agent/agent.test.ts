import { describe, expect, test } from "vitest";
import { leases, nodes } from "#kube/resources";
import { AgentService, NodeUsage } from "#proto/node";
import { usageSubject } from "#protocol/names/subjects";
import { container, exiting, probe, TestNode } from "./agent.fixtures.ts";

describe("the Node", () => {
  test("registers Ready, with its labels, pod CIDR, resources and address", async () => {
    const node = await TestNode.start();
    expect(node.object).toMatchObject({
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
    expect(node.nodeCondition("Ready").status).toBe("True");
  });

  test("renews its Lease and publishes usage, but leaves an unchanged status alone", async () => {
    const node = await TestNode.start();
    const published = [];
    node.cluster.client.bus.subscribe(usageSubject("node-1"), (payload) =>
      published.push(NodeUsage.decode(payload).node),
    );
    await node.restartAgent();
    await node.wait(35);
    const lease = await node.cluster.run(
      node.api.get(leases, { namespace: "kube-node-lease", name: "node-1" }),
    );
    expect(lease.spec.renewTime).toBe("2026-01-01T00:01:30.000000Z");
    expect(published).toEqual(Array(3).fill("node-1"));
    expect(await node.statusWrites()).toBe(0);
  });

  test("corrects an Unknown at once, and keeps what others added", async () => {
    const node = await TestNode.start();
    const conditions = [
      { type: "Ready", status: "Unknown" },
      { type: "Custom", status: "True" },
    ];
    const status = { conditions, capacity: { "example.com/dongle": "4" } };
    await node.cluster.run(node.api.patch(nodes, { name: "node-1" }, { status }, { subresource: "status" }));
    expect(node.nodeCondition("Ready")).toMatchObject({ status: "True", reason: "KubeletReady" });
    expect(node.object.status.conditions).toContainEqual(expect.objectContaining(conditions[1]));
    expect(node.object.status.allocatable["example.com/dongle"]).toBe("4");
  });

  test("is not Ready while its runtime is down, and then starts its pods again", async () => {
    const node = await TestNode.running({});
    node.runtimeComponent.kill();
    await node.wait(1);
    expect(node.nodeCondition("Ready")).toMatchObject({
      status: "False",
      message: "container runtime is down",
    });
    await node.runtimeComponent.start();
    await node.wait(1);
    expect(node.nodeCondition("Ready").status).toBe("True");
    expect(node.app).toMatchObject({ restartCount: 1, ready: true });
  });
});

describe("with the API server down", () => {
  test("containers are still probed and restarted, and the status catches up", async () => {
    const node = await TestNode.running({ containers: [container("app", { livenessProbe: probe() })] });
    node.cluster.component("api-server").kill();
    node.fail("liveness");
    await node.wait(45);
    expect(node.runtime.timesOf("start app")).toEqual([0, 30]);
    expect(node.app.restartCount).toBe(0);
    await node.cluster.run(node.cluster.component("api-server").start());
    await node.wait(0.5);
    expect(node.app.restartCount).toBe(1);
  });
});

describe("a new agent", () => {
  const probed = { containers: [container("app", { startupProbe: probe(), readinessProbe: probe() })] };

  test("adopts what runs, with no restart and no change of status", async () => {
    const node = await TestNode.running(probed);
    await node.wait(11);
    expect(node.app.ready).toBe(true);
    await node.restartAgent();
    await node.wait(30);
    expect([node.runtime.history, node.seen]).toEqual([[], []]);
    node.fail("readiness");
    await node.wait(30);
    expect(node.app.ready).toBe(false);
  });

  test("kills and removes a pod that was deleted meanwhile", async () => {
    const node = await TestNode.running({});
    node.agentComponent.kill();
    await node.delete(0);
    await node.startAgent();
    expect(node.runtime.history).toEqual(["0 term app", "0 exit app"]);
    expect(node.runtime.sandboxes).toEqual([]);
  });

  test("after a reboot runs init containers again, and continues the restart count", async () => {
    const node = await TestNode.running({ initContainers: [container("init", exiting(0))] });
    node.runtime.exit("app", 1);
    await node.wait(5);
    await node.restartAgent({ reboot: true });
    expect(node.runtime.history.filter((line) => line.includes("start"))).toEqual([
      "0 start init",
      "0 start app",
    ]);
    expect(node.app).toMatchObject({
      restartCount: 2,
      lastState: { terminated: { exitCode: 255, reason: "Unknown" } },
    });
    expect(node.events).toContain("SandboxChanged: Pod sandbox changed, it will be killed and re-created.");
  });

  test("after a reboot fails a pod that never restarts", async () => {
    const node = await TestNode.running({ restartPolicy: "Never" });
    await node.restartAgent({ reboot: true });
    expect(node.pod.status.phase).toBe("Failed");
    expect(node.runtime.history).toEqual([]);
  });

  test("leaves a finished pod as it is", async () => {
    const node = await TestNode.running({ restartPolicy: "OnFailure" });
    node.runtime.exit("app", 0);
    await node.wait(1);
    await node.restartAgent({ reboot: true });
    expect(node.pod.status.phase).toBe("Succeeded");
    expect([node.runtime.history, node.seen]).toEqual([[], []]);
  });
});

describe("logs", () => {
  function logsOf({ cluster, agentDeps: { rpc, launch } }, request) {
    async function read() {
      const pod = { namespace: "default", pod: "web", container: "app", ...request };
      let text = "";
      for await (const { data } of rpc.connect(launch.agent).stream(AgentService.logs, pod)) text += data;
      return text;
    }
    return cluster.run(read());
  }

  test("come from the latest instance, or the one before", async () => {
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
