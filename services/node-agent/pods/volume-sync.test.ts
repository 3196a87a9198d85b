import { describe, expect, test } from "vitest";
import { configMaps, secrets } from "#kube/resources";
import { container, named, probe, TestNode } from "../agent.fixtures.ts";

const volumeMounts = [{ name: "v", mountPath: "/v" }];
const valueIn = (node) => node.runtime.volumes.get(`${node.pod.metadata.uid}/v`).a;

/** Starts a pod that mounts a ConfigMap, and changes that after so many seconds. */
async function changedAfter(
  seconds,
  { containers = [container("app", { volumeMounts })], ...settings } = {},
) {
  const node = await TestNode.start(settings);
  await node.create(configMaps, { metadata: named("settings"), data: { a: "old" } });
  await node.add({ containers, volumes: [{ name: "v", configMap: { name: "settings" } }] });
  await node.wait(seconds);
  await node.cluster.run(node.api.patch(configMaps, named("settings"), { data: { a: "new" } }));
  expect(valueIn(node)).toBe("old");
  return node;
}

async function secondsUntilNew(node) {
  let seconds = 0;
  for (; valueIn(node) === "old" && seconds < 200; seconds++) await node.wait(1);
  return seconds;
}

describe("a changed ConfigMap reaches a volume", () => {
  test("60 to 90 s after the pod's last sync", async () => {
    const seconds = 10 + (await secondsUntilNew(await changedAfter(10)));
    expect(seconds).toBeGreaterThanOrEqual(60);
    expect(seconds).toBeLessThanOrEqual(91);
  });

  test("within one period, however old the pod is", async () => {
    expect(await secondsUntilNew(await changedAfter(200))).toBeLessThanOrEqual(90);
  });

  test("by the node's syncFrequency", async () => {
    const seconds = 1 + (await secondsUntilNew(await changedAfter(1, { syncFrequency: "4s" })));
    expect(seconds).toBeGreaterThanOrEqual(4);
    expect(seconds).toBeLessThanOrEqual(7);
  });

  test("within 15 s while another container is in a back-off", async () => {
    const containers = [container("app", { volumeMounts }), container("other", { image: "missing" })];
    expect(await secondsUntilNew(await changedAfter(1, { containers }))).toBeLessThanOrEqual(15);
  });

  test.each([
    ["an annotation", (node) => node.change({ metadata: { annotations: { reload: "1" } } })],
    ["a change to its spec", (node) => node.change({ spec: { activeDeadlineSeconds: 1000 } })],
    ["a container's exit", (node) => node.runtime.exit("app", 1)],
    ["a probe's new verdict", (node) => node.fail("readiness")],
    ["a restart of the agent", (node) => node.restartAgent()],
  ])("at once after %s", async (_name, cause) => {
    const readinessProbe = probe({ periodSeconds: 1, failureThreshold: 1 });
    const node = await changedAfter(10, { containers: [container("app", { volumeMounts, readinessProbe })] });
    await cause(node);
    await node.wait(2);
    expect(valueIn(node)).toBe("new");
  });

  test("no sooner for a write to the pod's status", async () => {
    const node = await changedAfter(10);
    await node.change({ status: { conditions: [{ type: "example.com/Seen", status: "True" }] } }, "status");
    await node.wait(40);
    expect(valueIn(node)).toBe("old");
  });
});

test("an optional Secret that appears reaches a projected volume at the next sync", async () => {
  const node = await TestNode.running({
    containers: [container("app", { volumeMounts })],
    volumes: [{ name: "v", projected: { sources: [{ secret: { name: "late", optional: true } }] } }],
  });
  await node.create(secrets, { metadata: named("late"), stringData: { a: "new" } });
  await node.wait(59);
  expect(valueIn(node)).toBeUndefined();
  await node.wait(32);
  expect(valueIn(node)).toBe("new");
});
