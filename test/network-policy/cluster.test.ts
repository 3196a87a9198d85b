// NetworkPolicies on real packets. The pods are shared, and each test sets the policies that it needs.
import { beforeAll, beforeEach, expect, test } from "vitest";
import { seededRandom } from "#base/random";
import { ingress, networkPolicy } from "../ingress/objects.ts";
import { pathOf } from "../support/api.ts";
import { useCluster } from "../support/cluster.ts";
import {
  isFinished,
  isReady,
  onNode,
  pod,
  service,
  shellContainer,
  webContainer,
} from "../support/objects.ts";
import { podWhen, waitFor } from "../support/wait.ts";
import { isAllowed } from "./model.ts";
import { randomWorld } from "./random-policies.ts";

const ROUNDS = process.env.KUBEDRILL_FULL_TESTS ? 60 : 6;
const SEED = Number(process.env.KUBEDRILL_POLICY_SEED ?? 1);
const NAMESPACES = ["x", "y"];
const PORTS = [
  ["TCP", 7000],
  ["TCP", 7001],
  ["TCP", 7002],
  ["UDP", 7000],
];
const DENY_ALL = networkPolicy("deny", { policyTypes: ["Ingress", "Egress"] });

const cluster = useCluster({
  nodes: 2,
  images: [{ match: "example.com/prober", command: ["node", "prober.mjs"], directory: import.meta.dirname }],
});

/** Two pods on each node, and in each namespace. One name stands for a different port in each. */
const pods = [
  { name: "a", namespace: "x", node: "node-1", ports: { main: "TCP/7000", side: "UDP/7000" } },
  { name: "b", namespace: "x", node: "node-2", ports: { main: "TCP/7001" } },
  { name: "c", namespace: "y", node: "node-1", ports: { main: "TCP/7002", side: "TCP/7000" } },
  { name: "d", namespace: "y", node: "node-2", ports: { main: "UDP/7000" } },
];
const [a, b] = pods;

async function send(path, method, body, type = "application/merge-patch+json") {
  const answer = await cluster.api.send(path, {
    method,
    headers: { "content-type": type },
    body: JSON.stringify(body),
  });
  if (answer.status >= 300) throw new Error(`${path}: ${answer.body}`);
  return JSON.parse(answer.body);
}

const reach = ({ name, namespace }, ...targets) =>
  send(pathOf("pods", namespace, `${name}:9000/proxy/`), "POST", targets);
const untilReach = (from, target, want) =>
  waitFor(
    `${from.name} reaching ${JSON.stringify(target)} to be ${want}`,
    async () => (await reach(from, target))[0] === want,
  );
const removePolicies = () =>
  Promise.all(
    [...NAMESPACES, "shop"].map((name) =>
      cluster.api.send(pathOf("networkPolicies", name), { method: "DELETE" }),
    ),
  );
const why = async (...args) => JSON.parse((await cluster.tryKubedrill("why", ...args, "-o", "json")).stdout);

beforeAll(async () => {
  for (const each of pods) {
    const ports = Object.entries(each.ports).map(([name, text]) => ({
      name,
      protocol: text.slice(0, 3),
      containerPort: Number(text.slice(4)),
    }));
    const container = {
      name: "app",
      image: "example.com/prober",
      ports,
      readinessProbe: { tcpSocket: { port: 9000 }, periodSeconds: 1 },
    };
    const objects = [
      pod(each.name, container, onNode(each.node)),
      service(each.name, { ports: [{ port: 80, targetPort: 7001 }] }),
    ];
    each.clusterIp = (await cluster.apply(each.namespace, ...objects))[1].spec.clusterIP;
  }
  await cluster.apply("shop", pod("web", webContainer()), service("web"));
  for (const each of pods)
    each.ip = (await podWhen(cluster, each.namespace, each.name, isReady)).status.podIP;
});
beforeEach(removePolicies);

test("reachability under random policies is what the model says", async () => {
  const random = seededRandom(SEED);
  const outcomes = new Set();
  for (let round = 0; round < ROUNDS; round++) {
    const world = randomWorld(random, NAMESPACES, pods);
    await removePolicies();
    for (const [name, labels] of Object.entries(world.namespaces))
      await send(pathOf("namespaces", "", name), "PATCH", {
        metadata: { labels: { team: null, ...labels } },
      });
    for (const { namespace, name, labels } of world.pods)
      await send(pathOf("pods", namespace, name), "PATCH", {
        metadata: { labels: { role: null, ...labels } },
      });
    for (const [index, { namespace, spec }] of world.policies.entries())
      await send(
        pathOf("networkPolicies", namespace),
        "POST",
        networkPolicy(`p${index}`, spec),
        "application/json",
      );

    const targets = world.pods.flatMap((server) => [
      ...PORTS.map(([protocol, port]) => ({ server, protocol, number: port, host: server.ip, port })),
      { server, protocol: "TCP", number: 7001, host: server.clusterIp, port: 80 },
    ]);
    const differencesFrom = async (client) => {
      const reached = await reach(client, ...targets);
      return targets.flatMap(({ server, protocol, number, host, port }, at) => {
        const wanted = isAllowed(world, client, server, protocol, number);
        outcomes.add(wanted);
        return reached[at] === wanted
          ? []
          : [`${client.name} to ${server.name} at ${host}:${port}/${protocol} should be ${wanted}`];
      });
    };
    await waitFor(`round ${round} of seed ${SEED} to match`, async () => {
      const differences = (await Promise.all(world.pods.map(differencesFrom))).flat();
      if (differences.length > 0) throw new Error(`${differences.join("\n")}\n${JSON.stringify(world)}`);
      return true;
    });
  }
  expect(outcomes.size).toBe(2);
});

