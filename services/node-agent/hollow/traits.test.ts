import { expect, test } from "vitest";
import { container, probe, TestNode } from "../agent.fixtures.ts";

test("a hollow Node says that it is hollow, and its pod gets one event, one status and no metrics", async () => {
  const node = await TestNode.running(
    { containers: [container("app", { livenessProbe: probe() })] },
    { hollow: true },
  );
  await node.wait(30);
  expect(node.object.status.nodeInfo).toMatchObject({
    osImage: "kubedrill (hollow)",
    containerRuntimeVersion: expect.stringMatching(/^hollow:\/\//),
  });
  expect(node.events).toEqual([
    'Hollow: Image "app" is not run: the node is hollow, and a script takes its place',
  ]);
  expect([node.app.ready, await node.statusWrites()]).toEqual([true, 1]);
  expect(await node.agentComponent.metrics.metrics()).not.toMatch(/kubelet_node_name|prober_probe_total/);
});
