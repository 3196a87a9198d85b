import { describe, expect, test } from "vitest";
import { seededRandom } from "#base/random";
import {
  awayFrom,
  HOST,
  node,
  pod,
  REQUIRED,
  selecting,
  spread,
  stateOf,
  ZONE,
} from "#scheduling/cluster.fixtures";
import { podInfoOf } from "#scheduling/state/pod-info";
import { explanationOf } from "./explanation.ts";
import { nodesToFind, Placer } from "./placer.ts";

const decide = (incoming, cluster, seed = 1) =>
  new Placer(stateOf(cluster), seededRandom(seed)).decide(podInfoOf(incoming));

const nodes = [node("a"), node("b"), node("c")];
const onA = { nodeSelector: { [HOST]: "a" } };
const pinnedTo = (...names) => {
  const matchFields = names.map((name) => ({ key: "metadata.name", operator: "In", values: [name] }));
  return { affinity: { nodeAffinity: { [REQUIRED]: { nodeSelectorTerms: [{ matchFields }] } } } };
};

describe("FailedScheduling", () => {
  const NONE = "0/3 nodes are available:";
  const THEN = "no new claims to deallocate, preemption:";
  const USELESS = `${THEN} ${NONE} 3 Preemption is not helpful for scheduling.`;
  const FULL_A = `${NONE} 1 Insufficient cpu, 2 node(s) didn't match Pod's node affinity/selector.`;
  const big = [pod("big", { on: "a", cpu: "1500m" })];

  // prettier-ignore
  test.each([
    ["no nodes", {}, {}, "no nodes available to schedule pods"],
    ["too much of two resources", { requests: { cpu: "64", memory: "1Ti" } }, { nodes }, `${NONE} 3 Insufficient cpu, 3 Insufficient memory. ${USELESS}`],
    ["a taint and a selector", onA, { nodes: [node("a", { taints: [{ key: "k", effect: "NoExecute" }] }), ...nodes.slice(1)] }, `${NONE} 1 node(s) had untolerated taint(s), 2 node(s) didn't match Pod's node affinity/selector. ${USELESS}`],
    ["a missing label", { topologySpreadConstraints: [spread("web", ZONE)] }, { nodes }, `${NONE} 3 node(s) didn't match pod topology spread constraints (missing required label). ${USELESS}`],
    ["too few domains", { app: "web", topologySpreadConstraints: [spread("web", HOST, { minDomains: 4 })] }, { nodes, pods: ["a", "b", "c"].map((on) => pod(on, { on, app: "web" })) }, `${NONE} 3 node(s) didn't match pod topology spread constraints. ${THEN} ${NONE} 3 No preemption victims found for incoming pod.`],
    ["no lesser pod", { ...onA, cpu: "1500m" }, { nodes, pods: big }, `${FULL_A} ${THEN} ${NONE} 1 No preemption victims found for incoming pod, 2 Preemption is not helpful for scheduling.`],
    ["a preemption that will help", { ...onA, cpu: "1500m", priority: 1 }, { nodes, pods: big }, FULL_A],
    ["too small a victim", { ...onA, cpu: "1500m" }, { nodes, pods: [...big, pod("small", { on: "a", cpu: "1m", priority: -1 })] }, `${FULL_A} ${THEN} ${NONE} 1 Insufficient cpu, 2 Preemption is not helpful for scheduling.`],
    ["a pod that never preempts", { ...onA, cpu: "1500m", priority: 1, preemptionPolicy: "Never" }, { nodes, pods: big }, `${FULL_A} ${THEN} not eligible due to preemptionPolicy=Never.`],
    ["a pod pinned by name", { ...pinnedTo("a"), cpu: "64" }, { nodes }, `${NONE} 1 Insufficient cpu, 2 node(s) didn't satisfy plugin(s) [NodeAffinity]. ${USELESS}`],
    ["a pod pinned to two nodes at once", pinnedTo("a", "b"), { nodes }, `${NONE} pod affinity terms conflict. not found`],
  ])("for %s", (_, incoming, cluster, message) => {
    expect(decide(pod("new", incoming), cluster).message).toBe(message);
  });
});

