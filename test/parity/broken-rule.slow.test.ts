// Builds a kubedrill with one rule wrong in each of three components, and sees the comparison say so.
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import { PROJECT, run } from "../support/programs.ts";
import { check } from "./harness/check.ts";
import { targetOf } from "./harness/play.ts";
import { SCENARIOS } from "./scenarios/all.ts";

const BREAKAGES = [
  {
    bundle: "controllers",
    edit: [/(?<=maxSurge,\s*desired,\s*)"up"/g, '"down"'],
    scenario: "rollouts: percentages round up for surge and down for unavailable",
    shows: /^\+ .* Scaled up replica set web-<hash2> from 0 to 1$/,
  },
  {
    bundle: "scheduler",
    edit: [/Insufficient /g, "Too little "],
    scenario: "scheduling: no node has the room",
    shows: /^\+ .*FailedScheduling.* Too little cpu/,
  },
  {
    bundle: "api-server",
    edit: [/(?<=progressDeadlineSeconds\s*\?\?=\s*)600/g, "601"],
    scenario: "api: workloads' defaults",
    shows: /^\+ .*progressDeadlineSeconds: 601/,
  },
];

class BrokenCluster extends TestCluster {
  build() {
    for (const folder of ["bin", "dist"])
      cpSync(join(PROJECT, folder), join(this.home, folder), { recursive: true });
    for (const name of ["node_modules", "package.json"])
      symlinkSync(join(PROJECT, name), join(this.home, name));
    for (const { bundle, edit } of BREAKAGES) {
      const file = join(this.home, "dist", `${bundle}.cjs`);
      // The bundler wraps long lines, even inside strings.
      const code = readFileSync(file, "utf8").replaceAll("\\\n", "");
      if (code.search(edit[0]) < 0) throw new Error(`${bundle} no longer has ${edit[0]}`);
      writeFileSync(file, code.replace(...edit));
    }
  }

  kubedrill(...args) {
    return run(join(this.home, "bin", "kubedrill"), args, { env: this.env });
  }
}

const cluster = new BrokenCluster();
beforeAll(() => {
  cluster.build();
  return cluster.up();
});
afterAll(() => cluster.dispose());

const differencesIn = async (wanted) =>
  check(
    await targetOf(cluster.kubeconfig),
    SCENARIOS.find(({ id }) => id === wanted),
  );

test.concurrent.each(BREAKAGES)("a broken rule in $bundle is caught", async ({ scenario, shows }) => {
  expect(await differencesIn(scenario)).toContainEqual(expect.stringMatching(shows));
});

test.concurrent("a scenario that needs none of those rules still matches", async () => {
  expect(await differencesIn("jobs: a Job completes")).toEqual([]);
});
