import { describe, expect, test } from "vitest";
import { ApiError } from "#kube/api-error";
import { controlledBy } from "#kube/meta";
import { CREATED_AT, storedObject } from "#kube/objects.fixtures";
import { replicaSets, replicationControllers } from "#kube/resources";
import { applyAction } from "../shared/apply.ts";
import { at, created, deleted, runningPod, stepsOf, stepsOfType, written } from "../shared/plans.fixtures.ts";
import { planReplicas, REPLICA_SET, REPLICATION_CONTROLLER } from "./plan.ts";
import { scaleDownOrder } from "./scale-down-order.ts";

const template = { metadata: { labels: { app: "web" } }, spec: { containers: [] } };
const aSet = ({ metadata, status = {}, ...spec }) =>
  storedObject(replicaSets, "web", {
    metadata,
    status,
    spec: { selector: { matchLabels: { app: "web" } }, template, ...spec },
  });
const owner = aSet({});
const plan = (set, candidates, now = at(0), relation = REPLICA_SET) =>
  planReplicas({ relation, set, candidates, relatedPods: () => [] }, now);
const terminating = { deletionTimestamp: CREATED_AT };

describe("the count", () => {
  test.each([
    ["fills a shortfall", { replicas: 3 }, [{}], 2, 0],
    [
      "replaces terminating and finished pods",
      { replicas: 2 },
      [{ metadata: terminating }, { status: { phase: "Failed" } }],
      2,
      0,
    ],
    ["removes a surplus", { replicas: 1 }, [{}, {}, {}], 0, 2],
    ["creates at most 500 in a pass", { replicas: 2000 }, [], 500, 0],
    ["is left alone in a set being deleted", { replicas: 3, metadata: terminating }, [], 0, 0],
  ])("%s", (_name, spec, pods, creates, deletes) => {
    const decision = plan(
      aSet(spec),
      pods.map((pod, i) => runningPod(`p${i}`, { owner, ...pod })),
    );
    expect([created(decision).length, deleted(decision).length]).toEqual([creates, deletes]);
  });

  test.each([
    ["goes on after a whole burst", 0, [256, 244]],
    ["begins again after anything less", 1, [1, 2, 4, 8, 16, 32, 64, 128, 245]],
  ])("a slow start %s", (_name, counted, batches) => {
    const pods = Array.from({ length: 500 }, (_, i) => runningPod(`p${i}`, { owner }));
    const [creation] = plan(aSet({ replicas: 2000, status: { replicas: counted } }), pods).actions;
    expect(creation.actions.map(({ actions }) => actions?.length ?? 1)).toEqual(batches);
  });

  test("only the first 25 pods of a pass get an event", () => {
    expect(stepsOfType(plan(aSet({ replicas: 100 }), []), "event")).toHaveLength(25);
  });

  test("a ReplicationController selects by its plain map", () => {
    const set = storedObject(replicationControllers, "web", {
      spec: { replicas: 1, selector: { app: "web" }, template },
    });
    const pods = [runningPod("mine"), runningPod("other", { metadata: { labels: { app: "db" } } })];
    const patches = stepsOfType(plan(set, pods, at(0), REPLICATION_CONTROLLER), "patch-metadata");
    expect(patches).toMatchObject([{ object: pods[0], metadata: { ownerReferences: [controlledBy(set)] } }]);
  });

  test("a pod is available once it has been ready for minReadySeconds, at any speed", () => {
    const pods = [runningPod("a", { owner }), runningPod("b", { owner, readyAt: at(7).timestamp })];
    const decision = plan(aSet({ replicas: 2, minReadySeconds: 10 }), pods, at(10, 30));
    expect(written(decision)[0].status).toMatchObject({
      replicas: 2,
      readyReplicas: 2,
      availableReplicas: 1,
    });
    expect(decision.wakeIn).toEqual({ kind: "real", ms: 7000 });
  });
});

