import fc from "fast-check";
import { expect, test } from "vitest";
import { shareParts } from "./share-parts.ts";

test("what is alike is shared", () => {
  const model = { name: "a", spec: { list: [{ a: 1 }, { b: 2 }], more: { c: [] } } };
  const result = shareParts({ name: "b", spec: { list: [{ a: 1 }, { b: 3 }], more: { c: [] } } }, model);
  expect(result.spec.more).toBe(model.spec.more);
  expect(result.spec.list[0]).toBe(model.spec.list[0]);
});

test("neither value reads differently afterwards", () => {
  // Few choices, so that the two often agree.
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 1, "a"),
      fc.array(tie("value"), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom("a", "0", "length", "__proto__"), tie("value"), { maxKeys: 2 }),
    ),
  }));
  const text = value.map((each) => JSON.stringify(each));
  fc.assert(
    fc.property(text, text, (fresh, modelText) => {
      const model = JSON.parse(modelText);
      return (
        JSON.stringify(shareParts(JSON.parse(fresh), model)) === fresh && JSON.stringify(model) === modelText
      );
    }),
    { numRuns: 2000 },
  );
});
