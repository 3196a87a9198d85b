import { expect, onTestFinished, test } from "vitest";
import { isPodReady } from "#kube/pods";
import { deployments, events, pods } from "#kube/resources";
import { SimulatedCluster } from "./cluster.ts";

const WEB = {
  metadata: { name: "web", namespace: "default" },
  spec: {
    replicas: 3,
    selector: { matchLabels: { app: "web" } },
    template: { metadata: { labels: { app: "web" } }, spec: { containers: [{ name: "app", image: "app" }] } },
  },
};

async function withWeb(seed = 1) {
  const cluster = await SimulatedCluster.start({ settings: { seed } });
  onTestFinished(() => cluster.stop());
  await cluster.run(cluster.client.api.create(deployments, WEB));
  await cluster.clock.advance(2000);
  return cluster;
}

const podsOf = (cluster) => cluster.client.informers.of(pods).list();
const readyNodes = (cluster) =>
  podsOf(cluster)
    .filter(isPodReady)
    .map(({ spec }) => spec.nodeName)
    .sort();

test("a Deployment gets ready pods on every node", async () => {
  expect(readyNodes(await withWeb())).toEqual(["node-1", "node-2", "node-3"]);
});

test("the pods of a dead node are replaced after Kubernetes' five minutes, and not before", async () => {
  const cluster = await withWeb();
  for (const name of ["node-agent/node-1", "container-runtime/node-1"]) cluster.component(name).kill();
  await cluster.clock.advance(300_000);
  expect(readyNodes(cluster)).toEqual(["node-2", "node-3"]);
  await cluster.clock.advance(70_000);
  expect(readyNodes(cluster)).toHaveLength(3);
});

test.each(["etcd-store", "api-server", "nats", "controllers/1", "scheduler/1", "node-agent/node-2"])(
  "the cluster goes on after %s is killed and started",
  async (name) => {
    const cluster = await withWeb();
    cluster.component(name).kill();
    await cluster.clock.advance(5000);
    await cluster.run(cluster.component(name).start());
    await cluster.run(cluster.client.api.patch(deployments, WEB.metadata, { spec: { replicas: 6 } }));
    await cluster.clock.advance(30_000);
    expect(readyNodes(cluster)).toHaveLength(6);
  },
);

test("a paused leader is replaced, and restarts as a standby once it is resumed", async () => {
  const cluster = await withWeb();
  const [first, second] = [cluster.component("controllers/1"), cluster.component("controllers/2")];
  first.pause();
  await cluster.clock.advance(20_000);
  expect(second.isLeading).toBe(true);
  first.resume();
  await cluster.clock.advance(20_000);
  expect(first).toMatchObject({ isLeading: false, restarts: 1 });
});

test("one seed gives the same objects and events, to the last name, UID and timestamp", async () => {
  async function history(seed) {
    const cluster = await withWeb(seed);
    cluster.component("controllers/1").kill();
    await cluster.run(cluster.client.api.delete(pods, podsOf(cluster)[0].metadata));
    await cluster.clock.advance(60_000);
    return Promise.all([pods, events].map((resource) => cluster.run(cluster.client.api.list(resource))));
  }
  const first = await history(1);
  expect(await history(1)).toEqual(first);
  expect(await history(2)).not.toEqual(first);
});
