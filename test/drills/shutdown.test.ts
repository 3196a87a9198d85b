import { expect, test } from "vitest";
import { deployment, onNode, pod, scriptedContainer, service, webContainer } from "../support/objects.ts";
import { drillWorkspace } from "./workspace.ts";

test("a drill shuts down and reclaims real and hollow nodes, and its report says which requests that failed", async () => {
  const container = webContainer({ lifecycle: { preStop: { sleep: { seconds: 1 } } } });
  const real = { nodeSelector: { pool: "real" } };
  const node = { labels: { pool: "real" }, shutdownGracePeriod: "3s" };
  const load = { load: { target: "svc/web", rate: 100, timeout: "1s" } };
  const workspace = drillWorkspace({
    cluster: {
      routingDelay: "300ms",
      nodes: [node, node, { ...node, name: "hollow", hollow: true, labels: {} }],
    },
    manifests: [
      deployment("web", { replicas: 2, container, podSpec: real }),
      service("web"),
      pod("deaf", scriptedContainer({ ON_SIGTERM: "ignore" }), onNode("hollow")),
    ],
    steps: [
      { phase: "shutdown" },
      load,
      { shutdown: "node-of/deploy/web" },
      { shutdown: "node/hollow" },
      { wait: { ready: "deploy/web" } },
      { stopLoad: "all" },
      {
        expect: [
          { field: { of: "pod/deaf", path: "status.reason", equals: "Terminated" } },
          { nodes: { equals: 1 } },
          { failedRequests: 0 },
        ],
      },
      { phase: "reclaim" },
      { start: "node-of/deploy/web" },
      { shutdown: { target: "node-of/deploy/web", notice: "4s" } },
      { start: "node-of/deploy/web" },
      { wait: { ready: "deploy/web" } },
      { expect: [{ events: { reason: "SpotReclaim" } }, { nodes: { equals: 2 } }] },
    ],
  });
  const { record, stdout } = await workspace.run();

  expect(
    record?.timeline.faults.map(({ verb }) => verb),
    stdout,
  ).toEqual([
    ...["shutdown", "shutdown", "power-off", "power-off", "start"],
    ...["shutdown", "power-off", "start"],
  ]);
  const failed = record.checks.filter(({ outcome }) => outcome !== "pass");
  expect(
    failed.map(({ expected }) => expected),
    stdout,
  ).toEqual([expect.stringContaining("failed request")]);
  expect(stdout).toContain("They went to pods that their node's shutdown ended");
  expect(stdout).toContain("A sleep alone does not help");
});
