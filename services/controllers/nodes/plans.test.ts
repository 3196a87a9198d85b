import { describe, expect, test } from "vitest";
import { aNode } from "#kube/objects.fixtures";
import { at, deleted, runningPod, recordedEvents, written } from "../shared/plans.fixtures.ts";
import { planConditionTaints } from "./condition-taints.ts";
import { planEvictionTaints } from "./eviction-taints.ts";
import { planHealth } from "./health.ts";
import { Heartbeats } from "./heartbeats.ts";
import { planPodReadiness } from "./pod-readiness.ts";
import { planEviction, toleratedSeconds } from "./taint-eviction.ts";

const PREFIX = "node.kubernetes.io/";
const taint = (name, effect = "NoExecute") => ({ key: PREFIX + name, effect });
const nodeThatIs = (ready, { name = "n", zone = "a", ...spec } = {}) =>
  aNode(name, {
    metadata: { labels: { "topology.kubernetes.io/zone": zone } },
    spec,
    status: { conditions: [{ type: "Ready", status: ready }] },
  });
const taintsOf = ({ spec }) => (spec.taints ?? []).map(({ key }) => key.replace(PREFIX, ""));

describe("health", () => {
  const unreported = aNode("n", { status: { conditions: undefined } });
  test.each([
    ["holds through the grace period", nodeThatIs("True"), at(49), undefined],
    ["is unknown after it", nodeThatIs("True"), at(50), "NodeStatusUnknown"],
    ["keeps a real-time floor at speed", nodeThatIs("True"), at(5, 100), undefined],
    ["gives a new node longer", unreported, at(59), undefined],
    ["but not for ever", unreported, at(60), "NodeStatusNeverUpdated"],
  ])("%s", (_name, node, now, reason) => {
    const [judged] = written({ actions: planHealth(node, at(0), now) });
    expect(judged?.status.conditions[0].reason).toBe(reason);
    if (judged) expect(planHealth(judged, at(0), at(500))).toEqual([]);
  });

  test("silence counts only while heartbeats could have arrived", () => {
    const heartbeats = new Heartbeats(at(0));
    const silence = (seconds) => (at(seconds).epochMs - heartbeats.silentSince("n", at(seconds))) / 1000;
    heartbeats.noteHeartbeat("n", at(0));
    for (const seconds of [2, 4]) heartbeats.noteLeaseChange(at(seconds));
    expect(silence(5)).toBe(5);
    expect(silence(100)).toBe(0);
    for (const seconds of [100, 102]) heartbeats.noteLeaseChange(at(seconds));
    expect(silence(102)).toBe(6);
  });

  test.each([
    ["Unknown", ["False"]],
    ["False", ["False"]],
    ["True", []],
  ])("a node that is %s makes its pods' readiness %j", (ready, want) => {
    const decision = planPodReadiness({ pod: runningPod("a"), node: nodeThatIs(ready) }, at(0));
    expect(written(decision).map(({ status }) => status.conditions[0].status)).toEqual(want);
  });
});

describe("NoSchedule taints", () => {
  const pressed = aNode("n", { status: { conditions: [{ type: "MemoryPressure", status: "True" }] } });
  test.each([
    [
      "leave a new node once it is ready",
      nodeThatIs("True", { taints: [taint("not-ready", "NoSchedule"), taint("mine", "NoSchedule")] }),
      [["mine"]],
    ],
    [
      "follow an unknown node",
      nodeThatIs("Unknown", { taints: [taint("not-ready", "NoSchedule")] }),
      [["unreachable"]],
    ],
    ["follow a cordon", nodeThatIs("True", { unschedulable: true }), [["unschedulable"]]],
    ["follow pressure", pressed, [["memory-pressure"]]],
    ["do not touch NoExecute", nodeThatIs("True", { taints: [taint("unreachable")] }), []],
  ])("%s", (_name, node, want) => {
    expect(written(planConditionTaints(node, at(0))).map(taintsOf)).toEqual(want);
  });
});

