import { beforeAll, expect, test } from "vitest";
import { check, checkGenerated, isKnownDifferenceIn } from "./harness/check.ts";
import { runAll, targetOf } from "./harness/run-scenario.ts";
import { KNOWN_DIFFERENCES } from "./known-differences.ts";

/** Fails on an unknown difference, and on a known one that has gone, which would leave the score in the docs wrong. */
function expectOnlyKnown(id, found) {
  expect
    .soft(
      found.filter((line) => !isKnownDifferenceIn(id)(line)),
      id,
    )
    .toEqual([]);
  if (id in KNOWN_DIFFERENCES) expect.soft(found, `${id} no longer differs`).not.toEqual([]);
}

/** Defines a test for each scenario. The scenarios start before the first test, so that their waits overlap. */
export function testScenarios(cluster, scenarios, { speed = 1, concurrency, webhooks } = {}) {
  const outcomes = new Map();
  const resolvers = new Map();
  for (const { id } of scenarios) outcomes.set(id, new Promise((resolve) => resolvers.set(id, resolve)));

  beforeAll(async () => {
    const setMetric = (namespace, name, value) =>
      cluster.kubedrill("metric", "set", name, value, "-n", namespace);
    const loadImages = (...images) => cluster.loadImages(...images);
    const target = await targetOf(cluster.kubeconfig, { speed, setMetric, webhooks, loadImages });
    const run = async (scenario) => {
      const found = await check(target, scenario).catch((error) => [error.stack]);
      resolvers.get(scenario.id)(found);
    };
    void runAll(scenarios, run, concurrency);
  });
  for (const { id } of scenarios) test(id, async () => expectOnlyKnown(id, await outcomes.get(id)));
}

export async function expectGeneratedToMatch(cluster, name) {
  const found = await checkGenerated(await targetOf(cluster.kubeconfig), name);
  expect(found.size).toBeGreaterThanOrEqual(500);
  for (const [id, lines] of found) expectOnlyKnown(id, lines);
}
