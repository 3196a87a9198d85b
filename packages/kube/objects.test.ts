import fc from "fast-check";
import { expect, test } from "vitest";
import { ApiError, ignoreNotFound } from "./api-error.ts";
import { withCondition } from "./conditions.ts";
import { resolveCount } from "./int-or-percent.ts";
import { keyFor, sameJson, splitKey } from "./meta.ts";

test.each([
  ["demo/web", { namespace: "demo", name: "web" }],
  ["node-1", { name: "node-1" }],
])("the key %s goes both ways", (key, name) => {
  expect([keyFor(name), splitKey(key)]).toEqual([key, name]);
});

test.each([
  [{ a: 1, b: [{}] }, { b: [{}], a: 1 }, true],
  [{ a: undefined }, {}, true],
  [{ constructor: undefined }, {}, true],
  [{ a: null }, {}, false],
  [JSON.parse('{"__proto__":{}}'), {}, false],
  [[], {}, false],
  [[1, 2], [2, 1], false],
  [[1], [1, 2], false],
  [1, "1", false],
])("sameJson of %j and %j is %s, either way round", (a, b, want) => {
  expect([sameJson(a, b), sameJson(b, a)]).toEqual([want, want]);
});

test("sameJson holds between any value and its copy", () => {
  fc.assert(
    fc.property(fc.json(), (json) => sameJson(JSON.parse(json), JSON.parse(json))),
    { seed: 1 },
  );
});

test("a condition keeps its place, and its time until its status changes", () => {
  const first = withCondition(undefined, { type: "Ready", status: "True" }, "t1");
  const both = withCondition(first, { type: "Other", status: "True" }, "t2");
  expect(withCondition(both, { type: "Ready", status: "True", reason: "Fine" }, "t3")).toEqual([
    { type: "Ready", status: "True", reason: "Fine", lastTransitionTime: "t1" },
    { type: "Other", status: "True", lastTransitionTime: "t2" },
  ]);
  expect(withCondition(both, { type: "Ready", status: "False" }, "t3")[0].lastTransitionTime).toBe("t3");
});

test.each([
  [3, 10, 3, 3],
  ["25%", 10, 2, 3],
  ["7%", 100, 7, 7],
  ["50%", 0, 0, 0],
])("%s of %i is %i rounded down and %i rounded up", (value, total, down, up) => {
  expect([resolveCount(value, total, "down"), resolveCount(value, total, "up")]).toEqual([down, up]);
});

test("an error survives the trip as a Status, and only NotFound is ignored", () => {
  const sent = new ApiError(404, "NotFound", 'pods "web" not found', { name: "web" });
  const received = ApiError.fromStatus(sent.toStatus());
  expect(received).toMatchObject({ code: 404, message: sent.message, details: { name: "web" } });
  expect(ignoreNotFound(received)).toBeUndefined();
  expect(() => ignoreNotFound(new ApiError(409, "Conflict", "changed"))).toThrow("changed");
});
