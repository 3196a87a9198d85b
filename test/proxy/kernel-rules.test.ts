// Services as rules in the kernel. The parity scenarios compare much more of this with kube-proxy.
import { connect } from "node:net";
import { beforeAll, expect, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { conditionOf, isReady, nameOf } from "../support/objects.ts";
import { nodeReadyIs, podWhen, readyPods, waitFor } from "../support/wait.ts";
import { callFromHost, clientPod, outcomesFrom, serverPod, serviceOf } from "./callers.ts";

const NS = "shop";
const PATIENTLY = { timeout: 60_000, interval: 300 };
const cluster = useCluster({ nodes: ["a", "b", "a"].map((zone) => ({ zone })) });
const ips = {};
const outcomes = (...args) => outcomesFrom(cluster, NS, ...args);
const seeing = (client, ...pods) => pods.map((name) => `${name} ${ips[client]}`);

beforeAll(async () => {
  const hostPort = { ports: [{ name: "http", containerPort: 8080, hostPort: 7080 }] };
  await cluster.apply(
    NS,
    serviceOf("web", "near", { trafficDistribution: "PreferClose" }),
    serviceOf("web", "local", { type: "NodePort", externalTrafficPolicy: "Local" }),
    serviceOf("web", "web"),
    serviceOf("db", "db"),
    serverPod("web", "one", "node-1", hostPort),
    serverPod("web", "two", "node-2"),
    serverPod("db", "db", "node-2"),
    clientPod("client", "node-3"),
    clientPod("app", "node-1", {
      readinessProbe: {
        exec: { command: ["nc", "-z", "-w", "1", "db", "80"] },
        periodSeconds: 2,
        timeoutSeconds: 10,
        failureThreshold: 1,
      },
    }),
  );
  for (const pod of await readyPods(cluster, NS, 5)) ips[nameOf(pod)] = pod.status.podIP;
  for (const name of ["web", "local"])
    await waitFor(`routes of ${name}`, async () => (await outcomes("client", name)).length === 2);
});

test("a pod sees its client's address, through a Service and through a hostPort", async () => {
  expect(await outcomes("client", "web")).toEqual(seeing("client", "one", "two"));
  expect(await outcomes("client", "10.200.0.11", 7080, 1)).toEqual(seeing("client", "one"));
  expect(await outcomes("one", "10.200.0.11", 7080, 1)).toEqual(["one 10.244.1.1"]);
});

test("the metrics count each connection once, and the open ones", async () => {
  const routed = async () =>
    (await cluster.metric("kubedrill_proxy_connections_total")).find(
      ({ labels }) => labels.outcome === "routed",
    ).value;
  const open = async () => (await cluster.metric("kubedrill_proxy_open_connections"))[0].value;
  const startMs = Date.now();
  const before = await routed();
  await outcomes("client", "web", 80, 30);
  const { host, port } = (await cluster.status()).ports.find(({ service }) => service === `${NS}/local:80`);
  const sockets = Array.from({ length: 20 }, () => connect({ host, port }).on("error", () => {}));
  await expect.poll(open, PATIENTLY).toBeGreaterThanOrEqual(20);
  expect(await open()).toBeLessThan(40);
  const added = (await routed()) - before;
  expect(added).toBeGreaterThanOrEqual(50);
  // The probe of the pod `app` adds a connection every other second.
  expect(added).toBeLessThanOrEqual(50 + (Date.now() - startMs) / 2000 + 2);
  for (const socket of sockets) socket.destroy();
  await expect.poll(open, PATIENTLY).toBeLessThan(5);
});

test("PreferClose keeps every call in the client's zone", async () => {
  await expect.poll(() => outcomes("client", "near"), PATIENTLY).toEqual(seeing("client", "one"));
});

test("under externalTrafficPolicy Local, a node answers the host from its own pod, or not at all", async () => {
  const ports = (await cluster.status()).ports.filter(({ service }) => service === `${NS}/local:80`);
  expect(ports.map(({ node, host }) => `${node} ${host}`)).toEqual([
    "null 127.0.0.1",
    ...[1, 2, 3].map((n) => `node-${n} 127.200.0.1${n}`),
  ]);
  const answers = async (address, count) => {
    const seen = new Set();
    for (let call = 0; call < count; call++) seen.add(await callFromHost(address));
    return [...seen].sort();
  };
  expect(await answers(ports[1], 8)).toEqual(["one 10.200.0.5"]);
  expect(await answers(ports[2], 8)).toEqual(["two 10.200.0.5"]);
  expect(await callFromHost(ports[3], 1500)).toBe("timed out");
  expect(await answers(ports[0], 30)).toEqual(["one 10.200.0.5", "two 10.200.0.5"]);
});

test("the rules outlive the proxy, for pods and for load that starts without it", async () => {
  const { clusterIP } = (await cluster.api.get("services", "web", NS)).spec;
  await cluster.kubedrill("kill", "proxy");
  expect(await outcomes("client", clusterIP)).toEqual(seeing("client", "one", "two"));
  const { ok, requestsByPod } = await cluster.load(NS, "svc/web:80/ready", { rate: "80", duration: "500ms" });
  expect([ok, Object.keys(requestsByPod).sort()]).toEqual([40, ["one", "two"]]);
  await cluster.kubedrill("start", "proxy");
});

test("a probe that connects to a Service fails as soon as the node behind it is dead", async () => {
  await podWhen(cluster, NS, "app", isReady);
  await cluster.kubedrill("kill", "node/node-2");
  await podWhen(cluster, NS, "app", (pod) => !isReady(pod));
  expect(await outcomes("app", "db")).toEqual(["timed out"]);
  expect(conditionOf(await cluster.api.get("nodes", "node-2"), "Ready").status).toBe("True");

  await cluster.kubedrill("start", "node/node-2");
  await nodeReadyIs(cluster, "node-2", "True");
  await podWhen(cluster, NS, "app", isReady);
  // The node that has booted again has its rules back.
  await expect.poll(async () => (await outcomes("db", "near")).join(), PATIENTLY).toMatch(/^two [\d.]+$/);
});
