import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { controlledBy, isTerminating } from "#kube/meta";
import { aNode, storedObject } from "#kube/objects.fixtures";
import { isPodActive, isPodReady } from "#kube/pods";
import { statefulSets } from "#kube/resources";
import { UNREACHABLE_TAINT } from "#kube/taints";
import { templateOf } from "../deployment/deployment.fixtures.ts";
import { planStrandedPods } from "../garbage/pods.ts";
import { planEviction } from "../nodes/taint-eviction.ts";
import { at, created, deleted, recordedEvents } from "../shared/plans.fixtures.ts";
import { pick, RUNNING, scripts, SETTINGS, Simulation, step } from "../shared/simulation.fixtures.ts";
import { planStatefulSet } from "./plan.ts";

const partitioned = (partition) => ({ type: "RollingUpdate", rollingUpdate: { partition } });
const volumeClaimTemplates = [{ metadata: { name: "data" }, spec: {} }];

class World extends Simulation {
  constructor(spec = {}) {
    super(["StatefulSet"], ["Pod", "ControllerRevision", "PersistentVolumeClaim"]);
    const defaults = {
      replicas: 3,
      serviceName: "peers",
      template: templateOf(1),
      updateStrategy: partitioned(0),
    };
    this.put(
      storedObject(statefulSets, "db", {
        spec: { selector: { matchLabels: { app: "web" } }, ...defaults, ...spec },
      }),
    );
    this.converge();
  }

  plan(set) {
    const claimNamed = (name) => this.cached.PersistentVolumeClaim.get(name);
    return planStatefulSet({ ...this.historyOf(set), claimNamed }, this.now);
  }

  /** The next pass, once any new revision is recorded. */
  next() {
    this.restart();
    const first = this.plan(this.workload);
    if (first.actions[0]?.resource?.kind !== "ControllerRevision") return first;
    Array.from(this.perform(first.actions));
    return this.next();
  }

  pod(ordinal) {
    return this.stored.Pod.get(`db-${ordinal}`);
  }

  setStatusOf(ordinal, status) {
    this.put({ ...this.pod(ordinal), status });
  }

  get images() {
    return Object.fromEntries(
      this.pods.map(({ metadata, spec }) => [metadata.name, spec.containers[0].image]),
    );
  }
}

const nameOf = ({ metadata }) => metadata.name;
const PARALLEL = { podManagementPolicy: "Parallel" };
const V2 = { template: templateOf(2) };
const UNREADY = { phase: "Running" };

describe("the next pass", () => {
  test.each([
    ["adds one pod at a time", {}, { replicas: 5 }, {}, ["db-3"], []],
    ["adds none while a lower one is unready", {}, { replicas: 5 }, { 1: UNREADY }, [], []],
    ["adds all at once in parallel", PARALLEL, { replicas: 5 }, { 1: UNREADY }, ["db-3", "db-4"], []],
    ["removes the highest first", {}, { replicas: 1 }, {}, [], ["db-2"]],
    ["removes none while a wanted one is unready", {}, { replicas: 1 }, { 0: UNREADY }, [], []],
    ["removes an unready one if it is the lowest such", {}, { replicas: 1 }, { 2: UNREADY }, [], ["db-2"]],
    ["but not otherwise", {}, { replicas: 1 }, { 1: UNREADY, 2: UNREADY }, [], []],
    ["removes all at once in parallel", PARALLEL, { replicas: 1 }, {}, [], ["db-2", "db-1"]],
    ["follows a moved first ordinal", PARALLEL, { ordinals: { start: 1 } }, {}, ["db-3"], ["db-0"]],
    ["deletes a failed pod, to make it again", {}, {}, { 1: { phase: "Failed" } }, [], ["db-1"]],
    ["updates the highest first", {}, V2, {}, [], ["db-2"]],
    ["one at a time in parallel too", PARALLEL, V2, {}, [], ["db-2"]],
    ["is stuck on an unready pod, even an outdated one", {}, V2, { 2: UNREADY }, [], []],
    ["updates nothing under OnDelete", { updateStrategy: { type: "OnDelete" } }, V2, {}, [], []],
  ])("%s", (_name, spec, change, statuses, creates, deletes) => {
    const world = new World(spec);
    world.edit(change);
    for (const [ordinal, status] of Object.entries(statuses)) world.setStatusOf(ordinal, status);
    const plan = world.next();
    expect([created(plan).map(nameOf), deleted(plan)]).toEqual([creates, deletes]);
  });

  test("waits out minReadySeconds before the next pod", () => {
    const world = new World({ replicas: 1 });
    world.edit({ replicas: 2, minReadySeconds: 10 });
    world.now = at(4, 100);
    expect([created(world.next()), world.next().wakeIn.ms]).toEqual([[], 6000]);
    world.now = at(10);
    expect(recordedEvents(world.next())).toEqual([
      "SuccessfulCreate: create Pod db-1 in StatefulSet db successful",
    ]);
  });
});

