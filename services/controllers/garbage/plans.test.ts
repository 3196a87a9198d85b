import { describe, expect, test } from "vitest";
import { controlledBy } from "#kube/meta";
import { aNode, CREATED_AT, storedObject } from "#kube/objects.fixtures";
import { configMaps } from "#kube/resources";
import { at, deleted, runningPod, stepsOf, written } from "../shared/plans.fixtures.ts";
import { planCollection } from "./plan.ts";
import { MAX_FINISHED_PODS, planFinishedPods, planStrandedPods } from "./pods.ts";

const anItem = (name, metadata = {}) => ({
  resource: configMaps,
  object: storedObject(configMaps, name, { metadata }),
});
const refTo = (name, rest = {}) => ({ ...controlledBy(anItem(name).object), ...rest });
const deleting = (...finalizers) => ({ deletionTimestamp: CREATED_AT, finalizers });

describe("garbage collection", () => {
  const child = anItem("child", { ownerReferences: [refTo("it")] });
  const unblocking = anItem("child", { ownerReferences: [refTo("it", { blockOwnerDeletion: false })] });
  const waitingChild = anItem("child", { ...child.object.metadata, ...deleting("foregroundDeletion") });
  const deletion = (propagationPolicy) => [
    { type: "delete", options: { propagationPolicy, preconditions: { uid: "uid-it" } } },
  ];
  const patch = ({ object }, metadata) => [
    { type: "patch-metadata", object: { metadata: { name: object.metadata.name } }, metadata },
  ];
  const it = anItem("it");

  test.each([
    ["keeps an object with a live owner", ["present"], {}, [], []],
    ["keeps one whose owner it cannot look up", ["uncached"], {}, [], []],
    ["deletes one whose owners are all gone", ["absent", "absent"], {}, [child], deletion("Background")],
    ["honours its own orphan finalizer", ["absent"], { finalizers: ["orphan"] }, [], deletion("Orphan")],
    [
      "only unlinks it if an owner is left",
      ["absent", "present", "waiting"],
      {},
      [],
      patch(it, { ownerReferences: [refTo("o1")] }),
    ],
    ["passes foreground deletion down", ["waiting"], {}, [child], deletion("Foreground")],
    [
      "breaks a cycle of waiting",
      ["waiting"],
      {},
      [waitingChild],
      patch(it, { ownerReferences: [{ blockOwnerDeletion: false }] }),
    ],
    ["holds an owner for a blocking dependent", [], deleting("foregroundDeletion"), [child], []],
    [
      "lets it go past other dependents",
      [],
      deleting("foregroundDeletion", "x/y"),
      [unblocking],
      patch(it, { finalizers: ["x/y"] }),
    ],
    ["orphans the dependents first", [], deleting("orphan"), [child], patch(child, { ownerReferences: [] })],
    ["and then lets the owner go", [], deleting("orphan"), [], patch(it, { finalizers: [] })],
  ])("%s", (_name, states, metadata, dependents, want) => {
    const owners = states.map((state, i) => ({ state, reference: refTo(`o${i}`) }));
    const item = anItem("it", { ...metadata, ownerReferences: owners.map(({ reference }) => reference) });
    expect(stepsOf(planCollection({ item, owners, dependents }))).toMatchObject(want);
  });
});

describe("pod collection", () => {
  const pods = [runningPod("running"), runningPod("leaving", { metadata: deleting() })];
  const spec = { taints: [{ key: "node.kubernetes.io/out-of-service", effect: "NoExecute" }] };
  const status = { conditions: [{ type: "Ready", status: "Unknown" }] };

  test.each([
    ["spares a deleted node's pods at first", { missingSince: at(1) }, []],
    ["removes them after 40 s", { missingSince: at(0) }, ["running", "leaving"]],
    ["leaves terminating pods on a node that is only down", { node: aNode("n", { status }) }, []],
    ["or only tainted", { node: aNode("n", { spec }) }, []],
    ["removes them from a node out of service", { node: aNode("n", { spec, status }) }, ["leaving"]],
  ])("%s", (_name, observed, want) => {
    expect(deleted(planStrandedPods({ pods, ...observed }, at(40)))).toEqual(want);
  });

  test("fails a pod, saying why, before forcing it out", () => {
    const decision = planStrandedPods({ pods: [pods[0]], missingSince: at(0) }, at(40));
    expect(written(decision)[0].status).toMatchObject({
      phase: "Failed",
      conditions: [{}, { reason: "DeletionByPodGC" }],
    });
    expect(stepsOf(decision)[1].options.gracePeriodSeconds).toBe(0);
  });

  test("past the threshold, drops evicted pods and then the oldest", () => {
    const finished = (name, seconds, reason) =>
      runningPod(name, {
        metadata: { creationTimestamp: at(seconds).timestamp },
        status: { phase: "Failed", reason },
      });
    const kept = Array(MAX_FINISHED_PODS).fill(finished("kept", 5));
    expect(deleted(planFinishedPods(kept))).toEqual([]);
    expect(
      deleted(planFinishedPods([...kept, finished("old", 0), finished("evicted", 9, "Evicted")])),
    ).toEqual(["evicted", "old"]);
  });
});
