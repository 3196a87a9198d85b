import { describe, expect, test } from "vitest";
import { findCondition } from "#kube/conditions";
import { aPod, CREATED_AT } from "#kube/objects.fixtures";
import { at, created, deleted, recordedEvents, stepsOf, written } from "../shared/plans.fixtures.ts";
import { aDeployment, aRevision, rolling, templateOf } from "./deployment.fixtures.ts";
import { planDeployment } from "./plan.ts";

const REVISION = "deployment.kubernetes.io/revision";

const plan = (deployment, candidates = [], { now = at(0), ...rest } = {}) =>
  planDeployment({ deployment, candidates, isNameTaken: () => false, podsOf: () => [], ...rest }, now);

/** Passes until the Deployment itself is written no more. Gives its last state and the last plan. */
function settle(deployment, candidates, options) {
  const decision = plan(deployment, candidates, options);
  const [first] = stepsOf(decision);
  return first?.object?.kind === "Deployment"
    ? settle(first.object, candidates, options)
    : { deployment, decision };
}

const sizes = (decision) =>
  Object.fromEntries([
    ...written(decision).flatMap(({ kind, metadata, spec }) =>
      kind === "ReplicaSet" ? [[metadata.name, spec.replicas]] : [],
    ),
    ...created(decision).map(({ spec }) => ["new", spec.replicas]),
  ]);

const conditionOf = ({ status }, type) => findCondition(status.conditions, type);
const RECREATE = { type: "Recreate" };

describe("the next step", () => {
  const oneAndOne = { version: 2, strategy: rolling(1, 1) };
  test.each([
    ["starts at full size", {}, [], { new: 3 }],
    ["rounds the surge up", { version: 2, replicas: 10 }, [aRevision(1, 10)], { new: 3 }],
    [
      "rounds unavailability down",
      { version: 2, replicas: 10 },
      [aRevision(1, 10), aRevision(2, 3, 0)],
      { v1: 8 },
    ],
    [
      "allows one unavailable if both round to zero",
      { version: 2, strategy: rolling(0, "10%") },
      [aRevision(1, 3), aRevision(2, 0)],
      { v1: 2 },
    ],
    ["grows into freed room", oneAndOne, [aRevision(1, 2), aRevision(2, 1, 0)], { v2: 2 }],
    [
      "counts pods not yet deleted",
      oneAndOne,
      [aRevision(1, 2, 3, { status: { replicas: 3 } }), aRevision(2, 1, 0)],
      {},
    ],
    [
      "waits for a set to see its size",
      oneAndOne,
      [aRevision(1, 2, 2, { metadata: { generation: 2 } }), aRevision(2, 1, 0)],
      {},
    ],
    ["stalls while nothing new is ready", oneAndOne, [aRevision(1, 2), aRevision(2, 2, 0)], {}],
    [
      "drops unhealthy old pods first",
      { ...oneAndOne, version: 3 },
      [aRevision(1, 2), aRevision(2, 2, 0), aRevision(3, 0)],
      { v2: 0 },
    ],
    [
      "keeps unhealthy old pods for a new version that is no better",
      oneAndOne,
      [aRevision(1, 2, 0), aRevision(2, 2, 0)],
      {},
    ],
    ["Recreate empties the old first", { version: 2, strategy: RECREATE }, [aRevision(1, 3)], { v1: 0 }],
    ["Recreate then starts at full size", { version: 2, strategy: RECREATE }, [aRevision(1, 0)], { new: 3 }],
    [
      "a pause holds a new template",
      { version: 2, paused: true },
      [aRevision(1, 3, 3, { scaledFor: [3, 4] })],
      {},
    ],
    [
      "a pause does not hold scaling",
      { version: 2, paused: true, replicas: 5 },
      [aRevision(1, 3)],
      { v1: 5 },
    ],
    [
      "scales the latest up from zero while paused",
      { version: 3, paused: true },
      [aRevision(1, 0), aRevision(2, 0)],
      { v2: 3 },
    ],
    ["does nothing while being deleted", { metadata: { deletionTimestamp: CREATED_AT } }, [], {}],
  ])("%s", (_name, spec, sets, want) => {
    expect(sizes(settle(aDeployment(spec), sets).decision)).toEqual(want);
  });

  test.each([
    [15, { v1: 11, v2: 7 }],
    [5, { v1: 5, v2: 3 }],
    [0, { v1: 0, v2: 0 }],
  ])("scaling 10 to %i mid-rollout keeps each version's share", (replicas, want) => {
    const sets = [aRevision(1, 8, 8, { scaledFor: [10, 13] }), aRevision(2, 5, 0, { scaledFor: [10, 13] })];
    expect(
      sizes(settle(aDeployment({ version: 2, replicas, strategy: rolling(3, 2) }), sets).decision),
    ).toEqual(want);
  });

  test("Recreate waits for terminating pods", () => {
    const { decision } = settle(aDeployment({ version: 2, strategy: RECREATE }), [aRevision(1, 0)], {
      podsOf: () => [aPod("old")],
    });
    expect(decision.actions).toEqual([]);
  });
});