test("a pod has its ordinal's name, DNS name and claims", () => {
  const world = new World({ volumeClaimTemplates });
  expect(world.pod(1).spec).toMatchObject({
    hostname: "db-1",
    subdomain: "peers",
    volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data-db-1" } }],
  });
  expect([...world.stored.PersistentVolumeClaim.keys()]).toEqual(["data-db-0", "data-db-1", "data-db-2"]);
});

test("below the partition, even a replaced pod keeps the old revision", () => {
  const world = new World();
  world.edit({ ...V2, updateStrategy: partitioned(2) });
  world.deletePod(world.pod(0));
  world.converge();
  expect(world.images).toEqual({ "db-0": "web:1", "db-1": "web:1", "db-2": "web:2" });
  expect(world.workload.status).toMatchObject({ currentReplicas: 2, updatedReplicas: 1 });
});

test("history is trimmed, and an undo renumbers the old revision", () => {
  const world = new World({ revisionHistoryLimit: 1 });
  for (const version of [2, 3, 2]) {
    world.edit({ template: templateOf(version) });
    world.converge();
  }
  const kept = world
    .seen("ControllerRevision")
    .map(({ revision, data }) => [revision, data.spec.template.spec.containers[0].image]);
  expect(kept.sort()).toEqual([
    [3, "web:3"],
    [4, "web:2"],
  ]);
});

test("a revision whose name is taken gets another", () => {
  const world = new World();
  world.edit(V2);
  world.restart();
  const [{ metadata }] = created(world.plan(world.workload));
  world.put(storedObject({ kind: "ControllerRevision" }, metadata.name));
  world.converge();
  expect(world.workload.status).toMatchObject({ collisionCount: 1, updatedReplicas: 3 });
});

describe("claims", () => {
  test.each([
    ["Retain", "Retain", [undefined, undefined]],
    ["Delete", "Retain", ["db", "db"]],
    ["Retain", "Delete", [undefined, "db-1"]],
    ["Delete", "Delete", ["db", "db-1"]],
  ])("whenDeleted %s and whenScaled %s give the owners %j", (whenDeleted, whenScaled, owners) => {
    const world = new World({ replicas: 2, volumeClaimTemplates });
    world.edit({ replicas: 1, persistentVolumeClaimRetentionPolicy: { whenDeleted, whenScaled } });
    world.converge();
    expect(
      world.seen("PersistentVolumeClaim").map(({ metadata }) => metadata.ownerReferences[0]?.name),
    ).toEqual(owners);
  });

  test("a pod is not started on a claim that is going with its predecessor", () => {
    const world = new World({ replicas: 1, volumeClaimTemplates });
    const [claim] = world.seen("PersistentVolumeClaim");
    world.put({ ...claim, metadata: { ...claim.metadata, ownerReferences: [controlledBy(world.pod(0))] } });
    world.record("Pod", "db-0", undefined);
    expect(created(world.next())).toEqual([]);
    world.record(claim.kind, "data-db-0", undefined);
    expect(created(world.next()).map(nameOf)).toEqual(["data-db-0", "db-0"]);
  });
});

