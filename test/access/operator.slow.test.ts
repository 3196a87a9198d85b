// The example of docs/tutorials/test-an-operator.md, beyond what that page does with it.
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { drillWorkspace, WEB_APP } from "../drills/workspace.ts";
import { TestCluster } from "../support/cluster.ts";
import { apiClient } from "../support/api.ts";
import { PROJECT } from "../support/programs.ts";
import { nodeReadyIs, SPARINGLY, waitFor } from "../support/wait.ts";

const file = (name) => join(PROJECT, "examples/operator", name);

test("its drill passes, and each API fault struck the operator", async () => {
  const { code, stdout, record } = await drillWorkspace(file("operator.drill.yaml")).run();
  expect(code, stdout).toBe(0);
  const struck = [{ peer: expect.stringMatching(/^pod\/website-operator-/) }];
  expect(record.timeline.rules).toMatchObject([
    { verb: "expire", hits: struck },
    { verb: "reject", hits: struck },
  ]);
});

test("after its leader's node has died, the other replica reconciles and its webhook still refuses", async () => {
  const cluster = new TestCluster();
  onTestFinished(() => cluster.dispose());
  await cluster.kubedrill("up", "-f", file("cluster.yaml"), "--speed", "10");
  cluster.api = apiClient(cluster.kubeconfig);
  await cluster.kubectl("apply", "-f", file("operator.yaml"));
  await cluster.kubectl("rollout", "status", "deploy/website-operator");
  await waitFor("the webhook", () => cluster.kubectl("apply", "-f", file("website.yaml")), SPARINGLY);
  const path = "/apis/example.com/v1/namespaces/default/websites/hello";
  const reconcilerOf = (generation) =>
    waitFor(`generation ${generation}`, async () => {
      const { status } = JSON.parse((await cluster.api.send(path)).body);
      return status?.observedGeneration === generation && status.reconciledBy;
    });
  const scale = (replicas) =>
    cluster.tryKubectl(
      "patch",
      "website/hello",
      "--type=merge",
      "-p",
      JSON.stringify({ spec: { replicas } }),
    );

  const first = await reconcilerOf(1);
  const { nodeName } = (await cluster.api.get("pods", first, "default")).spec;
  await cluster.kubedrill("kill", `node/${nodeName}`);
  await nodeReadyIs(cluster, nodeName, "Unknown");
  await waitFor(
    "a refusal",
    async () => (await scale(6)).stderr.includes("a Website has at most 5 replicas"),
    SPARINGLY,
  );
  await waitFor("a change", async () => (await scale(3)).code === 0, SPARINGLY);
  expect(await reconcilerOf(2)).not.toBe(first);
  expect((await cluster.api.get("deployments", "hello", "default")).spec.replicas).toBe(3);
});

test("an API fault that strikes no request proves nothing", async () => {
  const steps = [{ reject: { target: "sa/default", share: "100%" } }, { wait: "1s" }];
  const { code, stdout } = await drillWorkspace({ ...WEB_APP, steps, expect: [{ restarts: 0 }] }).run();
  expect(code, stdout).toBe(3);
  expect(stdout).toMatch(/reject sa\/default.*no request/);
});
