import { expect, test } from "vitest";
import { updateTrend, isOverLimit, nextMemoryCheckMs } from "./memory.ts";

const MIB = 2 ** 20;

test.each([
  { name: "no limit needs no check", from: 10, to: 50, limit: 0, want: Infinity },
  { name: "a steady container waits for the period", from: 50, to: 50, limit: 64, want: Infinity },
  { name: "unless it is near its limit", from: 63, to: 63, limit: 64, want: 25 },
  { name: "a growing one is checked before it could pass", from: 10, to: 24, limit: 64, want: 20 },
  { name: "and as fast as we allow near its limit", from: 50, to: 63, limit: 64, want: 5 },
])("$name", ({ from, to, limit, want }) => {
  const trend = updateTrend({ bytes: from * MIB, grewAtMs: 0 }, to * MIB, 5000);
  expect(nextMemoryCheckMs(trend, limit * MIB, 5000)).toBe(want);
});

test.each([
  [64, 64, false],
  [65, 64, true],
  [65, 0, false],
])("%i bytes against a limit of %i is over: %s", (bytes, limit, want) => {
  expect(isOverLimit(bytes, limit)).toBe(want);
});
