// `why` on the sample app, with the statuses and readings that a whole cluster gives.
import { join } from "node:path";
import { expect, test } from "vitest";
import { realSeconds } from "#base/time";
import { drillFolder } from "#drill/file/drill-folder.fixtures";
import { runDrill } from "#drill/run/run-drill";
import { inject } from "#driver/inject";
import { diagnoseLive } from "#driver/snapshot";
import { SimulatedDriver } from "../../simulator/driver/simulated-driver.ts";
import { PROJECT } from "../support/programs.ts";

const { read } = drillFolder();

test("the sample has no finding while it is healthy, and a hang has one only while it lasts", async () => {
  const seen = [];
  const script = async ({ context }) => {
    const subject = { kind: "Deployment", namespace: "demo", name: "web" };
    const askAfter = async (seconds) => {
      await context.clock.sleep(realSeconds(seconds));
      seen.push((await diagnoseLive(context, subject)).findings.map(({ cause }) => cause));
    };
    const injectIntoOne = (type) =>
      inject(
        { namespace: "demo", target: "deploy/web", fault: { type }, count: 1 },
        context.api,
        context.control,
      );
    for (const seconds of [0, 20, 70]) await askAfter(seconds);
    await injectIntoOne("hang");
    await askAfter(0);
    await injectIntoOne("clear");
    await askAfter(0);
  };
  const drill = { manifests: [join(PROJECT, "deploy/sample-app.yaml")], expect: [{ nodes: 3 }] };
  const record = await runDrill(read(JSON.stringify(drill))[0], {
    driver: new SimulatedDriver(),
    signal: new AbortController().signal,
    remark() {},
    script,
  });
  expect(record.error).toBeUndefined();
  expect(seen).toEqual([[], [], [], ["hang"], []]);
});
