import { expect, test } from "vitest";
import { awayFrom, HOST, near, node, pod, selecting, spread } from "#scheduling/cluster.fixtures";
import { startScheduler } from "./scheduler.fixtures.ts";

const nodes = [node("a")];
const ports = [{ containerPort: 80, hostPort: 80 }];
const tainted = node("a", { taints: [{ key: "k", effect: "NoSchedule" }] });
const other = (more) => pod("other", { on: "a", app: "web", ...more });

test("places by priority, then by age", async () => {
  const priorities = [0, 5, 0, 9, 5, -1, 7];
  const run = startScheduler({ nodes, pods: priorities.map((priority, i) => pod(`p${i}`, { priority })) });
  await run.settle();
  expect(run.bound).toEqual([3, 6, 1, 4, 0, 2, 5].map((i) => `p${i}@a`));
});

test("leaves alone pods that are gated, another scheduler's or being deleted", async () => {
  const pods = [
    pod("gated", { schedulingGates: [{ name: "quota" }] }),
    pod("foreign", { schedulerName: "other" }),
    pod("leaving", { metadata: { deletionTimestamp: "2026-01-01T00:00:00Z" } }),
  ];
  const run = startScheduler({ nodes, pods });
  await run.settle();
  expect([run.bound, run.reports]).toEqual([[], []]);
  expect(await run.metrics.metrics()).toContain('scheduler_pending_pods{queue="gated"} 1');

  run.change("gated", { spec: { schedulingGates: undefined } });
  await run.settle();
  expect(run.bound).toEqual(["gated@a"]);
  expect(await run.metrics.metrics()).toContain(
    'scheduler_schedule_attempts_total{result="scheduled",profile="default-scheduler"} 1',
  );
});

// prettier-ignore
test.each([
  ["the first node joins", [], [], {}, (run) => run.setNode(node("a"))],
  ["a node is uncordoned", [node("a", { unschedulable: true })], [], {}, (run) => run.setNode(node("a"))],
  ["a taint goes", [tainted], [], {}, (run) => run.setNode(node("a"))],
  ["it gains a toleration", [tainted], [], {}, (run) => run.change("new", { spec: { tolerations: [{ operator: "Exists" }] } })],
  ["a node gains a label", nodes, [], { nodeSelector: { disk: "ssd" } }, (run) => run.setNode(node("a", { labels: { disk: "ssd" } }))],
  ["a node grows", nodes, [], { cpu: "3" }, (run) => run.setNode(node("a", { room: { cpu: "4" } }))],
  ["a pod is deleted", nodes, [other({ cpu: "2" })], { cpu: "1" }, (run) => run.remove("other")],
  ["a pod finishes", nodes, [other({ cpu: "2" })], { cpu: "1" }, (run) => run.change("other", { status: { phase: "Succeeded" } })],
  ["a pod shrinks", nodes, [other({ cpu: "2" })], { cpu: "1" }, (run) => run.put(other({ cpu: "1" }))],
  ["a host port is freed", nodes, [other({ ports })], { ports }, (run) => run.remove("other")],
  ["its companion arrives", nodes, [], { affinity: near(selecting("web", HOST)) }, (run) => run.put(other())],
  ["a pod that it shuns is relabelled", nodes, [other()], { affinity: awayFrom(selecting("web", HOST)) }, (run) => run.put(other({ app: "db" }))],
  ["a pod that shuns it goes", nodes, [other({ affinity: awayFrom(selecting("db", HOST)) })], { app: "db" }, (run) => run.remove("other")],
  ["an empty domain goes", [...nodes, node("b", { unschedulable: true })], [other()], { app: "web", topologySpreadConstraints: [spread("web", HOST)] }, (run) => run.removeNode("b")],
  ["an empty domain fills", [...nodes, node("b", { unschedulable: true })], [other()], { app: "web", topologySpreadConstraints: [spread("web", HOST)] }, (run) => run.put(pod("third", { on: "b", app: "web" }))],
])("retries a waiting pod when %s", async (_, nodes, pods, waiting, happen) => {
  const run = startScheduler({ nodes, pods: [...pods, pod("new", waiting)] });
  await run.settle();
  expect(run.reports).toMatchObject([{ name: "new", reason: "Unschedulable" }]);
  happen(run);
  await run.settle();
  expect(run.bound).toEqual(["new@a"]);
});

