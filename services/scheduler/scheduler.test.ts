import { expect, test } from "vitest";
import { nodes as nodeResource, pods as podResource } from "#kube/resources";
import { awayFrom, container, HOST, near, node, pod, selecting, spread } from "#scheduling/cluster.fixtures";
import { startScheduler } from "./scheduler.fixtures.ts";

const nodes = [node("a")];
const ports = [{ containerPort: 80, hostPort: 80 }];
const tainted = node("a", { taints: [{ key: "k", effect: "NoSchedule" }] });
const other = (more) => pod("other", { on: "a", app: "web", ...more });

test("places by priority, then by age", async () => {
  const priorities = [0, 5, 0, 9, 5, -1, 7];
  const cluster = await startScheduler({
    nodes,
    pods: priorities.map((priority, i) => pod(`p${i}`, { priority })),
  });
  expect(cluster.bound).toEqual([3, 6, 1, 4, 0, 2, 5].map((i) => `p${i}@a`));
});

test("leaves alone pods that are gated, another scheduler's or being deleted", async () => {
  const pods = [
    pod("gated", { schedulingGates: [{ name: "quota" }] }),
    pod("foreign", { schedulerName: "other" }),
    pod("leaving", {
      metadata: { deletionTimestamp: "2026-01-01T00:00:00Z", finalizers: ["example.com/hold"] },
    }),
  ];
  const cluster = await startScheduler({ nodes, pods });
  expect([cluster.bound, await cluster.failedAttempts()]).toEqual([[], 0]);
  expect(await cluster.leader.metrics.metrics()).toContain('scheduler_pending_pods{queue="gated"} 1');

  await cluster.patchPod("gated", { spec: { schedulingGates: null } });
  expect(cluster.bound).toEqual(["gated@a"]);
  expect(await cluster.leader.metrics.metrics()).toContain(
    'scheduler_schedule_attempts_total{result="scheduled",profile="default-scheduler"} 1',
  );
});

// prettier-ignore
test.each([
  ["the first node joins", [], [], {}, (cluster) => cluster.putNode(node("a"))],
  ["a node is uncordoned", [node("a", { unschedulable: true })], [], {}, (cluster) => cluster.putNode(node("a"))],
  ["a taint goes", [tainted], [], {}, (cluster) => cluster.putNode(node("a"))],
  ["it gains a toleration", [tainted], [], {}, (cluster) => cluster.patchPod("new", { spec: { tolerations: [...cluster.podNamed("new").spec.tolerations, { operator: "Exists" }] } })],
  ["a node gains a label", nodes, [], { nodeSelector: { disk: "ssd" } }, (cluster) => cluster.putNode(node("a", { labels: { disk: "ssd" } }))],
  ["a node grows", nodes, [], { cpu: "3" }, (cluster) => cluster.putNode(node("a", { room: { cpu: "4" } }))],
  ["a pod is deleted", nodes, [other({ cpu: "2" })], { cpu: "1" }, (cluster) => cluster.remove("other")],
  ["a pod finishes", nodes, [other({ cpu: "2" })], { cpu: "1" }, (cluster) => cluster.patchPod("other", { status: { phase: "Succeeded" } }, "status")],
  ["a pod shrinks", nodes, [other({ cpu: "2" })], { cpu: "1" }, (cluster) => cluster.call("patch", podResource, other().metadata, { spec: { containers: [container({ cpu: "1" })] } }, { type: "strategic", subresource: "resize" })],
  ["a host port is freed", nodes, [other({ ports })], { ports }, (cluster) => cluster.remove("other")],
  ["a pod that it has affinity to arrives", nodes, [], { affinity: near(selecting("web", HOST)) }, (cluster) => cluster.createPod(other())],
  ["a pod that it has anti-affinity to is relabelled", nodes, [other()], { affinity: awayFrom(selecting("web", HOST)) }, (cluster) => cluster.patchPod("other", { metadata: { labels: { app: "db" } } })],
  ["a pod with anti-affinity to it goes", nodes, [other({ affinity: awayFrom(selecting("db", HOST)) })], { app: "db" }, (cluster) => cluster.remove("other")],
  ["an empty domain goes", [...nodes, node("b", { unschedulable: true })], [other()], { app: "web", topologySpreadConstraints: [spread("web", HOST)] }, (cluster) => cluster.call("delete", nodeResource, { name: "b" })],
  ["an empty domain fills", [...nodes, node("b", { unschedulable: true })], [other()], { app: "web", topologySpreadConstraints: [spread("web", HOST)] }, (cluster) => cluster.createPod(pod("third", { on: "b", app: "web" }))],
])("retries a waiting pod when %s", async (_, nodes, pods, waiting, happen) => {
  const cluster = await startScheduler({ nodes, pods: [...pods, pod("new", waiting)] });
  expect(cluster.failureOf("new").reason).toBe("Unschedulable");
  await happen(cluster);
  expect(cluster.bound).toEqual(["new@a"]);
});