describe("preemption", () => {
  const held = (name, on, cpu, priority, more = {}) => pod(name, { on, cpu, priority, app: name, ...more });
  const since = (startTime) => ({ status: { startTime } });
  const protecting = (app, disruptionsAllowed = 0) => ({
    budgets: () => [{ spec: { selector: { matchLabels: { app } } }, status: { disruptionsAllowed } }],
  });

  // prettier-ignore
  test.each([
    ["takes no more than it needs, the least important first", [held("x", "a", "1", 2), held("y", "a", "1", 1)], {}, ["y"]],
    ["takes the younger of equals", [held("x", "a", "1", 1, since("2026-01-01T00:00:09Z")), held("y", "a", "1", 1, since("2026-01-01T00:00:01Z"))], {}, ["x"]],
    ["spares a budget on the node", [held("x", "a", "1", 2), held("y", "a", "1", 1)], protecting("y"), ["x"]],
    ["spends a budget that has room", [held("x", "a", "1", 2), held("y", "a", "1", 1)], protecting("y", 1), ["y"]],
    ["breaks a budget if it must", [held("x", "a", "2", 1)], protecting("x"), ["x"]],
    ["picks the node with the least important victim", [held("x", "a", "2", 2), held("y", "b", "2", 1)], {}, ["y"]],
    ["picks the node that breaks no budget", [held("x", "a", "2", 2), held("y", "b", "2", 1)], protecting("y"), ["x"]],
    ["picks the node with fewer victims", [held("k", "a", "1", 10), held("x", "a", "500m", -1), held("y", "a", "500m", -1), held("z", "b", "2", -1)], {}, ["z"]],
  ])("%s", (_, pods, lookups, want) => {
    const used = nodes.filter(({ metadata }) => pods.some(({ spec }) => spec.nodeName === metadata.name));
    for (const seed of [1, 2, 3, 4]) {
      const { preemption } = decide(pod("new", { cpu: "1", priority: 10 }), { nodes: used, pods, lookups }, seed);
      expect(preemption.victims.map((victim) => victim.pod.metadata.name)).toEqual(want);
    }
  });

  test.each([
    ["anti-affinity", { affinity: awayFrom(selecting("x", HOST)) }],
    ["spread", { app: "x", topologySpreadConstraints: [spread("x", HOST, { minDomains: 2 })] }],
  ])("removes just the pod that breaks the newcomer's %s", (_, rule) => {
    const pods = [held("x", "a", "1m", 1), held("y", "a", "1m", 0)];
    const { preemption } = decide(pod("new", { priority: 10, ...rule }), { nodes: [nodes[0]], pods });
    expect(preemption.victims.map((victim) => victim.pod.metadata.name)).toEqual(["x"]);
  });
});

test("breaks ties at random, the same way for one seed in whatever order the nodes came", () => {
  const choices = (order) =>
    Array.from({ length: 20 }, (_, seed) => decide(pod("new"), { nodes: order }, seed).nodeName);
  expect(new Set(choices(nodes)).size).toBe(3);
  expect(choices(nodes.toReversed())).toEqual(choices(nodes));
});

test("explains its choice with weighted scores and refusals", () => {
  const disliked = node("b", { taints: [{ key: "k", effect: "PreferNoSchedule" }] });
  const decision = decide(pod("new"), { nodes: [node("a", { unschedulable: true }), disliked, node("c")] });
  expect(decision.nodeName).toBe("c");
  expect(explanationOf(decision, { nodeCount: 3 }).nodes).toEqual([
    { name: "c", total: 395, scores: { TaintToleration: 300, NodeResourcesFit: 95 } },
    { name: "b", total: 95, scores: { TaintToleration: 0, NodeResourcesFit: 95 } },
    { name: "a", refusal: { plugin: "NodeUnschedulable", reasons: ["node(s) were unschedulable"] } },
  ]);
});

test("an explanation of many nodes is bounded, and still shows the rare reason", () => {
  const some = (prefix, options) => Array.from({ length: 30 }, (_, i) => node(`${prefix}${i}`, options));
  const nodes = [...some("a", { unschedulable: true }), ...some("b"), node("z", { room: { cpu: "10m" } })];
  const explanation = explanationOf(decide(pod("p", { cpu: "1" }), { nodes }), { nodeCount: 61 });
  expect(explanation.counts).toEqual({ nodes: 61, fitting: 30, refused: 31, tied: 30 });
  expect(explanation.nodes).toHaveLength(21);
  expect(explanation.nodes[0].name).toBe(explanation.node);
  expect(explanation.nodes.at(-1).refusal.reasons).toEqual(["Insufficient cpu"]);
});

test("scores a share of a big cluster, a different one each time and from every zone", () => {
  expect([100, 1000, 5000, 10_000].map(nodesToFind)).toEqual([100, 420, 500, 500]);
  const many = Array.from({ length: 200 }, (_, i) => node(`n${100 + i}`, { zone: i < 100 ? "1" : "2" }));
  const placer = new Placer(stateOf({ nodes: many }), seededRandom(1));
  const [first, second] = [1, 2].map(() => placer.decide(podInfoOf(pod("new"))).ranking.nodes);
  expect(first.filter(({ labels }) => labels.get(ZONE) === "1")).toHaveLength(50);
  expect([first.length, new Set([...first, ...second]).size]).toEqual([100, 200]);
});