describe("revisions", () => {
  test("a new ReplicaSet carries the hash, the revision and the Deployment's annotations", () => {
    const annotations = {
      "kubernetes.io/change-cause": "why",
      "kubectl.kubernetes.io/last-applied-configuration": "{}",
    };
    const decision = plan(aDeployment({ version: 5, metadata: { annotations } }), [aRevision(4, 3)]);
    const [{ metadata, spec }] = created(decision);
    const hash = metadata.labels["pod-template-hash"];
    expect(metadata.name).toBe(`web-${hash}`);
    expect(hash).toMatch(/^[bcdf4-9]{6,10}$/);
    expect([spec.selector.matchLabels, spec.template.metadata.labels]).toEqual([
      metadata.labels,
      metadata.labels,
    ]);
    expect(metadata.annotations).toEqual({
      "kubernetes.io/change-cause": "why",
      [REVISION]: "5",
      "deployment.kubernetes.io/desired-replicas": "3",
      "deployment.kubernetes.io/max-replicas": "4",
    });
    expect(recordedEvents(decision)).toEqual([
      `ScalingReplicaSet: Scaled up replica set web-${hash} from 0 to 1`,
    ]);
    expect(written(decision)[0].metadata.annotations[REVISION]).toBe("5");
  });

  test("the hash ignores the order of keys", () => {
    const { metadata, spec } = templateOf(1);
    const nameFor = (template) => created(plan(aDeployment({ template })))[0].metadata.name;
    expect(nameFor({ spec, metadata })).toBe(nameFor({ metadata, spec }));
  });

  test("a collision leads to another name", () => {
    const taken = created(plan(aDeployment()))[0].metadata.name;
    const { deployment, decision } = settle(aDeployment(), [], { isNameTaken: (name) => name === taken });
    expect(deployment.status.collisionCount).toBe(1);
    expect(created(decision)[0].metadata.name).not.toBe(taken);
  });

  test("an undo renumbers the old ReplicaSet", () => {
    const [set] = written(plan(aDeployment({ version: 1 }), [aRevision(1, 0), aRevision(2, 3)]));
    expect(set.metadata.annotations).toEqual({
      [REVISION]: "3",
      "deployment.kubernetes.io/revision-history": "1",
    });
  });

  test.each([
    ["once complete", 3, ["v2", "v1"]],
    ["not before", 2, []],
  ])("history is trimmed %s", (_name, available, want) => {
    const sets = [aRevision(1, 0), aRevision(2, 0), aRevision(3, 0), aRevision(4, 3, available)];
    expect(deleted(settle(aDeployment({ version: 4, revisionHistoryLimit: 1 }), sets).decision)).toEqual(
      want,
    );
  });

  test("an orphan that matches is adopted, once the Deployment is known to live", () => {
    const decision = plan(aDeployment(), [aRevision(1, 3, 3, { metadata: { ownerReferences: undefined } })]);
    expect(stepsOf(decision).map(({ type }) => type)).toEqual(["confirm-alive", "patch-metadata"]);
  });
});

