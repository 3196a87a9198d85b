import { expect, test } from "vitest";
import { MAX_SHOWN_PODS, NO_NODE } from "../protocol.ts";
import { aPageModel, WEB, webPod, webSet } from "./page-model.fixtures.ts";

const waiting = (reason) => ({ conditions: [], containerStatuses: [{ state: { waiting: { reason } } }] });

test.each([
  [{}, "good", "Running"],
  [{ conditions: [] }, "warn", "Running"],
  [{ phase: "Pending", ...waiting("ContainerCreating") }, "busy", "ContainerCreating"],
  [{ phase: "Pending", ...waiting("ErrImagePull") }, "bad", "ErrImagePull"],
  [waiting("CrashLoopBackOff"), "bad", "CrashLoopBackOff"],
  [{ phase: "Failed", reason: "Evicted" }, "bad", "Evicted"],
  [{ phase: "Succeeded" }, "idle", "Succeeded"],
])("a pod with status %j is %s", (status, tone, words) => {
  expect(webPod("a", "node-0", status)).toMatchObject({ tone, status: words });
});

test("a ReplicaSet that is read before its Deployment ends up beneath it", () => {
  const { workloads, pods } = aPageModel({ nodes: 1, pods: 2 }).changes();
  expect(Object.keys(workloads)).toEqual([WEB]);
  expect(workloads[WEB]).toMatchObject({ desired: 2, reported: 0, counts: { good: 2 } });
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
    nodes: { "node-0": { counts: { good: 501 } } },
  });
  expect(model.snapshot().pods).toEqual({});
  model.setPod(extra, undefined);
  expect(Object.values(model.changes().pods).filter(Boolean)).toHaveLength(MAX_SHOWN_PODS);
});
