import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { budgetForEviction, decrementBudget } from "#kube/disruption-budget";
import { controlledBy, isTerminating } from "#kube/meta";
import { CREATED_AT, storedObject } from "#kube/objects.fixtures";
import { isPodReady } from "#kube/pods";
import { deployments, jobs, podDisruptionBudgets, replicaSets } from "#kube/resources";
import { at, runningPod, recordedEvents, written } from "../shared/plans.fixtures.ts";
import { planBudget } from "./plan.ts";
import { scaleOf } from "./scale.ts";
import { planStaleTarget } from "./stale-targets.ts";

const budgetOf = (spec, status = {}) =>
  storedObject(podDisruptionBudgets, "web", {
    spec: { selector: { matchLabels: { app: "web" } }, ...spec },
    status: { currentHealthy: 0, desiredHealthy: 0, disruptionsAllowed: 0, expectedPods: 0, ...status },
  });
const ready = (count) => Array.from({ length: count }, (_, i) => runningPod(`p${i}`));
const statusAfter = (observed, seconds = 0) => written(planBudget(observed, at(seconds)))[0].status;

describe("a budget's status", () => {
  test.each([
    [{ minAvailable: 2 }, undefined, [3, 2, 1]],
    [{ minAvailable: 5 }, undefined, [3, 5, 0]],
    [{ minAvailable: "50%" }, 3, [3, 2, 1]],
    [{ maxUnavailable: "10%" }, 3, [3, 2, 1]],
    [{ maxUnavailable: 1 }, 4, [4, 3, 0]],
    [{ maxUnavailable: 9 }, 3, [3, 0, 3]],
    [{ maxUnavailable: 1 }, 0, [0, 0, 0]],
    [{}, undefined, [0, 0, 0]],
  ])("%j over three ready pods of %s", (spec, replicas, want) => {
    const scale = replicas === undefined ? undefined : { replicas };
    const status = statusAfter({ budget: budgetOf(spec), pods: ready(3), scale });
    expect([status.expectedPods, status.desiredHealthy, status.disruptionsAllowed]).toEqual(want);
  });

  test("holds an evicted pod against it for two minutes", () => {
    const observed = {
      budget: budgetOf({ minAvailable: 2 }, { disruptedPods: { p0: CREATED_AT } }),
      pods: ready(3),
    };
    expect(statusAfter(observed, 119).disruptionsAllowed).toBe(0);
    expect(planBudget(observed, at(119)).wakeIn.ms).toBe(1000);
    expect(statusAfter(observed, 120)).toMatchObject({ disruptionsAllowed: 1, disruptedPods: undefined });
    expect(recordedEvents(planBudget(observed, at(120)))).toEqual([
      "NotDeleted: Pod was expected by PDB default/web to be deleted but it wasn't",
    ]);
  });

  test("allows nothing while pods cannot be counted", () => {
    const budget = budgetOf({ maxUnavailable: 1 }, { disruptionsAllowed: 1 });
    expect(statusAfter({ budget, pods: ready(1), scale: { failure: "why" } })).toMatchObject({
      disruptionsAllowed: 0,
      conditions: [{ status: "False", reason: "SyncFailed", message: "why" }],
    });
  });
});

describe("the expected scale", () => {
  const deployment = storedObject(deployments, "web", { spec: { replicas: 4 } });
  const metadata = { ownerReferences: [controlledBy(deployment)] };
  const [older, newer] = ["old", "new"].map((name) =>
    storedObject(replicaSets, name, { metadata, spec: { replicas: 3 } }),
  );
  const job = storedObject(jobs, "job");
  const resourceOf = ({ kind }) => ({
    ...[deployments, replicaSets, jobs].find((resource) => resource.kind === kind),
    subresources: kind === "Job" ? [] : ["scale"],
  });
  const get = (uid) => {
    const object = [deployment, older, newer, job].find((each) => each.metadata.uid === uid);
    return object && { object, resource: resourceOf(object) };
  };

  test.each([
    [[older, newer, undefined], { replicas: 4 }],
    [[job], { failure: "jobs.batch does not implement the scale subresource" }],
    [[storedObject(replicaSets, "gone")], { failure: 'found no controllers for pod "p"' }],
  ])("%#: %j", async (owners, want) => {
    const pods = owners.map((owner) => runningPod("p", { owner }));
    expect(await scaleOf(pods, { get, resourceOf })).toEqual(want);
  });
});

