// A pass is earned, and a failure is real. Each case here has one right outcome on any host.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { deployment, envOf, httpProbe, service, shellContainer, webContainer } from "../support/objects.ts";
import { processTree } from "../support/processes.ts";
import { waitFor } from "../support/wait.ts";
import { drillWorkspace } from "./workspace.ts";

const ONE_NODE = { nodes: 1 };
const lone = (name, more) => deployment(name, { replicas: 1, ...more });
const outcomes = ({ checks }) => checks.map(({ phase = "end", outcome }) => `${phase}: ${outcome}`);

test("no step leaves the state from before it to be judged", async () => {
  const of = (name) => `deploy/${name}`;
  const probed = webContainer({ readinessProbe: httpProbe("/ready", { failureThreshold: 2 }) });
  const { code, record, stdout } = await drillWorkspace({
    cluster: ONE_NODE,
    manifests: [
      lone("crashed"),
      lone("unprobed", { container: webContainer({ readinessProbe: undefined }) }),
      lone("unready", { container: probed }),
      lone("scaled"),
      lone("deleted"),
      lone("recreated", { strategy: { type: "Recreate" } }),
    ],
    steps: [
      { phase: "crash" },
      { inject: { target: of("crashed"), fault: "crash" } },
      { inject: { target: of("unprobed"), fault: "crash" } },
      { wait: { ready: of("crashed") } },
      {
        expect: ["crashed", "unprobed"].flatMap((name) => [
          { leastAvailable: { of: of(name), atLeast: 1 } },
          { restarts: { of: of(name), atMost: 0 } },
        ]),
      },
      { phase: "unready" },
      { inject: { target: of("unready"), fault: "unready" } },
      { expect: { leastAvailable: { of: of("unready"), atLeast: 1 } } },
      { phase: "scale" },
      { scale: { target: of("scaled"), replicas: 0 } },
      {
        expect: [
          { pods: { of: of("scaled"), state: "ready", equals: 0 } },
          { field: { of: of("scaled"), path: "status.readyReplicas", equals: 0 } },
        ],
      },
      { phase: "delete" },
      { delete: of("deleted") },
      { expect: { pods: { of: of("deleted"), state: "ready", equals: 0 } } },
      { phase: "node" },
      { kill: "node/node-1" },
      { start: "node/node-1" },
      { wait: { ready: of("recreated") } },
      { expect: { restarts: { of: of("recreated"), equals: 1 } } },
      { phase: "last" },
      { restart: of("recreated") },
    ],
    expect: [{ ready: of("recreated") }, { events: { of: of("recreated"), reason: "SuccessfulCreate" } }],
  }).run();
  expect(outcomes(record), stdout).toEqual([
    ...Array(4).fill("crash: fail"),
    "unready: fail",
    "scale: pass",
    "scale: pass",
    "delete: pass",
    "node: pass",
    "end: pass",
    "end: pass",
  ]);
  expect(code).toBe(1);
  expect(stdout).toContain("→ replicas: Raise spec.replicas to 2.");
});

test("a wait ends at once on a failed Job, and the reports keep its log without a Secret's value", async () => {
  const env = [{ name: "TOKEN", valueFrom: { secretKeyRef: { name: "keys", key: "token" } } }];
  const container = shellContainer('echo "no such table, with $TOKEN"; exit 3', { env });
  const spec = { backoffLimit: 0, template: { spec: { restartPolicy: "Never", containers: [container] } } };
  const { code, stdout, stderr } = await drillWorkspace({
    cluster: ONE_NODE,
    manifests: [
      { apiVersion: "v1", kind: "Secret", metadata: { name: "keys" }, stringData: { token: "s3cr3t-value" } },
      { apiVersion: "batch/v1", kind: "Job", metadata: { name: "migrate" }, spec },
    ],
    steps: [{ wait: { ready: "job/migrate", timeout: "1h" } }],
  }).run("-o", "json");
  expect(code).toBe(1);
  expect(stderr).toContain("it cannot be met, as the Job has failed");
  const reports = Object.values(JSON.parse(stdout).runs[0].files).map((file) => readFileSync(file, "utf8"));
  for (const text of [stderr, ...reports]) {
    expect(text).toContain("no such table, with [a Secret");
    expect(text).not.toContain("s3cr3t-value");
  }
});

