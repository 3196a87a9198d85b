import { expect, test } from "vitest";
import { seededRandom } from "./random.ts";

const draws = (seed) => {
  const random = seededRandom(seed);
  return Array.from({ length: 200 }, () => random.below(5));
};

test("one seed gives one sequence, which reaches every number below the bound", () => {
  expect(draws(1)).toEqual(draws(1));
  expect(draws(1)).not.toEqual(draws(2));
  expect([...new Set(draws(1))].sort()).toEqual([0, 1, 2, 3, 4]);
});

test("UUIDs are of version 4, and differ", () => {
  const random = seededRandom(1);
  const ids = Array.from({ length: 1000 }, () => random.uuid());
  for (const id of ids)
    expect(id).toMatch(/^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
  expect(new Set(ids).size).toBe(1000);
});
