import { expect, test } from "vitest";
import { withSharedShapes } from "./shared-shapes.ts";

test("only literals that begin with a spread and go on are changed", () => {
  const kept = 'const { a, ...rest } = { ...b }; f([...c, 1], { d, ...e }, "{ ...f, g }"); // { ...h, i }';
  expect(withSharedShapes(kept)).toBe(kept);
  expect(withSharedShapes("x = { ...{ ...a, b }, c: { ...d, ...e } }").match(/globalThis/g)).toHaveLength(3);
});

test("a changed literal has the same keys in the same order, __proto__ too", () => {
  const source = `({ /* first */ ...JSON.parse('{"z":1,"__proto__":2}'), a: { ...{ k: 1 }, k: 2 }, z: 3 })`;
  expect(withSharedShapes(source)).not.toBe(source);
  expect(JSON.stringify((0, eval)(withSharedShapes(source)))).toBe('{"z":3,"__proto__":2,"a":{"k":2}}');
});
