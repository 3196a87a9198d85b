import { test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { expectGeneratedToMatch } from "./suite.ts";

const cluster = useCluster({ nodes: 1 });

test("random pods fit the nodes that Kubernetes finds, and are refused in its words", async () => {
  await cluster.kubedrill("node", "remove", "node-1");
  await expectGeneratedToMatch(cluster, "placements");
});
