import { describe, expect, test } from "vitest";
import { controlledBy } from "#kube/meta";
import { storedObject } from "#kube/objects.fixtures";
import { persistentVolumeClaims } from "#kube/resources";
import { at, created, deleted, recordedEvents, revisionsOf, runningPod } from "../shared/plans.fixtures.ts";
import { podAt } from "./identity.ts";
import { planStatefulSet } from "./plan.ts";
import { aStatefulSet, V2 } from "./stateful-set.fixtures.ts";

const nameOf = ({ metadata }) => metadata.name;
const PARALLEL = { podManagementPolicy: "Parallel" };
const UNREADY = { phase: "Running", conditions: [] };

/** The plan for a set that had rolled out, once its spec has changed. `statuses` changes pods, by ordinal. */
function planAfter(spec, change, { statuses = {}, now = at(0), ...observed } = {}) {
  const before = aStatefulSet(spec);
  const changed = aStatefulSet({ ...spec, ...change });
  const revisions = revisionsOf(planStatefulSet, before, changed);
  const candidates = Array.from({ length: before.spec.replicas }, (_, ordinal) => {
    const draft = podAt(before, ordinal, revisions[0]);
    return runningPod(nameOf(draft), { ...draft, status: statuses[ordinal] });
  });
  const set = { ...changed, status: { currentRevision: nameOf(revisions[0]) } };
  return planStatefulSet({ set, candidates, revisions, claimNamed: () => undefined, ...observed }, now);
}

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
    const plan = planAfter(spec, change, { statuses });
    expect([created(plan).map(nameOf), deleted(plan)]).toEqual([creates, deletes]);
  });

  test("waits out minReadySeconds before the next pod", () => {
    const planAt = (now) => planAfter({ replicas: 1 }, { replicas: 2, minReadySeconds: 10 }, { now });
    const early = planAt(at(4, 100));
    expect([created(early), early.wakeIn.ms]).toEqual([[], 6000]);
    expect(recordedEvents(planAt(at(10)))).toEqual([
      "SuccessfulCreate: create Pod db-1 in StatefulSet db successful",
    ]);
  });

  test("starts no pod on a claim that is being deleted with its predecessor", () => {
    const spec = { replicas: 0, volumeClaimTemplates: [{ metadata: { name: "data" }, spec: {} }] };
    const createdWith = (claim) =>
      created(planAfter(spec, { replicas: 1 }, { claimNamed: () => claim })).map(nameOf);
    const metadata = { ownerReferences: [controlledBy(runningPod("db-0"))] };
    expect(createdWith(storedObject(persistentVolumeClaims, "data-db-0", { metadata }))).toEqual([]);
    expect(createdWith(undefined)).toEqual(["data-db-0", "db-0"]);
  });
});
