import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import { testFolder } from "../support/folders.ts";
import { deployment, pod, service, shellContainer } from "../support/objects.ts";
import { answerOn, readyPods, waitFor } from "../support/wait.ts";

const cluster = new TestCluster();
const [named, unnamed] = ["named", "unnamed"].map((text) =>
  createServer((_, response) => response.end(text)),
);

beforeAll(async () => {
  for (const server of [named, unnamed]) await once(server.listen(0, "127.0.0.1"), "listening");
  await cluster.up({ nodes: 2, hostPorts: [named.address().port] });
});
afterAll(() => {
  for (const server of [named, unnamed]) server.close();
  return cluster.dispose();
});

test("status lists every process, with one leader of each kind", async () => {
  const { components, urls } = await cluster.status();
  expect(components.map(({ name }) => name)).toEqual(
    expect.arrayContaining([
      "supervisor",
      "nats",
      "etcd-store",
      "api-server",
      "proxy",
      "container-runtime/node-2",
    ]),
  );
  expect(new Set(components.map(({ pid }) => pid)).size).toBe(components.length);
  const leaders = components.filter(({ leader }) => leader).map(({ name }) => name.split("/")[0]);
  expect(leaders).toEqual(["controllers", "scheduler", "hpa"]);
  expect(urls.api).toMatch(/^https:\/\/127\.0\.0\.1:\d+$/);
});

test("each of our processes serves metrics and logs, and the page needs its credential", async () => {
  const { components, urls } = await cluster.status();
  const ours = components.flatMap(({ name, state }) => (name === "nats" || state === "idle" ? [] : name));
  const samples = await cluster.metric("process_cpu_seconds_total");
  expect(samples.map(({ labels }) => labels.component).sort()).toEqual(ours.sort());
  expect((await fetch(urls.metrics.split("?")[0])).status).toBe(401);

  const lines = (await cluster.kubedrill("logs", "scheduler", "-o", "json"))
    .trim()
    .split("\n")
    .map(JSON.parse);
  expect(new Set(lines.map(({ component }) => component))).toEqual(new Set(["scheduler/1", "scheduler/2"]));
  expect(await cluster.kubedrill("logs", "controllers/leader")).toMatch(/info +controllers\/\d leading/);
});

test("a death that nobody asked for is followed by a restart", async () => {
  const before = await cluster.component("proxy");
  process.kill(before.pid, "SIGKILL");
  const after = await waitFor("a new proxy", async () => {
    const proxy = await cluster.component("proxy");
    return proxy.state === "running" && proxy.pid !== before.pid && proxy;
  });
  expect(after.restarts).toBe(1);
});

test("the relay carries a NodePort Service in from the host", async () => {
  await cluster.apply("inward", deployment("web", { replicas: 1 }), service("web", { type: "NodePort" }));
  const [{ metadata }] = await readyPods(cluster, "inward", 1);
  const port = await cluster.hostPortOf("inward/web:80");
  expect(await answerOn(port)).toContain(metadata.name);
});

test("the relay carries a pod out to the host's named port, and to no other", async () => {
  const fetches = [named, unnamed].map(
    (server) => `wget -qO- http://10.200.0.2:${server.address().port} || echo no`,
  );
  await cluster.apply(
    "outward",
    pod("client", shellContainer(fetches.join("; echo; ")), { restartPolicy: "Never" }),
  );
  await cluster.kubectl("wait", "-n", "outward", "pod/client", "--for=jsonpath={.status.phase}=Succeeded");
  const log = await cluster.kubectl("logs", "-n", "outward", "client");
  expect(log.split("\n")).toEqual(expect.arrayContaining(["named", "no"]));
  expect(log).not.toContain("unnamed");
});

test.each([
  [["kill", "node/node-9"], 'there is no node "node-9"; there is node-1, node-2'],
  [["kill", "everything"], '"everything" is not a target'],
  [["logs", "kubelet"], 'there is no component "kubelet"'],
  [["load", "svc/nothing", "--rate", "1", "--duration", "1s"], "nothing"],
])("%j names its mistake", async (args, message) => {
  const { code, stderr } = await cluster.tryKubedrill(...args);
  expect(code).toBe(2);
  expect(stderr).toContain(message);
  expect(stderr.trim().split("\n")).toHaveLength(1);
});

test("load remarks on a gap in its series before it begins", async () => {
  const series = join(testFolder(), "rates.csv");
  writeFileSync(series, "time,rpm\n0,60\n1,NaN\n2,60\n");
  const { stderr } = await cluster.tryKubedrill("load", "svc/nothing", "--series", series);
  expect(stderr).toContain("rates.csv:3: no rate in 1 row, so the rate runs straight from 0 to 2\n");
});

test("a mistyped manifest is refused, with the field's name", async () => {
  const container = { ...shellContainer("true"), livenessProbe: { httpget: { port: 80 } } };
  const input = JSON.stringify(pod("typo", container));
  await cluster.kubectl("create", "namespace", "typo");
  await expect(cluster.kubectl("apply", "-n", "typo", "-f", "-", { input })).rejects.toThrow(
    'unknown field "spec.containers[0].livenessProbe.httpget"',
  );
  expect(await cluster.api.list("pods", "typo")).toEqual([]);
});