test("a fault that struck no pod, and a rule that missed its image, earn no pass", async () => {
  const { code, record } = await drillWorkspace({
    cluster: {
      nodes: [{ name: "node-1" }, { name: "node-2", taints: [{ key: "spare", effect: "NoSchedule" }] }],
      images: [
        { match: "example.com/shpo", command: ["false"] },
        { match: "example.com/billing", command: ["false"] },
      ],
    },
    manifests: [lone("web", { container: webContainer({ image: "example.com/shop:1" }) })],
    steps: [{ kill: "node/node-2" }],
    expect: [{ leastAvailable: 1 }],
  }).run();
  expect(code).toBe(3);
  expect(record.checks).toMatchObject([
    { outcome: "inconclusive", doubt: expect.stringContaining("struck no pod") },
  ]);
  expect(record.doubts).toEqual([
    expect.stringMatching(/example.com\/shpo matched nothing, and example.com\/shop:1 ran as a stand-in/),
  ]);
  expect(record.warnings).toEqual([
    expect.stringMatching(/billing matched nothing; the nearest image is example.com\/shop:1/),
  ]);
});

test("a generated name that never existed is a mistake", async () => {
  const { code, record } = await drillWorkspace({
    cluster: ONE_NODE,
    manifests: [lone("web")],
    expect: [{ gone: "pod/web-12345" }],
  }).run();
  expect([code, record.error]).toEqual([2, expect.stringContaining("pod/web-12345 never existed")]);
});

test("an error is traced to the database whose node is dead", async () => {
  const on = (node) => ({ nodeSelector: { "kubernetes.io/hostname": node } });
  const container = webContainer({
    env: envOf({ KUBEDRILL_REQUEST_NEEDS: "db:80/", KUBEDRILL_DEPENDENCY_TIMEOUT: "200ms" }),
  });
  const { stdout } = await drillWorkspace({
    cluster: { nodes: 2 },
    manifests: [
      lone("api", { container, podSpec: on("node-1") }),
      service("api"),
      lone("db", { podSpec: on("node-2") }),
      service("db"),
    ],
    steps: [{ kill: "node-of/deploy/db" }, { load: { target: "svc/api", rate: 10, duration: "1s" } }],
    expect: [{ failedRequests: 0 }],
  }).run();
  expect(stdout).toMatch(
    /deployment\/api calls service\/db, where db-\S+ of deployment\/db was on a dead node: node-2 was killed/,
  );
});

test("a host that stalls during a recovery makes it inconclusive, and no failure", async () => {
  const workspace = drillWorkspace({
    cluster: ONE_NODE,
    manifests: [lone("web", { container: webContainer({ env: envOf({ KUBEDRILL_STARTUP: "2s" }) }) })],
    steps: [{ delete: { target: "deploy/web", pods: 1 } }, { wait: { ready: "deploy/web" } }],
    expect: [{ timeToRecover: "5s" }],
  });
  const run = workspace.start();
  await waitFor("the recovery", () => run.output.includes("wait until"));
  const { pid } = JSON.parse(
    readFileSync(join(workspace.home, workspace.clusters()[0], "supervisor.json"), "utf8"),
  );
  const pids = new Set([run.pid, ...processTree(pid).map((each) => each.pid)]);
  const signalAll = (signal) => {
    for (const each of pids) {
      try {
        process.kill(each, signal);
      } catch {
        // A helper of the runtime has ended meanwhile.
      }
    }
  };
  const stoppedMs = Date.now();
  signalAll("SIGSTOP");
  await waitFor("the stall to outlast the bound", () => Date.now() - stoppedMs > 6000).finally(() =>
    signalAll("SIGCONT"),
  );

  expect(await run.exited).toBe(3);
  expect(workspace.records()[0].checks).toMatchObject([
    { outcome: "inconclusive", doubt: expect.stringContaining("the host was busy") },
  ]);
});