describe("conditions", () => {
  const stalled = [aRevision(1, 3), aRevision(2, 1, 0)];
  const progressAfter = (spec, now) => {
    const { deployment } = settle(aDeployment({ version: 2, ...spec }), stalled);
    return conditionOf(settle(deployment, stalled, { now }).deployment, "Progressing");
  };
  const slowStarter = templateOf(2);
  slowStarter.spec.containers[0].startupProbe = { periodSeconds: 10, failureThreshold: 30 };

  test.each([
    ["runs until the deadline", at(600), "ReplicaSetUpdated"],
    ["times out after it", at(601), "ProgressDeadlineExceeded"],
    ["the deadline follows the speed", at(21, 30), "ProgressDeadlineExceeded"],
    ["but leaves a process time to start", at(5, 1000), "ReplicaSetUpdated"],
  ])("%s", (_name, now, reason) => {
    expect(progressAfter({}, now).reason).toBe(reason);
  });

  test("speed never shortens the deadline below what the probes allow", () => {
    const set = aRevision(1, 3, 0);
    const sets = [{ ...set, spec: { ...set.spec, template: slowStarter } }];
    const { deployment, decision } = settle(aDeployment({ template: slowStarter }), sets, { now: at(0, 30) });
    expect(at(0, 30).toRealMs(decision.wakeIn)).toBe(306_000);
    expect(plan(deployment, sets, { now: at(305, 30) }).actions).toEqual([]);
  });

  const finished = { terminated: { exitCode: 0, finishedAt: at(100).timestamp } };
  test.each([
    ["runs", { state: { running: {} } }, 100, "ReplicaSetUpdated"],
    ["runs for longer than the deadline", { state: { running: {} } }, 601, "ProgressDeadlineExceeded"],
    ["has just finished", { state: finished }, 103, "ReplicaSetUpdated"],
    ["finished long ago", { state: finished }, 200, "ProgressDeadlineExceeded"],
    ["keeps failing", { state: { running: {} }, restartCount: 2 }, 100, "ProgressDeadlineExceeded"],
  ])("at speed 30, with an init container that %s", (_name, status, seconds, reason) => {
    const template = templateOf(2);
    template.spec.initContainers = [{ name: "migrate" }];
    const set = aRevision(1, 3, 0);
    const sets = [{ ...set, spec: { ...set.spec, template } }];
    const initContainerStatuses = [{ name: "migrate", restartCount: 0, ...status }];
    const pod = aPod("new", { spec: template.spec, status: { initContainerStatuses } });
    const { deployment } = settle(aDeployment({ template }), sets, { now: at(0, 30) });
    const later = settle(deployment, sets, { now: at(seconds, 30), podsOf: () => [pod] }).deployment;
    expect(conditionOf(later, "Progressing").reason).toBe(reason);
  });

  test("a pause stops the deadline, and resuming starts it afresh", () => {
    const sets = [aRevision(1, 3, 3, { scaledFor: [3, 4] }), aRevision(2, 1, 0, { scaledFor: [3, 4] })];
    const paused = settle(aDeployment({ version: 2, paused: true }), sets).deployment;
    const later = settle(paused, sets, { now: at(9000) }).deployment;
    expect(conditionOf(later, "Progressing")).toMatchObject({
      status: "Unknown",
      reason: "DeploymentPaused",
    });
    const { deployment, decision } = settle({ ...later, spec: { ...later.spec, paused: false } }, sets, {
      now: at(9000),
    });
    expect(conditionOf(deployment, "Progressing").reason).toBe("DeploymentResumed");
    expect(decision.wakeIn.ms).toBe(601_000);
  });

  test("a finished rollout that loses pods is unavailable, and never times out", () => {
    const { deployment: done } = settle(aDeployment(), [aRevision(1, 3)]);
    const { deployment, decision } = settle(done, [aRevision(1, 3, 2)], { now: at(9000) });
    expect(deployment.status).toMatchObject({ availableReplicas: 2, unavailableReplicas: 1 });
    expect(conditionOf(deployment, "Available").reason).toBe("MinimumReplicasUnavailable");
    expect(conditionOf(deployment, "Progressing").message).toBe(
      'ReplicaSet "v1" has successfully progressed.',
    );
    expect(decision.wakeIn).toBeUndefined();
  });

  test("ReplicaFailure is copied from the ReplicaSet while it lasts", () => {
    const failure = { type: "ReplicaFailure", status: "True", reason: "FailedCreate", message: "quota" };
    const { deployment } = settle(aDeployment(), [aRevision(1, 3, 0, { status: { conditions: [failure] } })]);
    expect(conditionOf(deployment, "ReplicaFailure")).toMatchObject(failure);
    expect(conditionOf(settle(deployment, [aRevision(1, 3)]).deployment, "ReplicaFailure")).toBeUndefined();
  });

  test("a refused ReplicaSet is reported once, so that retries back off", () => {
    const refuse = (deployment, now) => ({
      actions: plan(deployment, [], { now }).actions[0].onRefused("quota"),
    });
    const [failed] = written(refuse(aDeployment(), at(0)));
    expect(conditionOf(failed, "Progressing")).toMatchObject({
      status: "False",
      reason: "ReplicaSetCreateError",
    });
    expect(written(refuse(failed, at(5)))).toEqual([]);
  });
});