test("retries for nothing irrelevant, but once in five cluster minutes", async () => {
  const run = startScheduler({ nodes, pods: [other(), pod("new", { cpu: "3" })] });
  run.clock.setSpeed(10);
  await run.settle();
  run.setNode(node("a", { labels: { disk: "ssd" } }));
  run.change("other", { status: { phase: "Running" } });
  run.change("new", { status: { conditions: [{ type: "PodScheduled", status: "False" }] } });
  await run.settle(29_999);
  expect(run.reports).toHaveLength(1);
  await run.settle(1);
  expect(run.reports).toHaveLength(2);
});

test("holds the room of a pod whose bind is slow, and goes on to the next", async () => {
  const pods = [pod("slow", { cpu: "1500m" }), pod("big", { cpu: "1" }), pod("small", { cpu: "500m" })];
  const run = startScheduler({
    nodes,
    pods,
    beforeWrite: (name) => name === "slow" && new Promise(() => {}),
  });
  await run.settle();
  expect(run.bound).toEqual(["small@a"]);
});

test("backs off from a failing bind, doubling up to ten seconds", async () => {
  const triedAtMs = [];
  const beforeWrite = () => {
    if (triedAtMs.push(run.clock.monotonicMs()) < 7) throw new Error("the store is down");
  };
  const run = startScheduler({ nodes, pods: [pod("new", { cpu: "2" })], beforeWrite });
  for (let second = 0; second < 40; second++) await run.settle(second && 1000);
  expect(triedAtMs.slice(1).map((atMs, i) => (atMs - triedAtMs[i]) / 1000)).toEqual([1, 2, 4, 8, 10, 10]);
  expect(run.reports[0]).toEqual({ name: "new", reason: "SchedulerError", message: "the store is down" });
  expect(run.bound).toEqual(["new@a"]);
});

test("preempts once, and keeps the room for the preemptor while its victims leave", async () => {
  const low = (name, on) => pod(name, { on, cpu: "1" });
  const run = startScheduler({
    nodes,
    pods: [low("x", "a"), low("y", "a"), pod("high", { cpu: "2", priority: 9 })],
  });
  await run.settle();
  expect(run.evicted).toEqual(["x", "y"]);
  expect(run.reports).toHaveLength(1);
  expect(run.state.nominationOf("uid-high").nodeName).toBe("a");

  run.remove("x");
  run.put(low("replacement"));
  await run.settle();
  expect([run.bound, run.evicted]).toEqual([[], ["x", "y"]]);
  expect(run.reports.findLast(({ name }) => name === "high").message).toMatch(
    /preemption: not eligible due to a terminating pod on the nominated node\.$/,
  );

  run.remove("y");
  await run.settle();
  expect(run.bound).toEqual(["high@a"]);
});

test("a new leader honours a stored nomination until its pod goes", async () => {
  const nominatedPod = pod("high", {
    cpu: "2",
    priority: 9,
    preemptionPolicy: "Never",
    status: { nominatedNodeName: "a" },
  });
  const run = startScheduler({ nodes, pods: [other({ cpu: "1" }), nominatedPod, pod("low", { cpu: "1" })] });
  await run.settle();
  expect(run.bound).toEqual([]);
  run.remove("high");
  await run.settle();
  expect(run.bound).toEqual(["low@a"]);
});

test("a preemptor misses no room that frees up while its victims are being deleted", async () => {
  const pods = [other({ cpu: "2" }), pod("high", { cpu: "2", priority: 9 })];
  const run = startScheduler({ nodes, pods, beforeWrite: (name) => name === "other" && run.remove(name) });
  await run.settle();
  expect(run.bound).toEqual(["high@a"]);
});