describe("claims", () => {
  test("a relabelled pod is released", () => {
    const pod = runningPod("a", { owner, metadata: { labels: { app: "debug" } } });
    expect(stepsOf(plan(owner, [pod]))).toMatchObject([
      { type: "patch-metadata", metadata: { ownerReferences: [] } },
    ]);
  });

  test.each([
    ["another's pod", {}, { owner: storedObject(replicaSets, "rival") }],
    ["a terminating pod", {}, { metadata: terminating }],
    ["any pod by a set being deleted", { metadata: terminating }, {}],
  ])("there is no adoption of %s", (_name, spec, pod) => {
    expect(stepsOfType(plan(aSet(spec), [runningPod("a", pod)]), "patch-metadata")).toEqual([]);
  });

  test("nothing is adopted for a set that the server has replaced", async () => {
    const api = { get: async () => aSet({ metadata: { uid: "newer" } }) };
    await expect(applyAction(plan(owner, [runningPod("a")]).actions[0], { api })).rejects.toThrow(
      "has just been deleted",
    );
  });
});

describe("refused pods", () => {
  async function createAgainst(set, room, error = new ApiError(403, "Forbidden", "exceeded quota")) {
    const seen = { attempts: 0, statuses: [], events: [] };
    const api = {
      create: async () => (++seen.attempts > room ? Promise.reject(error) : runningPod("p")),
      updateSubresource: async (_resource, _name, _subresource, { status }) => seen.statuses.push(status),
    };
    const events = { record: (_object, { message }) => seen.events.push(message) };
    await expect(applyAction(plan(set, []).actions[0], { api, events })).rejects.toBe(error);
    return seen;
  }

  test.each([
    [0, 1],
    [2, 3],
    [3, 7],
  ])("with room for %i of 100, slow start stops after %i", async (room, attempts) => {
    expect(await createAgainst(aSet({ replicas: 100 }), room)).toMatchObject({ attempts });
  });

  test("ReplicaFailure is set once, and cleared by success", async () => {
    const {
      statuses: [status],
      events,
    } = await createAgainst(aSet({ replicas: 1 }), 0);
    expect(events).toEqual(["Error creating: exceeded quota"]);
    expect(status.conditions).toMatchObject([
      { type: "ReplicaFailure", reason: "FailedCreate", message: "exceeded quota" },
    ]);
    const failing = aSet({ replicas: 1, status });
    expect((await createAgainst(failing, 0, new ApiError(403, "Forbidden", "again"))).statuses).toEqual([]);
    expect(written(plan(failing, []))[0].status.conditions).toBeUndefined();
  });

  test("an API server out of reach is not the ReplicaSet's failure", async () => {
    const seen = await createAgainst(
      aSet({ replicas: 1 }),
      0,
      new ApiError(503, "ServiceUnavailable", "down"),
    );
    expect(seen).toMatchObject({ statuses: [], events: [] });
  });
});

describe("scaling down", () => {
  const cost = (value) => ({
    metadata: { annotations: { "controller.kubernetes.io/pod-deletion-cost": value } },
  });
  const recently = at(990).timestamp;
  const crowded = { spec: { nodeName: "crowded" } };
  const restarted = { status: { containerStatuses: [{ name: "app", restartCount: 2 }] } };
  // Each pair also has the next rule pointing the other way.
  test.each([
    ["unbound before pending", { spec: { nodeName: undefined } }, { status: { phase: "Pending" } }],
    ["pending before unready", { status: { phase: "Pending" } }, { ready: false }],
    ["unready before cheap", { ready: false }, cost("-5")],
    ["cheap before crowded", cost("-5"), crowded],
    ["crowded before newly ready", crowded, { readyAt: recently }],
    ["newly ready before restarted", { readyAt: recently }, restarted],
    ["restarted before young", restarted, { metadata: { creationTimestamp: recently } }],
    ["young before old", { metadata: { creationTimestamp: recently } }, {}],
  ])("takes %s", (_name, first, second) => {
    const pods = [runningPod("a", second), runningPod("z", first)];
    const relatedPods = [runningPod("x", crowded), runningPod("y", crowded)];
    expect(scaleDownOrder(pods, relatedPods, at(1000))[0].metadata.name).toBe("z");
  });
});
