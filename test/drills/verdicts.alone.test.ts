import { expect, test } from "vitest";
import { WEB_APP, drillWorkspace } from "./workspace.ts";

test("a matrix runs a drill for each setting, and one failure makes the exit code 1", async () => {
  const workspace = drillWorkspace({
    ...WEB_APP,
    cluster: { nodes: 1 },
    matrix: { replicas: [1, 2] },
    steps: [{ delete: { target: "deploy/web", pods: 1 } }, { wait: { ready: "deploy/web" } }],
    expect: [{ leastAvailable: 1 }],
  });
  expect((await workspace.run()).code).toBe(1);
  expect(workspace.records().map(({ matrix, verdict }) => [matrix.replicas, verdict])).toEqual([
    [1, "fail"],
    [2, "pass"],
  ]);
});

test("load that the host cannot send is inconclusive, with exit code 3", async () => {
  const { code, record } = await drillWorkspace({
    ...WEB_APP,
    cluster: { nodes: 1 },
    steps: [{ load: { target: "svc/web", rate: 50_000, duration: "300ms", timeout: "1s" } }],
    expect: [{ failedRequests: 0 }],
  }).run();
  expect([code, record.verdict]).toEqual([3, "inconclusive"]);
  expect(record.checks[0].doubt).toMatch(/too busy to keep the schedule|could not keep up/);
});
