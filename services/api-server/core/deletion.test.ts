import { expect, test } from "vitest";
import { Moment } from "#base/time";
import { CREATED_AT, storedObject } from "#kube/objects.fixtures";
import { configMaps, jobs, namespaces, pods } from "#kube/resources";
import { namespaceRules } from "../kinds/cluster/namespace.ts";
import { rulesFor } from "../kinds/index.ts";
import { isReadyForRemoval, markDeleted } from "./deletion.ts";

const after = (seconds) => new Moment(Date.parse(CREATED_AT) + seconds * 1000);
const graceful = { ...pods, rules: { gracePeriod: (_pod, requested) => requested ?? 30 } };
const withRules = (resource) => ({ ...resource, rules: rulesFor(resource.id) });

test.each([
  ["removes a plain object", configMaps, undefined, {}, undefined],
  ["keeps other finalizers", configMaps, ["a/b"], {}, ["a/b"]],
  ["orphans on request", configMaps, undefined, { propagationPolicy: "Orphan" }, ["orphan"]],
  ["honours the old orphan flag", configMaps, undefined, { orphanDependents: true }, ["orphan"]],
  [
    "swaps policies",
    configMaps,
    ["orphan", "a/b"],
    { propagationPolicy: "Foreground" },
    ["a/b", "foregroundDeletion"],
  ],
  ["keeps the object's own policy", configMaps, ["orphan"], {}, ["orphan"]],
  ["overrides it with Background", configMaps, ["orphan"], { propagationPolicy: "Background" }, undefined],
  ["orphans a Job's pods by default", jobs, undefined, {}, ["orphan"]],
])("%s", (_name, resource, finalizers, options, want) => {
  const marked = markDeleted(
    withRules(resource),
    storedObject(resource, "x", { metadata: { finalizers } }),
    options,
    after(0),
  );
  expect(marked.metadata.finalizers).toEqual(want);
  expect(isReadyForRemoval({}, marked)).toBe(want === undefined);
});

test("a second deletion can shorten the grace period, counted from the first, but not lengthen it", () => {
  const first = markDeleted(graceful, storedObject(pods, "x"), {}, after(0));
  expect(first.metadata).toMatchObject({ deletionTimestamp: after(30).timestamp, generation: 2 });
  expect(isReadyForRemoval({}, first)).toBe(false);

  const again = (gracePeriodSeconds) => markDeleted(graceful, first, { gracePeriodSeconds }, after(5));
  expect(again(undefined)).toBe(first);
  expect(again(60)).toBe(first);
  expect(again(10).metadata).toMatchObject({ deletionTimestamp: after(10).timestamp, generation: 2 });
  expect(isReadyForRemoval({}, again(0))).toBe(true);
});

test("a namespace terminates, and waits for its own finalizers", () => {
  const namespace = storedObject(namespaces, "shop", { spec: { finalizers: ["kubernetes"] } });
  const marked = markDeleted({ ...namespaces, rules: namespaceRules }, namespace, {}, after(0));
  expect(marked.metadata.deletionGracePeriodSeconds).toBeUndefined();
  expect(marked.status.phase).toBe("Terminating");
  expect(isReadyForRemoval(namespaceRules, marked)).toBe(false);
  expect(isReadyForRemoval(namespaceRules, { ...marked, spec: {} })).toBe(true);
});

test.each([
  [configMaps, "x", { preconditions: { uid: "other" } }, "Conflict"],
  [configMaps, "x", { preconditions: { resourceVersion: "0" } }, "Conflict"],
])("refuses %# with its reason", (resource, name, options, reason) => {
  expect(() => markDeleted(withRules(resource), storedObject(resource, name), options, after(0))).toThrow(
    expect.objectContaining({ reason }),
  );
});