describe("NoExecute taints", () => {
  const zone = (name, up, down) =>
    Array.from({ length: up + down }, (_, i) =>
      nodeThatIs(i < down ? "Unknown" : "True", { name: `${name}${i}`, zone: name }),
    );
  const lately = new Map([["/a", at(0)]]);

  test.each([
    ["go to one node of each zone at a time", [...zone("a", 3, 2), ...zone("b", 3, 2)], at(10), ["a0", "b0"]],
    ["wait 10 s between nodes", zone("a", 3, 2), at(9), []],
    ["stop in a small zone that is mostly down", zone("a", 2, 3), at(1000), []],
    ["do not stop for only two nodes", zone("a", 1, 2), at(10), ["a0"]],
    ["slow down in a large zone that is mostly down", zone("a", 21, 30), at(99), []],
    ["to one in 100 s", zone("a", 21, 30), at(100), ["a0"]],
    ["empty a zone that is wholly down", [...zone("a", 0, 5), ...zone("b", 1, 0)], at(10), ["a0"]],
    ["stop when every zone is", [...zone("a", 0, 1), ...zone("b", 0, 1)], at(10), []],
  ])("%s", (_name, nodes, now, want) => {
    expect(written(planEvictionTaints(nodes, lately, now)).map(({ metadata }) => metadata.name)).toEqual(
      want,
    );
  });

  test.each([
    ["are lifted when the node returns", "True", 1, []],
    ["are swapped when it returns not ready", "False", 1, ["not-ready"]],
    ["are lifted when everything is down", "Unknown", 0, []],
  ])("%s", (_name, ready, othersUp, want) => {
    const nodes = [nodeThatIs(ready, { taints: [taint("unreachable")] }), ...zone("b", othersUp, 0)];
    expect(written(planEvictionTaints(nodes, lately, at(0))).map(taintsOf)).toEqual([want]);
  });
});

describe("taint eviction", () => {
  const node = nodeThatIs("True", { taints: [taint("a"), taint("b"), taint("c", "NoSchedule")] });
  const tolerating = (name, tolerationSeconds) => ({
    key: PREFIX + name,
    operator: "Exists",
    tolerationSeconds,
  });
  test.each([
    ["one taint not tolerated", [tolerating("a")], 0],
    ["all tolerated for good", [{ operator: "Exists" }], Infinity],
    ["the shortest limit", [tolerating("a", 300), tolerating("b", 20)], 20],
    ["the first toleration that fits", [tolerating("a", 30), tolerating("a", 5), tolerating("b")], 30],
  ])("goes by %s", (_name, tolerations, seconds) => {
    expect(toleratedSeconds(runningPod("p", { spec: { tolerations } }), node)).toBe(seconds);
  });

  const observed = { pod: runningPod("p"), toleratedSeconds: 300, since: at(0) };
  test("waits out the toleration in cluster time, then marks and deletes the pod", () => {
    expect(planEviction(observed, at(9, 30))).toMatchObject({
      actions: [],
      wakeIn: { kind: "cluster", ms: 30_000 },
    });
    const decision = planEviction(observed, at(10, 30));
    expect(written(decision)[0].status.conditions[1]).toMatchObject({
      type: "DisruptionTarget",
      reason: "DeletionByTaintManager",
    });
    expect(recordedEvents(decision)).toEqual(["TaintManagerEviction: Marking for deletion Pod default/p"]);
    expect(deleted(decision)).toEqual(["p"]);
  });

  test("is called off when the taint goes", () => {
    const decision = planEviction({ ...observed, toleratedSeconds: Infinity }, at(1000));
    expect([recordedEvents(decision), deleted(decision)]).toEqual([
      ["TaintManagerEviction: Cancelling deletion of Pod default/p"],
      [],
    ]);
  });
});