describe("an eviction", () => {
  const met = budgetOf({}, { currentHealthy: 2, desiredHealthy: 2 });
  const broken = budgetOf({}, { currentHealthy: 1, desiredHealthy: 2 });
  test.each([
    ["a ready pod", {}, met, true],
    ["a pending pod", { status: { phase: "Pending" } }, broken, false],
    ["an unready pod while the budget is met", { ready: false }, met, false],
    ["an unready pod while it is not", { ready: false }, broken, true],
  ])("of %s", (_name, options, budget, charged) => {
    expect(budgetForEviction(runningPod("p", options), [budget]) !== undefined).toBe(charged);
  });

  test("is refused under two budgets, and under one that has just been edited", () => {
    expect(() => budgetForEviction(runningPod("p"), [met, broken])).toThrow(
      "more than one PodDisruptionBudget",
    );
    expect(() => decrementBudget(budgetOf({}, { disruptionsAllowed: 1 }), "p", CREATED_AT)).toThrow(
      "Cannot evict",
    );
  });
});

test("a DisruptionTarget that no deletion follows is lifted after two minutes", () => {
  const conditions = [{ type: "DisruptionTarget", status: "True", lastTransitionTime: CREATED_AT }];
  const pod = runningPod("p", { status: { conditions } });
  expect(planStaleTarget(pod, at(119)).actions).toEqual([]);
  expect(written(planStaleTarget(pod, at(120)))[0].status.conditions[0].status).toBe("False");
});

const MIN_AVAILABLE = 3;

/** The eviction's two writes and the controller's read and write are separate steps, and its pod cache lags. */
class World {
  history = [ready(MIN_AVAILABLE + 1)];
  cached = 0;
  budget = budgetOf({ minAvailable: MIN_AVAILABLE });
  paid = [];
  planned;
  evictions = 0;

  get pods() {
    return this.history.at(-1);
  }
  get healthy() {
    return this.pods.filter((pod) => isPodReady(pod) && !isTerminating(pod)).length;
  }
  create() {
    this.history.push([...this.pods, runningPod(`new-${this.history.length}`)]);
  }
  pay(pick) {
    const pod = this.pods.at(-1 - (pick % this.pods.length));
    if (!budgetForEviction(pod, [this.budget]) || this.budget.status.disruptionsAllowed === 0) return;
    this.budget = decrementBudget(this.budget, pod.metadata.name, CREATED_AT);
    this.paid.push(pod);
  }
  delete(pick) {
    const [evicted] = this.paid.splice(pick % this.paid.length, 1);
    if (!evicted) return;
    const marked = { ...evicted, metadata: { ...evicted.metadata, deletionTimestamp: CREATED_AT } };
    this.history.push(this.pods.map((pod) => (pod === evicted ? marked : pod)));
    this.evictions++;
  }
  end() {
    this.history.push(this.pods.filter((pod) => !isTerminating(pod)));
  }
  hear() {
    this.cached = Math.min(this.cached + 1, this.history.length - 1);
  }
  read(_pick, seconds = 0) {
    const { budget } = this;
    if (budget.status.disruptedPods) this.cached = this.history.length - 1;
    const [next] = written(planBudget({ budget, pods: this.history[this.cached] }, at(seconds)));
    this.planned = next && { from: budget, next };
  }
  write() {
    if (this.planned?.from === this.budget) this.budget = this.planned.next;
  }
  sync() {
    this.read();
    this.write();
  }
  evict(pick) {
    this.pay(pick);
    this.delete(this.paid.length - 1);
  }
  restartServer() {
    this.paid = [];
  }
  restartController() {
    this.planned = undefined;
    this.cached = this.history.length - 1;
  }
}

test("an eviction never breaks its budget, and the budget is right again once faults stop", () => {
  const often = ["pay", "evict", "sync", "sync", "hear"];
  const types = [
    ...often,
    ...often,
    ...often,
    "create",
    "create",
    "delete",
    "read",
    "write",
    "end",
    "restartServer",
    "restartController",
  ];
  const steps = fc.array(fc.tuple(fc.constantFrom(...types), fc.nat(2)), { minLength: 40, maxLength: 60 });
  let evictions = 0;
  const property = fc.property(steps, (chosen) => {
    const world = new World();
    for (const [type, pick] of chosen) {
      world[type](pick);
      if (world.healthy < MIN_AVAILABLE) throw new Error(`only ${world.healthy} pods are healthy`);
    }
    world.restartController();
    world.read(0, 120);
    world.write();
    expect(world.budget.status.disruptionsAllowed).toBe(world.healthy - MIN_AVAILABLE);
    evictions += world.evictions;
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
  expect(evictions).toBeGreaterThan(200);
});
