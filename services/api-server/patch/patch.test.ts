import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ApiError } from "#kube/api-error";
import { structOfKind } from "../codec/struct.ts";
import { applyJsonPatch } from "./json-patch.ts";
import { mergePatch } from "./merge-patch.ts";
import { strategicPatch } from "./strategic-patch.ts";

const POD = structOfKind("v1", "Pod");
const named = (...names) => names.map((name) => ({ name }));

describe("a strategic merge patch", () => {
  const containers = [{ name: "a", image: "1", args: ["x", "y"] }, { name: "b" }, { name: "c" }];
  const [a, b, c] = containers;

  test.each([
    [
      "merges by key, in place",
      { containers: [{ name: "b", image: "2" }] },
      [a, { name: "b", image: "2" }, c],
    ],
    ["puts a new item first", { containers: named("d") }, [{ name: "d" }, a, b, c]],
    ["deletes an item", { containers: [{ name: "b", $patch: "delete" }] }, [a, c]],
    ["replaces a list on request", { containers: [{ $patch: "replace" }, { name: "z" }] }, named("z")],
    [
      "replaces a list that has no merge key, and deletes by null",
      { containers: [{ name: "a", args: ["z"], image: null }] },
      [{ name: "a", args: ["z"] }, b, c],
    ],
    ["reorders", { "$setElementOrder/containers": named("c", "b", "a") }, [c, b, a]],
    [
      "keeps an item that the order does not name where it was",
      { "$setElementOrder/containers": named("a", "c", "d"), containers: named("d") },
      [a, b, c, { name: "d" }],
    ],
  ])("%s", (_name, spec, want) => {
    expect(strategicPatch({ spec: { containers } }, { spec }, POD)).toEqual({ spec: { containers: want } });
  });

  test("adds to and deletes from a set", () => {
    const metadata = { finalizers: ["c", "a"], "$deleteFromPrimitiveList/finalizers": ["b"] };
    expect(strategicPatch({ metadata: { finalizers: ["a", "b"] } }, { metadata }, POD)).toEqual({
      metadata: { finalizers: ["c", "a"] },
    });
  });

  test("keeps only the retained keys", () => {
    const volumes = [{ name: "v", $retainKeys: ["name", "secret"], secret: { secretName: "s" } }];
    const patched = strategicPatch(
      { spec: { volumes: [{ name: "v", emptyDir: {} }] } },
      { spec: { volumes } },
      POD,
    );
    expect(patched.spec.volumes).toEqual([{ name: "v", secret: { secretName: "s" } }]);
  });

  test("refuses an item without its key", () => {
    expect(() => strategicPatch({}, { spec: { containers: [{ image: "x" }] } }, POD)).toThrow(
      "does not contain declared merge key: name",
    );
  });
});

test("a merge patch merges objects, replaces lists and deletes by null", () => {
  expect(mergePatch({ a: { b: 1, c: 2 }, d: [1, 2] }, { a: { b: null, e: { f: null } }, d: [3] })).toEqual({
    a: { c: 2, e: {} },
    d: [3],
  });
});

describe("a JSON patch", () => {
  const original = { data: { a: "1" }, list: [1] };

  test("replaces a missing member, as Kubernetes does", () => {
    expect(applyJsonPatch(original, [{ op: "replace", path: "/data/b", value: "2" }]).data).toEqual({
      a: "1",
      b: "2",
    });
  });

  test.each([
    { op: "replace", path: "/no/such/path", value: 1 },
    { op: "replace", path: "/list/1", value: 1 },
    { op: "remove", path: "/data/b" },
    { op: "test", path: "/data/a", value: "2" },
    { op: "add", path: "/__proto__/polluted", value: 1 },
  ])("refuses %j", (operation) => {
    expect(() => applyJsonPatch(original, [operation])).toThrow(/operation 0 of the JSON patch .* failed/);
  });

  test("cannot double the document without end", () => {
    const doubling = Array.from({ length: 60 }, (_, i) => ({
      op: "copy",
      from: "/data",
      path: `/data/k${i}`,
    }));
    expect(() => applyJsonPatch({ data: { a: "x".repeat(10_000) } }, doubling)).toThrow("copies too much");
  });
});

test("no patch crashes a patcher or changes its input", () => {
  const keys = ["spec", "containers", "name", "finalizers", "metadata", "__proto__", "$patch", "$retainKeys"];
  const key = fc.constantFrom(...keys, "$setElementOrder/containers", "$deleteFromPrimitiveList/finalizers");
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, 1, "a", "delete", "replace"),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(key, tie("value"), { maxKeys: 3 }),
    ),
  }));
  const path = fc
    .array(fc.constantFrom(...keys, "0", "-"), { maxLength: 3 })
    .map((steps) => ["", ...steps].join("/"));
  const op = fc.constantFrom("add", "remove", "replace", "move", "copy", "test");
  const operations = fc.array(fc.record({ op, path, from: path, value }), { maxLength: 3 });
  const text = JSON.stringify({ metadata: { finalizers: ["a"] }, spec: { containers: named("a", "b") } });

  const property = fc.property(fc.oneof(value, operations), (patch) => {
    for (const patcher of [strategicPatch, mergePatch, applyJsonPatch]) {
      const original = JSON.parse(text);
      try {
        patcher(original, patch, POD);
      } catch (error) {
        expect(error).toBeInstanceOf(ApiError);
      }
      expect(JSON.stringify(original)).toBe(text);
    }
    expect(Object.keys(Object.prototype)).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 400 });
});
