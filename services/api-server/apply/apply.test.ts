import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { cloneJson } from "../codec/json.ts";
import { customStruct, structOfKind } from "../codec/struct.ts";
import { applyConfiguration } from "./apply.ts";
import { common, pathsOf, union, without } from "./field-set.ts";
import { afterUpdate, fieldsOf, managedFieldsGiven } from "./ownership.ts";
import { shapeOf } from "./shape.ts";
import { differenceOf, typeErrorsOf, fieldsClaimed } from "./values.ts";

const POD = shapeOf(structOfKind("v1", "Pod"));
const OPEN = shapeOf(customStruct("example.v1.Thing", { "x-kubernetes-preserve-unknown-fields": true }));
const NOTHING = { document: {}, managers: [] };
const SEEDED = { seed: 4, numRuns: 200 };

const apply = ({ document, managers }, manager, configuration, { force = false, shape = POD } = {}) =>
  applyConfiguration({
    shape,
    live: document,
    managers,
    configuration,
    manager: { manager, operation: "Apply", apiVersion: "v1" },
    force,
    writable: (fields) => fields,
  });
const update = ({ document, managers }, manager, next) => ({
  document: next,
  managers: afterUpdate(
    managers,
    { manager, operation: "Update", apiVersion: "v1" },
    differenceOf(POD, document, next),
  ),
});
const owned = ({ managers }) =>
  Object.fromEntries(managers.map((each) => [each.manager, pathsOf(fieldsOf(each))]));
const labelled = (labels) => ({ metadata: { labels } });
const withContainers = (names) => ({ spec: { containers: [...names].map((name) => ({ name })) } });

describe("an apply", () => {
  test("removes what it no longer names, unless another owns that too", () => {
    const shared = apply(apply(NOTHING, "a", labelled({ x: "1", y: "2" })), "b", labelled({ y: "2" }));
    const after = apply(shared, "a", {});
    expect(after.document).toEqual(labelled({ y: "2" }));
    expect(owned(after)).toEqual({ b: [".metadata.labels.y"] });
  });

  test("conflicts with whoever changed a field last, and takes it by force", () => {
    const edited = update(apply(NOTHING, "a", labelled({ x: "1" })), "editor", labelled({ x: "2" }));
    expect(() => apply(edited, "a", labelled({ x: "1" }))).toThrow(
      'Apply failed with 1 conflict: conflict with "editor" using v1: .metadata.labels.x',
    );
    expect(owned(apply(edited, "a", labelled({ x: "1" }), { force: true }))).toEqual({
      a: [".metadata.labels.x"],
    });
  });

  test.each([
    ["abc", "x", "abcx"],
    ["abc", "xb", "axbc"],
    ["abc", "ca", "bca"],
    ["ac", "za", "zac"],
  ])("to containers %s of %s gives %s", (live, wanted, result) => {
    const { document } = apply(apply(NOTHING, "a", withContainers(live)), "b", withContainers(wanted));
    expect(document).toEqual(withContainers(result));
  });

  test("knows a port by its default protocol, and owns an atomic list whole", () => {
    const container = { name: "c", args: ["x"], ports: [{ containerPort: 80 }] };
    const paths = pathsOf(fieldsClaimed(POD, { spec: { containers: [container] } }));
    expect(paths).toContain('.spec.containers[name="c"].ports[containerPort=80,protocol="TCP"]');
    expect(paths.filter((path) => path.includes("args"))).toEqual(['.spec.containers[name="c"].args']);
  });

  test("by kubectl takes over what client-side apply set, but not what was edited since", () => {
    const annotations = {
      "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(labelled({ x: "1", y: "1" })),
    };
    const live = update(NOTHING, "client-side", {
      metadata: { annotations, labels: { x: "1", y: "edited" } },
    });
    expect(apply(live, "kubectl", labelled({ x: "2" })).document.metadata.labels.x).toBe("2");
    expect(() => apply(live, "kubectl", labelled({ y: "2" }))).toThrow(".metadata.labels.y");
    expect(() => apply(live, "other", labelled({ x: "2" }))).toThrow(".metadata.labels.x");
  });
});

test.each([
  [{ spec: { bogus: 1 } }, ".spec.bogus: field not declared in schema"],
  [{ spec: { priority: "high" } }, ".spec.priority: expected numeric (int or float), got string"],
  [withContainers("aa"), '.spec.containers: duplicate entries for key [name="a"]'],
])("%j cannot be applied", (configuration, fault) => {
  expect([...typeErrorsOf(POD, configuration)]).toEqual([fault]);
});

test("old updaters are folded into one entry, and lose no field", () => {
  let state = NOTHING;
  for (const name of "abcdefghijklmno")
    state = update(state, name, labelled({ ...state.document.metadata?.labels, [name]: "" }));
  expect(state.managers).toHaveLength(10);
  expect(
    Object.values(owned(state))
      .flat()
      .filter((path) => path.startsWith(".metadata.labels.")),
  ).toHaveLength(15);
});

test("a write may clear the owners, but not damage them", () => {
  const { managers } = apply(NOTHING, "a", labelled({ x: "1" }));
  expect(managedFieldsGiven([{}], managers)).toEqual([]);
  expect(managedFieldsGiven([{ ...managers[0], fieldsV1: { "k:{": {} } }], managers)).toBe(managers);
});

describe("for any documents", () => {
  const key = fc.constantFrom("a", "b", "__proto__", "constructor", ".");
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(1, "x", [1], [{}]),
      fc.array(fc.tuple(key, tie("value")), { maxLength: 3 }).map(Object.fromEntries),
    ),
  }));
  const document = value.map((spec) => ({ spec }));

  test("a forced apply holds, changes no input, and does nothing the second time", () => {
    const writes = fc.array(fc.tuple(fc.constantFrom("a", "b"), document), { maxLength: 4 });
    const holds = (steps) => {
      let state = NOTHING;
      for (const [manager, configuration] of steps) {
        const [before, copy] = [[state, configuration], cloneJson([state, configuration])];
        state = apply(state, manager, configuration, { force: true, shape: OPEN });
        expect(JSON.stringify(before)).toBe(JSON.stringify(copy));
        expect(differenceOf(OPEN, state.document, configuration).changed).toBeUndefined();
        const again = apply(state, manager, configuration, { shape: OPEN });
        expect(JSON.stringify(again)).toBe(JSON.stringify(state));
      }
    };
    fc.assert(fc.property(writes, holds), SEEDED);
  });

  test("field sets add up as sets of paths do", () => {
    const holds = (...documents) => {
      const [a, b] = documents.map((each) => fieldsClaimed(OPEN, each));
      const [inA, inB] = [pathsOf(a), pathsOf(b)];
      expect(pathsOf(union(a, b)).sort()).toEqual([...new Set([...inA, ...inB])].sort());
      expect(pathsOf(without(a, b))).toEqual(inA.filter((path) => !inB.includes(path)));
      expect(pathsOf(common(a, b))).toEqual(inA.filter((path) => inB.includes(path)));
    };
    fc.assert(fc.property(document, document, holds), SEEDED);
  });
});
