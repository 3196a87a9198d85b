// The first test has the pods, grace periods and outcome of a run of a real 1.34.3 kubelet under a mock of logind.
import { expect, test } from "vitest";
import { clusterFile } from "#cluster-file/schema";
import { podDisruptionBudgets, priorityClasses } from "#kube/resources";
import { container, named, TestNode } from "../agent.fixtures.ts";

const MESSAGE = "Pod was terminated in response to imminent node shutdown.";
const deaf = (name, spec) => ({ containers: [container(name, { image: "ignores-sigterm" })], ...spec });

/** Starts a node with these pods, and begins its shutdown. `done.atSeconds` is when it may power off. */
async function shuttingDown(all, settings, { noticeMs = 0, before } = {}) {
  const node = await TestNode.start(settings);
  await before?.(node);
  for (const [name, spec] of Object.entries(all)) await node.add(spec, name);
  await node.wait(10);
  const sinceMs = node.clock.now().epochMs;
  const done = {};
  void node.agentComponent
    .handlerOf("shutDownNode")(noticeMs)
    .then(() => (done.atSeconds = (node.clock.now().epochMs - sinceMs) / 1000));
  const secondsOf = (action) => node.runtime.timesOf(action).map((seconds) => Math.floor(seconds) - 10);
  return { node, done, secondsOf };
}

test("pods end by priority, within their group's grace period, and new ones are rejected", async () => {
  const { node, done, secondsOf } = await shuttingDown(
    {
      polite: { containers: [container("polite")] },
      short: deaf("short", { terminationGracePeriodSeconds: 3 }),
      web: deaf("web"),
      critical: { containers: [container("critical")], priorityClassName: "system-node-critical" },
    },
    { shutdownGracePeriod: "14s", shutdownGracePeriodCriticalPods: "4s" },
  );
  await node.wait(2);
  await node.add({}, "late");
  expect(node.nodeCondition("Ready")).toMatchObject({
    status: "False",
    reason: "KubeletNotReady",
    message: "node is shutting down",
  });
  expect(node.podNamed("late").status).toMatchObject({
    phase: "Failed",
    reason: "NodeShutdown",
    message: "Pod was rejected: Pod was rejected as the node is shutting down.",
  });
  // Nothing in the API tells of the end until the containers have exited.
  expect([
    node.pod.status.reason,
    node.condition("Ready").status,
    node.condition("DisruptionTarget"),
  ]).toEqual([undefined, "True", undefined]);

  await node.wait(20);
  expect(["polite", "short", "web", "critical"].flatMap((name) => secondsOf(`exit ${name}`))).toEqual([
    0, 3, 10, 10,
  ]);
  expect(node.pod.status).toMatchObject({ phase: "Failed", reason: "Terminated", message: MESSAGE });
  expect(node.condition("DisruptionTarget")).toMatchObject({
    reason: "TerminationByKubelet",
    message: MESSAGE,
  });
  const { phase, reason, conditions } = node.podNamed("polite").status;
  expect([phase, reason, conditions[0].type]).toEqual(["Succeeded", undefined, "DisruptionTarget"]);
  expect(Math.floor(done.atSeconds)).toBe(10);
  expect(node.allEvents.map((event) => `${event.reason}: ${event.message}`)).toEqual(
    expect.arrayContaining([
      "Shutdown: Shutdown manager detected shutdown event",
      "NodeNotReady: Node node-1 status is now: NodeNotReady",
    ]),
  );
  // Its logs can be read once the node is back.
  expect(node.runtime.sandboxes).toHaveLength(4);

  await node.restartAgent({ reboot: true });
  await node.wait(5);
  expect([node.nodeCondition("Ready").status, node.runtime.timesOf("start web")]).toEqual(["True", []]);
});

