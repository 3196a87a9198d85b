import { expect, test } from "vitest";
import { soak } from "./soak.ts";

test("a short soak finds no violation", { timeout: 600_000 }, async () => {
  const { failure, counts } = await soak({ seed: 1, faults: 12 });
  expect(failure).toBeUndefined();
  expect(counts.faults).toBe(12);
  for (const evidence of [
    "acknowledged writes",
    "audits",
    "watch events",
    "process scans",
    "faults on traffic",
    "workload changes",
  ])
    expect(counts[evidence], evidence).toBeGreaterThan(0);
});
