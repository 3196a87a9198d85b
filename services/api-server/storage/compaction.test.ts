import { expect, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { compactPeriodically } from "./compaction.ts";

const MINUTE_MS = 60_000;

test("compaction keeps one period of history, and rests while nothing changes", async () => {
  const deps = testDeps();
  const [compacted, forgotten] = [[], []];
  const cache = { revision: 10, forgetUpTo: (revision) => forgotten.push(revision) };
  compactPeriodically({ compact: async (revision) => compacted.push(revision) }, cache, deps);

  cache.revision = 20;
  await deps.clock.advance(5 * MINUTE_MS);
  expect(compacted).toEqual([10]);
  await deps.clock.advance(30 * MINUTE_MS);
  expect(compacted).toEqual([10, 20]);
  expect(forgotten).toEqual([10, 20]);
});