test("a default deny spares open connections and probes, and holds from a new pod's first packet", async () => {
  const target = { host: b.ip, port: 7000 };
  await untilReach(a, target, true);
  await untilReach(a, { ...target, keepAs: "old" }, true);
  await cluster.apply("x", DENY_ALL);
  await untilReach(a, target, false);
  await untilReach(a, { ...target, keepAs: "old" }, true);

  const script = `nc -z -w 1 ${pods[2].ip} 7000 && echo open || echo closed`;
  await cluster.apply(
    "x",
    pod("first", shellContainer(script), { restartPolicy: "Never" }),
    pod("probed", webContainer()),
  );
  await podWhen(cluster, "x", "probed", isReady);
  await podWhen(cluster, "x", "first", isFinished);
  expect(await cluster.kubectl("logs", "first", "-n", "x")).toMatch(/^closed$/m);
  expect((await why("svc/b", "-n", "x", "--from", "y/pod/c")).findings[0].summary).toMatch(
    /^NetworkPolicy deny blocks/,
  );
});

test("a default deny breaks DNS, and each usual rule mends it", async () => {
  const byName = { host: "b.x.svc.cluster.local", protocol: "DNS" };
  const toPods = { to: [{ podSelector: {} }] };
  const kubeSystem = { namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "kube-system" } } };
  const ports = [{ port: 53, protocol: "UDP" }];
  const rules = [
    { ports },
    { ports, to: [kubeSystem] },
    {
      ports: [{ port: "dns", protocol: "UDP" }],
      to: [{ namespaceSelector: {}, podSelector: { matchLabels: { "k8s-app": "kube-dns" } } }],
    },
  ];
  const allow = (...egress) => cluster.apply("x", networkPolicy("out", { policyTypes: ["Egress"], egress }));
  for (const rule of rules) {
    await allow(toPods);
    await untilReach(a, byName, false);
    await untilReach(a, { host: b.clusterIp, port: 80 }, true);
    await allow(toPods, rule);
    await untilReach(a, byName, true);
  }
});

test("a policy sees the Ingress controller as its class's usual pod, and load as any allowed client", async () => {
  const allowFrom = (name, port = 8080) => {
    const from = [{ namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": name } } }];
    return cluster.apply("shop", networkPolicy("in", { ingress: [{ from, ports: [{ port }] }] }));
  };
  const until = (target, outcome) =>
    waitFor(`${target} to give ${outcome}`, async () => {
      const { ok, failuresByCause } = await cluster.load(
        "shop",
        target,
        { rate: 10, duration: "100ms" },
        "--timeout",
        "500ms",
      );
      return outcome === "ok" ? ok > 0 : failuresByCause[outcome] > 0;
    });
  await cluster.apply("shop", ingress("shop", ["/ Prefix web"], { ingressClassName: "nginx" }));
  await allowFrom("monitoring");
  await until("ingress/shop", "timeout");
  await until("svc/web", "ok");
  expect((await why("ingress/shop", "-n", "shop")).findings[0].summary).toBe(
    "NetworkPolicy in blocks the Ingress controller on port 80 of Service web",
  );
  await allowFrom("ingress-nginx");
  await until("ingress/shop", "ok");
  await allowFrom("ingress-nginx", 80);
  await until("svc/web", "timeout");
});

test("the rules of many policies outlive the agent, and its successor removes them", async () => {
  const rules = Array.from({ length: 400 }, (_, n) => ({ ports: [{ port: 6601 + n }] }));
  await cluster.apply("x", networkPolicy("many", { ingress: rules }));
  const [open, closed] = [7000, 7001].map((port) => ({ host: b.ip, port }));
  await untilReach(a, closed, false);
  await untilReach(a, open, true);
  await cluster.kubedrill("kill", "node-agent/node-2");
  await removePolicies();
  await untilReach(pods[2], { host: a.ip, port: 7001 }, true);
  expect(await reach(a, closed)).toEqual([false]);
  await cluster.kubedrill("start", "node-agent/node-2");
  await untilReach(a, closed, true);
});
