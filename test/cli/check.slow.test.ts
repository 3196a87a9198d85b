import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { suiteFolder } from "../support/folders.ts";
import { budget, deployment, service, webContainer } from "../support/objects.ts";
import { attempt, KUBEDRILL } from "../support/programs.ts";

const home = suiteFolder();
const env = { KUBEDRILL_HOME: home, KUBEDRILL_NAME: "" };

function check(objects, ...flags) {
  const file = join(home, "app.yaml");
  writeFileSync(file, objects.map((object) => stringify(object)).join("---\n"));
  return attempt(KUBEDRILL, ["check", file, "--out", join(home, "out"), ...flags], { env, timeout: 850_000 });
}

test("scores sound and unsound Deployments on one cluster", async () => {
  const { code, stdout } = await check(
    [
      deployment("sound", {
        replicas: 2,
        container: webContainer({ lifecycle: { preStop: { sleep: { seconds: 5 } } } }),
      }),
      deployment("hasty", { replicas: 2 }),
      deployment("worker", { replicas: 1 }),
      deployment("broken", { container: webContainer({ envFrom: [{ secretRef: { name: "keys" } }] }) }),
      ...[service("sound"), service("hasty"), budget("worker", { minAvailable: 1 })],
    ],
    ...["-o", "json"],
  );
  const { deployments, standIns, verdict } = JSON.parse(stdout);
  const resultOf = (name, scenario) =>
    deployments.find((each) => each.name === name).results.find((each) => each.scenario === scenario);
  const adviceOf = (name, scenario) => JSON.stringify(resultOf(name, scenario).advice);

  // A busy host turns a pass or a failure inconclusive, but the advice still tells what was seen.
  expect([code, verdict]).toEqual([1, "fail"]);
  expect(resultOf("broken", "start").outcome).toBe("fail");
  expect(adviceOf("broken", "start")).toContain("keys");
  expect(resultOf("broken", "rollout")).toMatchObject({
    outcome: "skipped",
    reason: "it never became ready",
  });
  expect(adviceOf("hasty", "rollout")).toContain("lifecycle.preStop");
  expect(adviceOf("worker", "node-loss")).toContain("spec.replicas");
  expect(adviceOf("worker", "drain")).toContain("minAvailable: 1");
  for (const scenario of ["start", "pod-kill", "rollout", "node-loss", "drain"]) {
    expect(resultOf("sound", scenario).outcome).toMatch(/^(pass|inconclusive)$/);
  }
  expect(standIns).toMatchObject([{ image: "kubedrill/app:1" }]);
  expect(existsSync(join(home, "out", "check", "report.html"))).toBe(true);
});

test.for([
  [[service("web")], [], "hold no Deployment"],
  [[deployment("web")], ["--only", "wbe"], "no Deployment wbe"],
  [[deployment("web")], ["-f", "absent.yaml"], "absent.yaml"],
])("refuses mistake %# before it starts a cluster", async ([objects, flags, words]) => {
  expect(await check(objects, ...flags)).toMatchObject({ code: 2, stderr: expect.stringContaining(words) });
});
