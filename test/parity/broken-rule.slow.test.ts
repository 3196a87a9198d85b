// Builds a kubedrill with one rule wrong in each of three components, and checks that the comparison reports each.
import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import { PROJECT, run } from "../support/programs.ts";
import { bundleWithBrokenRule } from "./broken-rules/bundle.ts";
import { check } from "./harness/check.ts";
import { targetOf } from "./harness/run-scenario.ts";
import { SCENARIOS } from "./scenarios/all.ts";

const BROKEN_RULES = [
  {
    service: "controllers",
    rule: "surge-rounds-down",
    scenario: "rollouts: percentages round up for surge and down for unavailable",
    shows: /^\+ .* Scaled up replica set web-<hash2> from 0 to 1$/,
  },
  {
    service: "scheduler",
    rule: "reworded-refusal",
    scenario: "scheduling: no node has the room",
    shows: /^\+ .*FailedScheduling.* Too little cpu/,
  },
  {
    service: "api-server",
    rule: "wrong-deadline",
    scenario: "api: workloads' defaults",
    shows: /^\+ .*progressDeadlineSeconds: 601/,
  },
];

class BrokenCluster extends TestCluster {
  async build() {
    for (const folder of ["bin", "dist"])
      cpSync(join(PROJECT, folder), join(this.home, folder), { recursive: true });
    for (const name of ["node_modules", "package.json"])
      symlinkSync(join(PROJECT, name), join(this.home, name));
    for (const { service, rule } of BROKEN_RULES)
      await bundleWithBrokenRule(service, rule, join(this.home, "dist", `${service}.cjs`));
  }

  kubedrill(...args) {
    return run(join(this.home, "bin", "kubedrill"), args, { env: this.env });
  }
}

const cluster = new BrokenCluster();
beforeAll(async () => {
  await cluster.build();
  await cluster.up();
});
afterAll(() => cluster.dispose());

const differencesIn = async (wanted) =>
  check(
    await targetOf(cluster.kubeconfig),
    SCENARIOS.find(({ id }) => id === wanted),
  );

test.concurrent.each(BROKEN_RULES)("a broken rule in $service is caught", async ({ scenario, shows }) => {
  expect(await differencesIn(scenario)).toContainEqual(expect.stringMatching(shows));
});

test.concurrent("a scenario that needs none of those rules still matches", async () => {
  expect(await differencesIn("jobs: a Job completes")).toEqual([]);
});
