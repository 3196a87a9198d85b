import { expect, test } from "vitest";
import { oomVictim } from "./oom.ts";

test.each([
  {
    name: "among equals the largest goes",
    all: [
      [100, 1000],
      [300, 1000],
    ],
    want: 1,
  },
  {
    name: "a small BestEffort goes before a large Guaranteed",
    all: [
      [990, -997],
      [10, 1000],
    ],
    want: 1,
  },
  {
    name: "a Burstable far over its request goes before it",
    all: [
      [800, 900],
      [10, 1000],
    ],
    want: 0,
  },
  {
    name: "and one within its request after it",
    all: [
      [800, 150],
      [10, 1000],
    ],
    want: 1,
  },
])("$name", ({ all, want }) => {
  const candidates = all.map(([largestProcessBytes, oomScoreAdj]) => ({ largestProcessBytes, oomScoreAdj }));
  expect(oomVictim(candidates, 1000)).toBe(candidates[want]);
});
