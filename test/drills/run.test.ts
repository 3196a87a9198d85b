// Other tests share the host, which can make any verdict inconclusive. So these read the checks.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseRecord } from "#record/read-record";
import { testFolder } from "../support/folders.ts";
import { processTree, survivorsOf } from "../support/processes.ts";
import { waitFor } from "../support/wait.ts";
import { WEB_APP, drillWorkspace } from "./workspace.ts";

const outcomes = ({ checks }) => checks.map(({ outcome }) => outcome);
const app = { ...WEB_APP, cluster: { nodes: 1 } };

test("a drill records what its steps did, through an outage and a delay of the API server", async () => {
  const series = join(testFolder(), "rates.csv");
  writeFileSync(series, "time,rpm\n0,1200\n0.5,\n1,1.2 K\n");
  const workspace = drillWorkspace({
    ...app,
    steps: [
      { inject: { target: "deploy/web", fault: "crash", count: 1 } },
      { wait: { restarts: { atLeast: 1 } } },
      { kill: "api-server" },
      { load: { target: "svc/web", series } },
      { start: "api-server" },
      { delay: { target: "api-server", by: "60s" } },
      { scale: { target: "deploy/web", replicas: 3 } },
      { heal: "api-server" },
      { wait: { ready: "deploy/web" } },
    ],
    expect: [
      { restarts: { equals: 1 } },
      { mostReplicas: { equals: 3 } },
      { events: "StandIn" },
      { leastAvailable: 3 },
    ],
  });
  const { record, stderr } = await workspace.run();
  const remark = `${series}:3: no rate in 1 row, so the rate runs straight from 0 to 1`;
  expect([stderr, record.warnings]).toEqual([`${remark}\n`, [remark]]);
  expect(outcomes(record)).toEqual(["pass", "pass", "pass", "fail"]);
  const { faults, loads, pods, steps } = record.timeline;
  const restarted = pods.find(({ containers }) => containers[0].restartsAtMs.length > 0);
  expect(steps[0].injected).toEqual({ fault: "crash", pods: [restarted.name] });
  expect(parseRecord(Buffer.from(JSON.stringify(record)), "run.json")).toEqual(record);
  expect(faults.map(({ verb }) => verb)).toEqual(["inject crash", "kill", "start", "delay", "heal"]);
  expect(faults.at(-1).components).toContain("node-agent/node-1");
  expect(loads[0].seconds.reduce((total, { sent }) => total + sent, 0)).toBe(20);
  expect(pods.map(({ states }) => states.at(-1).state)).toEqual(["ready", "ready", "ready"]);
  expect(pods[0].containers[0]).toMatchObject({
    program: "stand-in",
    usage: expect.arrayContaining([expect.anything()]),
  });
  expect(workspace.clusters()).toEqual([]);
});

test("reports size the user's own program, and say what held up a wait that timed out", async () => {
  const server = `const held = Buffer.alloc(100 << 20, 1);
    require("http").createServer((_, reply) => reply.end(String(held.length))).listen(8080)`;
  const containers = [{ name: "web", resources: { requests: { cpu: 9 } } }];
  const workspace = drillWorkspace({
    ...WEB_APP,
    variables: { replicas: 1 },
    cluster: { nodes: 1, images: [{ match: "example.com/web", command: [process.execPath, "-e", server] }] },
    steps: [
      { load: { target: "svc/web", rate: 5, duration: "1s" } },
      { patch: { target: "deploy/web", with: { spec: { template: { spec: { containers } } } } } },
      { wait: { events: "FailedScheduling" } },
      { wait: { ready: "deploy/web", timeout: "8s" } },
    ],
  });
  const [{ checks, standIns, sizings, files }] = JSON.parse((await workspace.run("-o", "json")).stdout).runs;
  const [page, junit] = [files.page, files.junit].map((file) => readFileSync(file, "utf8"));

  expect(checks[0].diagnosis.findings[0].cause).toBe("no-fitting-node");
  for (const report of [page, junit]) expect(report).toContain("Lower resources.requests.cpu from 9");

  expect([standIns, sizings.length]).toEqual([[], 1]);
  const mebibytes = sizings[0].suggested.requests.memoryBytes / 2 ** 20;
  expect(mebibytes).toBeGreaterThan(115);
  expect(mebibytes).toBeLessThan(200);
  expect(page).toContain(`none → ${mebibytes}Mi`);
});

test("a step that the cluster refuses ends the run with its line, and is no verdict", async () => {
  const steps = [{ patch: { target: "deploy/web", with: { spec: { replicas: -1 } } } }];
  const workspace = drillWorkspace({ ...app, steps, expect: [{ restarts: 0 }] });
  const { code, record, stdout } = await workspace.run("-o", "json");
  expect(code).toBe(2);
  const { exitCode, runs } = JSON.parse(stdout);
  expect([exitCode, runs[0].error]).toEqual([2, record.error]);
  expect(readFileSync(runs[0].files.junit, "utf8")).toContain('errors="1"');
  expect(record).toMatchObject({
    verdict: "error",
    checks: [],
    error: expect.stringMatching(/drill.yaml:7: .*spec.replicas/),
  });
});

test("a mistake in the file starts nothing", async () => {
  const workspace = drillWorkspace({ ...app, steps: [{ kil: "nats" }] });
  const { code, stderr } = await workspace.run();
  expect([code, workspace.clusters()]).toEqual([2, []]);
  expect(stderr).toMatch(/^kubedrill: \S+test.drill.yaml:7: kil is not a known key; did you mean kill\?\n$/);
});

test.for(["SIGINT", "SIGKILL"])(
  "%s in the middle of a drill leaves no process and no cluster",
  async (signal) => {
    const steps = [
      { load: { target: "svc/web", rate: 5 } },
      { pause: "api-server" },
      { restart: "deploy/web" },
    ];
    const workspace = drillWorkspace({ ...app, steps, expect: [{ restarts: 0 }] });
    const run = workspace.start();

    await waitFor("the step that hangs", () => run.output.includes("restart deploy/web"));
    const { pid } = JSON.parse(
      readFileSync(join(workspace.home, workspace.clusters()[0], "supervisor.json"), "utf8"),
    );
    const processes = processTree(pid);
    expect(processes.length).toBeGreaterThan(10);

    const code = await run.stop(signal);
    await waitFor(
      "the cluster to go",
      () => survivorsOf(processes).length + workspace.clusters().length === 0,
    );
    if (signal === "SIGINT")
      expect([code, workspace.records()[0].error]).toEqual([2, "the run was interrupted"]);
  },
);
