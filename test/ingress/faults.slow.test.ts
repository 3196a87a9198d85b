// The Ingress controller under faults, across a restart of the cluster, and under `check`.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { sum } from "#base/collections";
import { to } from "#ingress/ingress.fixtures";
import { loopbackPortsOf } from "#pod-network/loopback-ports";
import { useCluster } from "../support/cluster.ts";
import { deployment, service } from "../support/objects.ts";
import { answerOn, readyPods, waitFor } from "../support/wait.ts";
import { httpRoute, ingress, networkPolicy } from "./objects.ts";

const BURST = { rate: 20, duration: "500ms" };
const SETTINGS = { nodes: 1 };
const APP = [deployment("web", { replicas: 1 }), service("web")];
const cluster = useCluster(SETTINGS);

test("a fault on the way to pods strikes the controller's requests, on connections that it has kept too", async () => {
  await cluster.apply("shop", ...APP, ingress("web", ["/ Prefix web"]));
  await readyPods(cluster, "shop", 1);
  expect((await cluster.load("shop", "ingress/web", BURST)).failed).toBe(0);
  await cluster.kubedrill("delay", "deploy/web", "300ms", "-n", "shop");
  expect((await cluster.load("shop", "ingress/web", BURST)).latencyMs.p50).toBeGreaterThan(290);
  await cluster.kubedrill("heal", "deploy/web", "-n", "shop");
});

test("requests that the controller never reads are blamed on no pod", async () => {
  const load = cluster.load("shop", "ingress/web", { rate: 20, duration: "10s" }, "--timeout", "500ms");
  const answered = async () =>
    sum(await cluster.metric("kubedrill_ingress_requests_total"), ({ value }) => value);
  const before = await answered();
  await waitFor("the load to begin", async () => (await answered()) > before);
  await cluster.kubedrill("pause", "ingress", "--for", "2s");
  const { failuresByCause } = await load;
  // A request that was on its way at the pause does time out at its pod.
  expect(failuresByCause.overloaded).toBeGreaterThan(failuresByCause.timeout ?? 0);
});

test("why names a controller that is dead, and load refuses to start", async () => {
  await cluster.kubedrill("kill", "ingress");
  expect(await cluster.kubedrill("why", "ingress/web", "-n", "shop")).toContain(
    "Run `kubedrill start ingress`",
  );
  await expect(cluster.load("shop", "ingress/web", BURST)).rejects.toThrow(
    "ingress cannot answer: it is killed",
  );
  await cluster.kubedrill("start", "ingress");
});

test("an Ingress keeps its port through down --keep", async () => {
  const port = loopbackPortsOf((await cluster.api.get("ingresses", "web", "shop")).metadata).get(80);
  await cluster.kubedrill("down", "--keep");
  await cluster.up(SETTINGS);
  expect(await answerOn(port)).toContain("web-");
});

test("check loads through an HTTPRoute whose Gateway it adds, and finds the rollout's lost requests", async () => {
  const file = join(cluster.home, "app.yaml");
  const from = [
    { namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "envoy-gateway-system" } } },
  ];
  const objects = [
    deployment("web", { replicas: 2 }),
    service("web"),
    httpRoute("web", [to("web")], {
      parentRefs: [{ name: "shared", namespace: "infra" }],
      hostnames: ["shop.test"],
    }),
    networkPolicy("in", { ingress: [{ from }] }),
  ];
  writeFileSync(file, objects.map((object) => stringify(object)).join("---\n"));
  const { stdout } = await cluster.tryKubedrill("check", file, "--out", join(cluster.home, "out"));
  expect(stdout).toContain("deployment/web: GET httproute/web:80/");
  expect(stdout).toMatch(/httproute\/web +pass\nnetworkpolicy\/in +pass/);
  expect(stdout).toContain("Its pods stop serving before the routes to them are gone");
});
