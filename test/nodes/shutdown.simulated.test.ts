import { expect, test } from "vitest";
import { deployment, isFinished, isReady, scriptedContainer } from "../support/objects.ts";
import { useSimulatedCluster } from "../support/simulated-cluster.ts";
import { readyPods } from "../support/wait.ts";

const cluster = useSimulatedCluster({ nodes: 2 });

test("a pod on a node that shuts down is ready until it ends, and only then replaced", async () => {
  const container = scriptedContainer({ ON_SIGTERM: "ignore" });
  await cluster.apply("web", deployment("web", { replicas: 1, container }));
  const [{ metadata, spec }] = await readyPods(cluster, "web", 1);
  void cluster.simulator.component(`node-agent/${spec.nodeName}`).handlerOf("shutDownNode")(0);

  await cluster.passSeconds(19);
  expect((await cluster.api.list("pods", "web")).map(isReady)).toEqual([true]);
  expect((await cluster.api.list("events", "web")).map(({ reason }) => reason)).not.toContain("NodeNotReady");

  await cluster.passSeconds(3);
  expect(isFinished(await cluster.api.get("pods", metadata.name, "web"))).toBe(true);
  const replacements = (await cluster.api.list("pods", "web")).filter(isReady);
  expect(replacements.map((pod) => pod.spec.nodeName === spec.nodeName)).toEqual([false]);
});
