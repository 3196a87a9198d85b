import { startCluster, type Cluster } from "kubedrill";
import { afterAll, beforeAll, expect, test } from "vitest";

let cluster: Cluster;

beforeAll(async () => {
  cluster = await startCluster({ nodes: 2 });
  // cluster.kubeconfig is for your own client, operator or kubectl.
  await cluster.apply("deploy/sample-app.yaml");
  await cluster.settled("demo/deploy/web");
}, 120_000);

afterAll(() => cluster?.dispose());

test("the app keeps serving while its control plane is dead", async () => {
  await cluster.fault("kill", "api-server");
  const result = await cluster.load("svc/web", { namespace: "demo", rate: 10, duration: "2s" });
  await cluster.mend("start", "api-server");
  expect(result).toMatchObject({ sent: 20, failed: 0 });
}, 60_000);

test("a crashed container is restarted", async () => {
  await cluster.inject("demo/deploy/web", "crash", { count: 1 });
  await cluster.step({ wait: { restarts: { atLeast: 1 } } });
  await expect(cluster.step({ expect: { restarts: 0 } })).rejects.toThrow("restarts at most 0: 1");
}, 60_000);