describe("under any interleaving, stale caches and restarts", () => {
  const policies = fc.constantFrom("OrderedReady", "Parallel");
  const retemplate = step(1, (world, choice) => world.edit({ template: templateOf(choice % 3) }));
  const onPod = (act) => (world, choice) => world.pods.length > 0 && act(world, pick(world.pods, choice));
  const settings = { ...SETTINGS, numRuns: 40 };

  /** Its one node can be cut off. Pods then run on, even if they are forced out of the store. */
  class WorldWithProcesses extends World {
    /** From uid to name. */
    running = new Map(this.pods.map(({ metadata }) => [metadata.uid, metadata.name]));
    isCutOff = false;

    /** The node's controllers evict its pods, and collect those that they may. */
    loseNode() {
      this.isCutOff = true;
      const taints = [{ key: UNREACHABLE_TAINT, effect: "NoExecute" }];
      const node = aNode("n", { spec: { taints }, status: { conditions: [] } });
      for (const pod of this.pods) {
        const { actions } = planEviction({ pod, toleratedSeconds: 0, since: this.now }, this.now);
        Array.from(this.perform(actions));
      }
      Array.from(this.perform(planStrandedPods({ pods: this.pods, node }, this.now).actions));
    }

    advancePod(choice) {
      if (this.isCutOff) return;
      super.advancePod(choice);
      const uids = this.pods.map(({ metadata }) => metadata.uid);
      for (const uid of this.running?.keys() ?? []) if (!uids.includes(uid)) this.running.delete(uid);
    }

    write(action) {
      const result = super.write(action);
      if (result?.kind !== "Pod") return result;
      const { uid, name } = result.metadata;
      if (action.type === "create") this.running?.set(uid, name);
      if (action.options?.gracePeriodSeconds === 0) this.record("Pod", name, undefined);
      return result;
    }
  }

  test("two pods of one name never run, none starts without its claim, and the set converges", () => {
    const faults = [
      retemplate,
      step(1, (world) => world.loseNode()),
      step(2, (world) => (world.isCutOff = false)),
      step(2, (world, choice) => world.edit({ replicas: choice % 5 })),
      step(1, (world, choice) => world.edit({ updateStrategy: partitioned(choice % 4) })),
      step(
        2,
        onPod((world, pod) => world.deletePod(pod)),
      ),
      step(
        1,
        onPod((world, pod) => world.put({ ...pod, status: { phase: "Failed" } })),
      ),
    ];
    const property = fc.property(
      policies,
      scripts([...RUNNING, ...faults]),
      (podManagementPolicy, script) => {
        const world = new WorldWithProcesses({ podManagementPolicy, volumeClaimTemplates });
        world.afterWrite = () => {
          const claims = world.pods.map(({ spec }) => spec.volumes[0].persistentVolumeClaim.claimName);
          const names = [...world.running.values()];
          if (new Set(names).size < names.length) throw new Error(`running: ${names}`);
          if (!claims.every((name) => world.stored.PersistentVolumeClaim.has(name)))
            throw new Error("no claim");
        };
        for (const run of script) run(world);
        world.isCutOff = false;
        world.edit({ updateStrategy: partitioned(0) });
        world.converge();
        const { spec, status } = world.workload;
        const wanted = Array.from({ length: spec.replicas }, (_, i) => [
          `db-${i}`,
          spec.template.spec.containers[0].image,
        ]);
        expect(world.images).toEqual(Object.fromEntries(wanted));
        expect(status).toMatchObject({
          availableReplicas: spec.replicas,
          currentRevision: status.updateRevision,
        });
      },
    );
    fc.assert(property, settings);
  });

  test("an ordered rollout has at most one pod down", () => {
    const property = fc.property(scripts([...RUNNING, retemplate]), (script) => {
      const world = new World({ replicas: 4 });
      world.afterWrite = () => {
        if (world.pods.filter(isPodActive).filter(isPodReady).length < 3)
          throw new Error("two pods are down");
      };
      world.edit(V2);
      for (const run of script) run(world);
      world.converge();
      expect(world.pods.some(isTerminating)).toBe(false);
    });
    fc.assert(property, settings);
  });
});
