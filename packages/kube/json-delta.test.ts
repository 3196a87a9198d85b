import fc from "fast-check";
import { expect, test } from "vitest";
import { applyDelta, deltaBetween } from "./json-delta.ts";

test("a delta holds only what differs, and its result shares the rest", () => {
  const base = { name: "a", spec: { list: [{ a: 1 }, { b: 2 }], more: { c: [] } } };
  const delta = deltaBetween(base, { name: "b", spec: { list: [{ a: 1 }, { b: 3 }], more: { c: [] } } });
  expect(delta).toEqual(["name", "b", "spec", ["list", [1, ["b", 3]]]]);
  const result = applyDelta(base, delta);
  expect(result.spec.more).toBe(base.spec.more);
  expect(result.spec.list[0]).toBe(base.spec.list[0]);
});

test("a delta gives the other value down to the order of its keys, and leaves its base as it was", () => {
  // Few choices, so that the two often agree.
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 0, "", false),
      fc.array(tie("value"), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom("to", "0", "length", "__proto__"), tie("value"), { maxKeys: 2 }),
    ),
  }));
  const text = value.map((each) => JSON.stringify(each));
  const property = fc.property(text, text, (baseText, nextText) => {
    const base = JSON.parse(baseText);
    const sent = JSON.stringify(deltaBetween(base, JSON.parse(nextText)));
    expect(JSON.stringify([applyDelta(base, JSON.parse(sent)), base])).toBe(`[${nextText},${baseText}]`);
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});
