import { expect, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { IDLE, isReady, nameOf, shellContainer } from "../support/objects.ts";
import { Space } from "../support/space.ts";
import { readyPods, waitFor } from "../support/wait.ts";
import { listed, statusIs, workload } from "./workload.ts";

const cluster = useCluster({ speed: 10, nodes: [{ name: "tight", disk: "20Mi" }, { name: "spare" }] });

test("a node short of disk evicts a pod despite its budget, and the replacement goes elsewhere", async () => {
  const container = shellContainer(IDLE, { volumeMounts: [{ name: "cache", mountPath: "/cache" }] });
  const podSpec = { volumes: [{ name: "cache", emptyDir: {} }] };
  await cluster.kubectl("cordon", "spare");
  const space = await Space.of(cluster, workload("Deployment", "web", { container, podSpec }));
  await space.kubectl("create", "pdb", "web", "--selector=app=web", "--min-available=1");
  const name = nameOf((await readyPods(cluster, space.name, 1))[0]);
  const budget = await statusIs(
    space,
    "podDisruptionBudgets",
    "web",
    ({ currentHealthy }) => currentHealthy === 1,
  );
  expect(budget.status.disruptionsAllowed).toBe(0);
  await cluster.kubectl("uncordon", "spare");

  // The eviction may end the command before it returns.
  await cluster.tryKubectl(
    "exec",
    "-n",
    space.name,
    name,
    "--",
    "dd",
    "if=/dev/urandom",
    "of=/cache/data",
    "bs=1M",
    "count=19",
  );
  expect((await space.finished(name)).status).toMatchObject({ phase: "Failed", reason: "Evicted" });
  const successor = await waitFor("a replacement", async () => (await listed(space, "pods")).find(isReady));
  expect(successor.spec.nodeName).toBe("spare");
});
