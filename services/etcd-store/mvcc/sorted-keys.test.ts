import fc from "fast-check";
import { expect, test } from "vitest";
import { SortedKeys } from "./sorted-keys.ts";

test("any range matches a sorted list, after any additions and deletions", () => {
  const key = fc.string({ unit: fc.constantFrom("a", "b", "\0", "\xff"), maxLength: 3 });
  const property = fc.property(fc.array(key, { size: "medium" }), key, key, (toggled, start, end) => {
    const [keys, model] = [new SortedKeys(3), new Set()];
    for (const each of toggled) {
      if (model.delete(each)) keys.delete(each);
      else if (model.add(each)) keys.add(each);
    }
    expect(keys.within({ start, end })).toEqual([...model].sort().filter((k) => k >= start && k < end));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
