import { expect, test } from "vitest";
import { aPod } from "#kube/objects.fixtures";
import { MAX_SHOWN_PODS, NO_NODE } from "../protocol.ts";
import { aPageModel, WEB, webPod, webSet } from "./page-model.fixtures.ts";
import { PageModel } from "./page-model.ts";
import { podSummary } from "./summaries.ts";

const waiting = (reason) => ({ conditions: [], containerStatuses: [{ state: { waiting: { reason } } }] });

test.each([
  [{}, "ready", "Running"],
  [{ conditions: [] }, "unready", "Running"],
  [{ phase: "Pending", ...waiting("ContainerCreating") }, "starting", "ContainerCreating"],
  [{ phase: "Pending", ...waiting("ErrImagePull") }, "failing", "ErrImagePull"],
  [waiting("CrashLoopBackOff"), "failing", "CrashLoopBackOff"],
  [{ phase: "Failed", reason: "Evicted" }, "failed", "Evicted"],
  [{ phase: "Succeeded" }, "completed", "Succeeded"],
])("a pod with status %j is %s", (status, state, words) => {
  expect(webPod("a", "node-0", status)).toMatchObject({ state, status: words });
});

test("a ReplicaSet that is read before its Deployment ends up beneath it", () => {
  const { workloads, pods } = aPageModel({ nodes: 1, pods: 2 }).changes();
  expect(Object.keys(workloads)).toEqual([WEB]);
  expect(workloads[WEB]).toMatchObject({ desired: 2, reported: 0, counts: { ready: 2 } });
  expect(pods["uid-web-0"]).toMatchObject({ workload: WEB, revision: 1 });
});

test("an update holds only the rows that differ", () => {
  const model = aPageModel({ nodes: 3, pods: 6 });
  model.changes();
  model.setPod(model.pods.get("uid-web-1"), webPod("web-1", "node-1"));
  expect(model.changes()).toBeUndefined();

  model.setPod(model.pods.get("uid-web-1"), undefined);
  model.setPod(undefined, webPod("new"));
  const { nodes, pods } = model.changes();
  expect(Object.keys(nodes)).toEqual(["node-1", NO_NODE]);
  expect(nodes["node-1"].requested).toEqual({ cpu: 10, memory: 2 ** 20 });
  expect(pods).toEqual({ "uid-web-1": null, "uid-new": expect.objectContaining({ node: NO_NODE }) });
});

test("a rollback gives the pods of the old ReplicaSet its new revision", () => {
  const model = aPageModel({ nodes: 1, pods: 1 });
  model.changes();
  model.setOwner(model.owners.get(webSet(1).key), webSet(3));
  expect(model.changes().pods["uid-web-0"].revision).toBe(3);
});

test("above the limit the page gets counts in place of pods, and below it the pods come back", () => {
  const model = aPageModel({ nodes: 3, pods: MAX_SHOWN_PODS });
  model.changes();
  const extra = webPod("extra", "node-0");
  model.setPod(undefined, extra);
  model.changes();
  expect(model.snapshot()).toMatchObject({
    summarized: true,
    nodes: { "node-0": { counts: { ready: 501 } } },
  });
  expect(model.snapshot().pods).toEqual({});
  model.setPod(extra, undefined);
  expect(Object.values(model.changes().pods).filter(Boolean)).toHaveLength(MAX_SHOWN_PODS);
});

test.each([
  ["Unschedulable", "unschedulable"],
  ["SchedulingGated", "unscheduled"],
])("a pod that is %s is not starting", (reason, state) => {
  const conditions = [{ type: "PodScheduled", status: "False", reason }];
  expect(webPod("a", undefined, { phase: "Pending", conditions }).state).toBe(state);
});

const processes = (...problems) => new Map([["node-0", { zone: "a", problems, remedies: [] }]]);

test.each([
  ["its node is killed", (model) => model.setNodeProcesses(processes("killed")), "lost"],
  ["its node is paused", (model) => model.setNodeProcesses(processes("paused")), "lost"],
  ["its node is partitioned", (model) => model.setNodeProcesses(processes("partitioned")), "lost"],
  ["its runtime is killed", (model) => model.setNodeProcesses(processes("runtime killed")), "lost"],
  ["only its agent is killed", (model) => model.setNodeProcesses(processes("agent killed")), "ready"],
  ["it hangs", (model) => model.setContainerFacts(new Map([["uid-web-0", { injected: ["hang"] }]])), "hung"],
  [
    "it leaks",
    (model) => model.setContainerFacts(new Map([["uid-web-0", { injected: ["leak"] }]])),
    "impaired",
  ],
  [
    "it is partitioned",
    (model) => model.setTrafficFaults(new Map([["pod/web-0", ["partition svc/web"]]])),
    "cutOff",
  ],
])("when %s, a pod that Kubernetes calls ready is counted everywhere as what it is", (_, change, state) => {
  const model = aPageModel({ nodes: 1, pods: 1 });
  model.changes();
  change(model);
  model.changes();
  const { pods, nodes, workloads } = model.snapshot();
  expect(pods["uid-web-0"]).toMatchObject({ state, status: "Running" });
  expect([nodes["node-0"].counts, workloads[WEB].counts]).toEqual([{ [state]: 1 }, { [state]: 1 }]);
});

test("a pod is marked for a while after a restart", () => {
  const model = aPageModel({ nodes: 1, pods: 0 });
  const containerStatuses = [
    { restartCount: 4, state: { running: { startedAt: new Date(1000).toISOString() } } },
  ];
  model.setPod(undefined, webPod("a", "node-0", { containerStatuses }));
  expect(model.changes().pods["uid-a"].state).toBe("restarted");
  model.setTime(31_000);
  expect(model.changes().pods["uid-a"].state).toBe("ready");
});

test("a pod with no controller is a workload of its own", () => {
  const model = aPageModel({ nodes: 1, pods: 0 });
  model.setPod(
    undefined,
    podSummary(aPod("solo", { spec: { nodeName: "node-0" }, status: { phase: "Failed" } })),
  );
  expect(model.changes().workloads["Pod/default/solo"].health).toEqual({ tone: "bad", text: "1 failed" });
});

test("until all is read, a node is not called broken and no workload is called short", () => {
  const model = new PageModel();
  model.setNodeProcesses(processes());
  model.setOwner(undefined, webSet(1));
  expect(model.changes()).toMatchObject({
    nodes: { "node-0": { health: { tone: "idle" } } },
    workloads: undefined,
  });
  model.setListed();
  const { nodes, workloads } = model.changes();
  expect(nodes["node-0"].health).toEqual({ tone: "bad", text: "Not registered" });
  expect(Object.keys(workloads)).toHaveLength(1);
});
