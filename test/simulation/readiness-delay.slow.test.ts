// A live `check` leaves out some readiness delays. The simulator, where waiting is free, shows that no result changes.
import { expect, test } from "vitest";
import { planCheck } from "#check/plan-check";
import { withoutReadinessDelays } from "#check/readiness-delay";
import { runCheck } from "#check/run-check";
import { drillFolder } from "#drill/file/drill-folder.fixtures";
import { NameResolver } from "#drill/objects/names";
import { Redactor } from "#record/redaction/redactor";
import { SimulatedDriver } from "../../simulator/driver/simulated-driver.ts";
import { budget, onNode } from "../support/objects.ts";
import { app } from "./apps.ts";

const { write } = drillFolder();

function delayed(name, replicas, { preStopSeconds = 5, podSpec, ...spec } = {}) {
  const container = {
    readinessProbe: { tcpSocket: { port: 8080 }, initialDelaySeconds: 30 },
    lifecycle: { preStop: { sleep: { seconds: preStopSeconds } } },
  };
  const [deployment, service] = app(name, replicas, {}, container, { spec: podSpec });
  const budgets = replicas > 1 ? [budget(name, { maxUnavailable: 1 })] : [];
  return [{ ...deployment, spec: { ...deployment.spec, ...spec } }, service, ...budgets];
}

const OBJECTS = [
  delayed("sound", 3),
  delayed("hasty", 3, { preStopSeconds: 0 }),
  delayed("alone", 1),
  delayed("alone-without-surge", 1, { strategy: { rollingUpdate: { maxSurge: 0 } } }),
  delayed("recreated", 3, { strategy: { type: "Recreate" } }),
  delayed("pinned", 2, { podSpec: onNode("node-2") }),
].flat();

async function resultsOf(adapt) {
  const file = write("app.yaml", OBJECTS.map((each) => JSON.stringify(each)).join("\n---\n"));
  const [names, redactor] = [new NameResolver("default"), new Redactor()];
  const plan = planCheck([file], names, redactor, { rate: 50 });
  const installed = adapt(plan.installed);
  const output = { print() {}, remark() {} };
  const deps = {
    names,
    redactor,
    driver: new SimulatedDriver(),
    output,
    signal: new AbortController().signal,
  };
  const { scorecard } = await runCheck({ ...plan, installed }, deps);
  const rows = scorecard.deployments.map(({ name, results }) => [
    name,
    results.map(({ outcome }) => outcome).join(" "),
  ]);
  return {
    changed: installed.filter((each) => !plan.installed.includes(each)).length,
    outcomes: Object.fromEntries(rows),
  };
}

test("no outcome depends on a readiness delay that check leaves out", async () => {
  const written = await resultsOf((manifests) => manifests);
  const adapted = await resultsOf((manifests) => withoutReadinessDelays(manifests, () => true));
  expect(adapted).toEqual({ changed: 6, outcomes: written.outcomes });
  expect(adapted.outcomes).toMatchObject({
    sound: "pass pass pass pass pass skipped",
    alone: "pass fail pass fail fail skipped",
    "alone-without-surge": "pass fail fail fail fail skipped",
    recreated: "pass pass fail pass pass skipped",
  });
});