test("grace periods by priority put each pod in the highest group that it has reached", async () => {
  const values = { below: -5, between: 500, above: 2000 };
  const { node, secondsOf } = await shuttingDown(
    Object.fromEntries(Object.keys(values).map((name) => [name, deaf(name, { priorityClassName: name })])),
    {
      shutdownGracePeriodByPodPriority: [
        { priority: 1000, shutdownGracePeriodSeconds: 7 },
        { priority: 0, shutdownGracePeriodSeconds: 4 },
        { priority: 10, shutdownGracePeriodSeconds: 100 },
        { priority: 100, shutdownGracePeriodSeconds: 5 },
      ],
    },
    {
      async before(starting) {
        for (const [name, value] of Object.entries(values))
          await starting.create(priorityClasses, { metadata: { name }, value });
      },
    },
  );
  await node.wait(30);
  expect(Object.keys(values).flatMap((name) => secondsOf(`exit ${name}`))).toEqual([4, 9, 16]);
});

test("a shutdown shortens the grace period of a pod that is being deleted, and the pod goes", async () => {
  const { node, secondsOf } = await shuttingDown({
    web: deaf("web", { terminationGracePeriodSeconds: 300 }),
  });
  await node.delete(300);
  await node.wait(25);
  expect([secondsOf("exit web"), node.pod]).toEqual([[20], undefined]);
});

test("with no grace period the agent does nothing, as a kubelet does by default", async () => {
  const { node, done } = await shuttingDown({ web: {} }, { shutdownGracePeriod: "0s" });
  await node.wait(1);
  expect([done.atSeconds, node.pod.status.phase, node.nodeCondition("Ready").status]).toEqual([
    0,
    "Running",
    "True",
  ]);
});

test("a spot node is tainted and drained, and shuts down in time for the end of its notice", async () => {
  const { node, secondsOf } = await shuttingDown(
    { free: { containers: [container("free")] }, web: deaf("web") },
    {},
    { noticeMs: 120_000 },
  );
  await node.wait(1);
  expect(node.object.spec.taints).toContainEqual({ key: "kubedrill.dev/spot-reclaim", effect: "NoSchedule" });
  expect([secondsOf("exit free"), node.podNamed("free")]).toEqual([[0], undefined]);
  await node.wait(88);
  expect(node.nodeCondition("Ready").status).toBe("True");
  await node.wait(2);
  expect(node.nodeCondition("Ready").status).toBe("False");

  await node.restartAgent({ reboot: true });
  await node.wait(1);
  expect(node.object.spec.taints?.map(({ key }) => key) ?? []).not.toContain("kubedrill.dev/spot-reclaim");
});

test("a budget holds a pod on a spot node only until its shutdown", async () => {
  const budget = { metadata: named("all"), spec: { selector: {}, maxUnavailable: 0 } };
  const { node, secondsOf } = await shuttingDown(
    { web: deaf("web") },
    {},
    {
      noticeMs: 120_000,
      before: (starting) => starting.create(podDisruptionBudgets, budget),
    },
  );
  await node.wait(120);
  expect([secondsOf("term web"), secondsOf("exit web")]).toEqual([[90], [110]]);
  expect(node.events.filter((event) => event.startsWith("SpotReclaim"))).toEqual([
    expect.stringContaining("disruption budget"),
  ]);
});

test("a notice no longer than the grace period leaves no time for a drain", async () => {
  const { node } = await shuttingDown({ web: deaf("web") }, {}, { noticeMs: 30_000 });
  await node.wait(25);
  expect([node.pod.metadata.deletionTimestamp, node.pod.status.reason]).toEqual([undefined, "Terminated"]);
});

test.each([
  [{ shutdownGracePeriod: "5s", shutdownGracePeriodCriticalPods: "6s" }, "is above shutdownGracePeriod, 5s"],
  [{ shutdownGracePeriod: "1500ms" }, "must be whole seconds"],
  [
    {
      shutdownGracePeriod: "5s",
      shutdownGracePeriodByPodPriority: [{ priority: 0, shutdownGracePeriodSeconds: 1 }],
    },
    "cannot be set beside shutdownGracePeriod",
  ],
])("the settings %j are refused", (settings, message) => {
  expect(clusterFile.safeParse({ nodes: [settings] }).error.issues[0].message).toContain(message);
});
