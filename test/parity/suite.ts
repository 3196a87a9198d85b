import { beforeAll, expect, test } from "vitest";
import { check, checkGenerated, excusesFor } from "./harness/check.ts";
import { inTurn, targetOf } from "./harness/play.ts";
import { KNOWN_DIFFERENCES } from "./known-differences.ts";

/** A known difference must still be there, or the score in the docs is out of date. */
function expectOnlyKnown(id, found) {
  expect
    .soft(
      found.filter((line) => !excusesFor(id)(line)),
      id,
    )
    .toEqual([]);
  if (id in KNOWN_DIFFERENCES) expect.soft(found, `${id} no longer differs`).not.toEqual([]);
}

/** One test for each scenario. They are all started at first, so that their waits overlap. */
export function testScenarios(cluster, scenarios, speed = 1) {
  const outcomes = new Map();
  const settlers = new Map();
  for (const { id } of scenarios) outcomes.set(id, new Promise((resolve) => settlers.set(id, resolve)));

  beforeAll(async () => {
    const setMetric = (namespace, name, value) =>
      cluster.kubedrill("metric", "set", name, value, "-n", namespace);
    const target = await targetOf(cluster.kubeconfig, { speed, setMetric });
    void inTurn(scenarios, async (scenario) =>
      settlers.get(scenario.id)(await check(target, scenario).catch((error) => [error.stack])),
    );
  });
  for (const { id } of scenarios) test(id, async () => expectOnlyKnown(id, await outcomes.get(id)));
}

export async function expectGeneratedToMatch(cluster, name) {
  const found = await checkGenerated(await targetOf(cluster.kubeconfig), name);
  expect(found.size).toBeGreaterThanOrEqual(500);
  for (const [id, lines] of found) expectOnlyKnown(id, lines);
}
