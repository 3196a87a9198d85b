// The cluster on an etcd and a NATS in containers, which are restarted under it.
import { afterAll, beforeAll, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import { deployment, nameOf, service } from "../support/objects.ts";
import { freshUsageSample, readyPods, routedTo } from "../support/wait.ts";
import { acknowledgedWrites } from "../support/writes.ts";
import { startEtcd, startNats } from "./servers.ts";

const cluster = new TestCluster();
const servers = {};
let firstPod;
let replicas = 1;

const up = () =>
  cluster.up({ nodes: 1, metricsResolution: "1s" }, "--store", servers.etcd.url, "--nats", servers.nats.url);

beforeAll(async () => {
  servers.etcd = await startEtcd();
  servers.nats = await startNats();
  await up();
  await cluster.apply("web", deployment("web", { replicas }), service("web"));
  [firstPod] = await readyPods(cluster, "web", replicas);
  await routedTo(cluster, "web", [firstPod]);
});

afterAll(async () => {
  await cluster.dispose().finally(() => Promise.all(Object.values(servers).map(({ remove }) => remove())));
});

/** A new pod that gets requests took the controllers, the scheduler, the agent and the proxy. */
async function growsByOnePod() {
  await cluster.kubectl("scale", "-n", "web", "deploy/web", `--replicas=${++replicas}`);
  await routedTo(cluster, "web", await readyPods(cluster, "web", replicas));
}

test("keeps its objects in the container, and runs no store or bus of its own", async () => {
  expect(await servers.etcd.namesUnder("/kubedrill/objects/pods/web")).toEqual([nameOf(firstPod)]);
  const { components } = await cluster.status();
  expect(components.filter(({ name }) => name === "nats" || name === "etcd-store")).toEqual([]);
  await freshUsageSample(cluster, "node-1");
});

test.for([
  { names: ["nats"], signal: "SIGKILL" },
  { names: ["etcd"], signal: "SIGKILL" },
  { names: ["etcd", "nats"], signal: "SIGTERM" },
])("$signal and a restart of $names lose no acknowledged write, and the cluster goes on", async (outage) => {
  const namespace = outage.names.join("-");
  const struck = outage.names.map((name) => servers[name]);
  const ledger = await acknowledgedWrites(cluster, namespace);
  await ledger.writeMore(10);

  let isBack = false;
  const writing = ledger.writeUntil("a write after the restart", () => isBack);
  await Promise.all(struck.map((server) => server.end(outage.signal)));
  if (struck.includes(servers.etcd)) expect(await ledger.write()).toBe(503);
  else await growsByOnePod();
  expect(await cluster.load("web", "svc/web", { rate: 20, duration: "1s" })).toMatchObject({ ok: 20 });
  await Promise.all(struck.map((server) => server.restart()));
  isBack = true;
  await writing;

  const stored = await servers.etcd.namesUnder(`/kubedrill/objects/configmaps/${namespace}`);
  expect(ledger.missingFrom(stored)).toEqual([]);
  await ledger.watcherCatchesUp();
  await growsByOnePod();
  await freshUsageSample(cluster, "node-1");
  const { status } = await cluster.api.get("pods", nameOf(firstPod), "web");
  expect(status.containerStatuses).toMatchObject([{ ready: true, restartCount: 0 }]);
  const { components } = await cluster.status();
  expect(components.find(({ name }) => name === "api-server").restarts).toBe(0);
});

test("a kept cluster outlasts a restart of both while it is down, and down erases it", async () => {
  await cluster.kubedrill("down", "--keep");
  await Promise.all(Object.values(servers).map((server) => server.restart()));
  await up();
  expect((await cluster.api.list("pods", "web")).map(nameOf)).toContain(nameOf(firstPod));
  await cluster.kubedrill("down");
  expect(await servers.etcd.namesUnder("/kubedrill")).toEqual([]);
});
