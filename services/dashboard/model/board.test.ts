import { expect, test } from "vitest";
import { MAX_SHOWN_PODS, NO_NODE } from "../protocol.ts";
import { boardOf, WEB, webPod, webSet } from "./board.fixtures.ts";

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
  const { workloads, pods } = boardOf({ nodes: 1, pods: 2 }).changes();
  expect(Object.keys(workloads)).toEqual([WEB]);
  expect(workloads[WEB]).toMatchObject({ desired: 2, reported: 0, counts: { good: 2 } });
  expect(pods["uid-web-0"]).toMatchObject({ workload: WEB, revision: 1 });
});

test("an update holds only the rows that differ", () => {
  const board = boardOf({ nodes: 3, pods: 6 });
  board.changes();
  board.setPod(board.pods.get("uid-web-1"), webPod("web-1", "node-1"));
  expect(board.changes()).toBeUndefined();

  board.setPod(board.pods.get("uid-web-1"), undefined);
  board.setPod(undefined, webPod("new"));
  const { nodes, pods } = board.changes();
  expect(Object.keys(nodes)).toEqual(["node-1", NO_NODE]);
  expect(nodes["node-1"].requested).toEqual({ cpu: 10, memory: 2 ** 20 });
  expect(pods).toEqual({ "uid-web-1": null, "uid-new": expect.objectContaining({ node: NO_NODE }) });
});

test("a rollback gives the pods of the old ReplicaSet its new revision", () => {
  const board = boardOf({ nodes: 1, pods: 1 });
  board.changes();
  board.setOwner(board.owners.get(webSet(1).key), webSet(3));
  expect(board.changes().pods["uid-web-0"].revision).toBe(3);
});

test("past its bound the pods give way to counts, and they come back below it", () => {
  const board = boardOf({ nodes: 3, pods: MAX_SHOWN_PODS });
  board.changes();
  const extra = webPod("extra", "node-0");
  board.setPod(undefined, extra);
  board.changes();
  expect(board.snapshot()).toMatchObject({
    summarized: true,
    nodes: { "node-0": { counts: { good: 501 } } },
  });
  expect(board.snapshot().pods).toEqual({});
  board.setPod(extra, undefined);
  expect(Object.values(board.changes().pods).filter(Boolean)).toHaveLength(MAX_SHOWN_PODS);
});