test("retries for nothing irrelevant, but once in five cluster minutes", async () => {
  const cluster = await startScheduler({ nodes, pods: [other(), pod("new", { cpu: "3" })], speed: 10 });
  await cluster.putNode(node("a", { labels: { disk: "ssd" } }));
  await cluster.patchPod("other", { status: { phase: "Running" } }, "status");
  await cluster.patchPod("new", { status: { message: "waiting" } }, "status");
  await cluster.advance(29_999);
  expect(await cluster.failedAttempts()).toBe(1);
  await cluster.advance(1);
  expect(await cluster.failedAttempts()).toBe(2);
});

test("holds the room of a pod whose bind is slow, and goes on to the next", async () => {
  const pods = [
    pod("slow", { cpu: "1500m", priority: 1 }),
    pod("big", { cpu: "1" }),
    pod("small", { cpu: "500m" }),
  ];
  const cluster = await startScheduler({
    nodes,
    pods,
    onWrite: ({ request, send }) => request.name === "slow" || send(),
  });
  expect(cluster.bound).toEqual(["small@a"]);
});

test("backs off from a failing bind, doubling up to ten seconds", async () => {
  const binds = [];
  const onWrite = (write) => (write.request.subresource === "binding" ? binds.push(write) : write.send());
  const cluster = await startScheduler({ nodes, pods: [pod("new", { cpu: "2" })], onWrite });
  for (const seconds of [1, 2, 4, 8, 10, 10]) {
    binds.pop().fail("the store is down");
    await cluster.advance(seconds * 1000 - 1);
    expect(binds).toHaveLength(0);
    await cluster.advance(1);
    expect(binds).toHaveLength(1);
  }
  expect(cluster.failureOf("new")).toMatchObject({
    reason: "SchedulerError",
    message: 'running Bind plugin "DefaultBinder": the store is down',
  });
  binds.pop().send();
  await cluster.advance(0);
  expect(cluster.bound).toEqual(["new@a"]);
});

test("preempts once, and keeps the room for the preemptor while its victims leave", async () => {
  const low = (name, on) => pod(name, { on, cpu: "1" });
  const cluster = await startScheduler({
    nodes,
    pods: [low("x", "a"), low("y", "a"), pod("high", { cpu: "2", priority: 9 })],
  });
  expect(cluster.evicted).toEqual(["x", "y"]);
  expect(await cluster.failedAttempts()).toBe(1);
  expect(cluster.podNamed("high").status.nominatedNodeName).toBe("a");

  await cluster.remove("x");
  await cluster.createPod(low("replacement"));
  expect([cluster.bound, cluster.evicted]).toEqual([[], ["x", "y"]]);
  expect(cluster.failureOf("high").message).toMatch(
    /preemption: not eligible due to a terminating pod on the nominated node\.$/,
  );

  await cluster.remove("y");
  expect(cluster.bound).toEqual(["high@a"]);
});

test("a new leader honours a stored nomination until its pod goes", async () => {
  const nominatedPod = pod("high", {
    cpu: "2",
    priority: 9,
    preemptionPolicy: "Never",
    status: { nominatedNodeName: "a" },
  });
  const cluster = await startScheduler({
    nodes,
    pods: [other({ cpu: "1" }), nominatedPod, pod("low", { cpu: "1" })],
  });
  expect(cluster.bound).toEqual([]);
  await cluster.remove("high");
  expect(cluster.bound).toEqual(["low@a"]);
});

test("a preemptor misses no room that frees up while its victims are being deleted", async () => {
  const pods = [other({ cpu: "2" }), pod("high", { cpu: "2", priority: 9 })];
  const held = [];
  const onWrite = (write) => (write.request.name === "other" ? held.push(write) : write.send());
  const cluster = await startScheduler({ nodes, pods, onWrite });
  await cluster.remove("other");
  expect(cluster.bound).toEqual([]);
  held.pop().send();
  await cluster.advance(0);
  expect(cluster.bound).toEqual(["high@a"]);
});
