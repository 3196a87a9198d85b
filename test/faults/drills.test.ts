// Faults on traffic in drills: what is refused before a cluster starts, and what a verdict says.
import { expect, test } from "vitest";
import { findDelayMechanism } from "#netfilter/shaping";
import { runProgram } from "#toolbox/programs";
import { drillWorkspace } from "../drills/workspace.ts";
import { deployment, envOf, service, webContainer } from "../support/objects.ts";

const app = (name, env = {}) => [
  deployment(name, { replicas: 1, container: webContainer({ env: envOf(env) }) }),
  service(name),
];
const MANIFESTS = [
  ...app("web", { KUBEDRILL_REQUEST_NEEDS: "db", KUBEDRILL_DEPENDENCY_TIMEOUT: "300ms" }),
  ...app("db"),
];

test.each([
  [{ isolation: "none" }, {}, { kill: "dns" }, "with --isolation none, pods have no network of their own"],
  [{}, { KUBEDRILL_NFT: "/bin/false" }, { partition: "svc/db" }, "acting on packets needs nftables"],
  [{ nodes: 0, hollowNodes: 1 }, {}, { partition: "svc/db" }, "the cluster has only hollow nodes"],
  [
    { hollowNodes: 1 },
    {},
    { partition: { target: "svc/db", from: "node/hollow-1" } },
    "node/hollow-1 is hollow",
  ],
])("a cluster of %j %j refuses %j before it starts", async (cluster, env, step, reason) => {
  const workspace = drillWorkspace({
    cluster,
    manifests: MANIFESTS,
    steps: [step],
    expect: [{ restarts: 0 }],
  });
  Object.assign(workspace.env, env);
  const { code, stdout, stderr } = await workspace.run();
  expect([code, stdout, workspace.clusters()]).toEqual([2, "", []]);
  expect(stderr).toMatch(
    new RegExp(`test.drill.yaml:\\d+: step "${Object.keys(step)[0]}" is refused: ${reason}`),
  );
});

test("a report names the link that failed requests, and a fault that struck nothing earns no pass", async () => {
  const { record, stdout } = await drillWorkspace({
    cluster: { nodes: 1 },
    manifests: MANIFESTS,
    steps: [
      { phase: "struck" },
      { partition: { target: "svc/db", from: "deploy/web" } },
      { load: { target: "svc/web", rate: 5, duration: "1s", timeout: "20s" } },
      { expect: { errorRate: { atMost: "1%" } } },
      { heal: { target: "svc/db", from: "deploy/web" } },
      { phase: "missed" },
      { delay: { target: "svc/web", by: "1s", from: "deploy/db" } },
      { expect: { restarts: 0 } },
    ],
  }).run();
  expect(record.checks[0].observed, stdout).toContain("100%");
  expect(stdout).toContain("The pods need the link between deploy/web and svc/db, which had a fault");
  expect(record.checks[0].advice).toMatchObject([
    { because: "Its requests wait for calls over a faulty link" },
  ]);
  expect(record.checks[1]).toMatchObject({
    outcome: "inconclusive",
    doubt: expect.stringContaining('"delay svc/web by 1s from deploy/db" struck no packet'),
  });
  expect(record.timeline.rules.map(({ verb, hits, toMs }) => [verb, hits.length, toMs > 0])).toEqual([
    ["partition", 1, true],
    ["delay", 0, false],
  ]);
  const mechanism = await findDelayMechanism((command) => runProgram(["unshare", "-Ur", ...command]));
  expect(record.warnings.some((warning) => warning.includes("no netem"))).toBe(mechanism === "tun");
});
