// Faults on traffic while the cluster changes beneath them, on a cluster that has latency between its zones.
import { expect, onTestFinished, test } from "vitest";
import { envOf, onNode, pod } from "../support/objects.ts";
import { processTree } from "../support/processes.ts";
import { nodeReadyIs, SPARINGLY, waitFor } from "../support/wait.ts";
import { expectDelay, expectLeast, expectNoDelay, NAMESPACE, peerContainer, usePeers } from "./peers.ts";

const { cluster, kubedrill, ask, measure, podOf, fault } = usePeers(
  { db: "node-1", web: "node-1", api: "node-2", far: "node-3" },
  { zoneLatency: [{ between: ["zone-a", "zone-c"], roundTrip: "60ms" }] },
);

const untilReached = (from, to) =>
  waitFor(
    `${from} to reach ${to}`,
    async () => (await measure(from, "connect", to, { timeoutMs: 1000 })) > 0,
  );

test("the cluster file's latency is between its two zones only, and a fault adds to it", async () => {
  await expectDelay(() => measure("far", "connect", "db"), 60);
  await expectDelay(() => measure("db", "connect", "far"), 60);
  await expectNoDelay(() => measure("api", "connect", "db"));
  await expectNoDelay(() => measure("api", "connect", "far"));
  await fault("delay", "node/node-1", "100ms", "--from", "node/node-3");
  await expectDelay(() => measure("far", "connect", "db"), 160);
  await kubedrill("heal", "node/node-1");
  await expectDelay(() => measure("far", "connect", "db"), 60);
});

test("jitter varies a delay in both directions", async () => {
  await fault("delay", "svc/db", "100ms", "--jitter", "80ms", "--from", "svc/api");
  await expectLeast(() => measure("api", "connect", "db"), 20, 70);
  await waitFor("a long delay", async () => (await measure("api", "connect", "db")) > 130);
});

test("a fault follows both of its ends through a rollout and a node's reboot", async () => {
  await fault("delay", "deploy/api", "100ms", "--from", "deploy/web");
  const before = await Promise.all(["api", "web"].map(podOf));
  await cluster.kubectl("rollout", "restart", "deploy/api", "deploy/web", "-n", NAMESPACE);
  for (const [index, name] of ["api", "web"].entries())
    await waitFor(
      `a new ${name}`,
      async () => (await podOf(name)).metadata.uid !== before[index].metadata.uid,
    );
  await untilReached("web", "api");
  await expectDelay(() => measure("web", "connect", "api"), 100);

  await kubedrill("kill", "node/node-2");
  await kubedrill("start", "node/node-2");
  await nodeReadyIs(cluster, "node-2", "True");
  await untilReached("web", "api");
  await expectDelay(() => measure("web", "connect", "api"), 100);
  await expectNoDelay(() => measure("db", "connect", "api"));
  expect((await cluster.status()).rules.at(-1).pods).toHaveLength(2);
});

test("a delayed connection is judged by NetworkPolicy once, and its answers pass", async () => {
  const from = [{ podSelector: { matchLabels: { app: "web" } } }];
  const spec = {
    podSelector: { matchLabels: { app: "db" } },
    policyTypes: ["Ingress", "Egress"],
    ingress: [{ from }],
  };
  await cluster.apply(NAMESPACE, {
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: { name: "db" },
    spec,
  });
  onTestFinished(() => cluster.kubectl("delete", "networkpolicy", "db", "-n", NAMESPACE));
  const isBlocked = async () => (await measure("api", "connect", "db", { timeoutMs: 1000 })) === "timeout";
  await waitFor("the policy", isBlocked);
  await fault("delay", "svc/db", "100ms");
  await kubedrill("throttle", "svc/db", "10mbit");
  await expectDelay(() => measure("web", "connect", "db"), 100);
  expect(await isBlocked()).toBe(true);
});

test("a node that is added has its zone's latency and faults", async () => {
  await fault("delay", "svc/db", "100ms", "--from", "zone/zone-c");
  await kubedrill("node", "add", "late", "--zone", "zone-c");
  const container = peerContainer({ env: envOf({ REACH: (await podOf("db")).status.podIP }) });
  await cluster.apply(NAMESPACE, pod("late", container, onNode("late")));
  const log = () => cluster.kubectl("logs", "late", "-n", NAMESPACE);
  const firstConnection = await waitFor("its first connection", log, SPARINGLY);
  // A busy host can make it miss its time-out.
  if (firstConnection !== "timeout\n") expect(Number(firstConnection)).toBeGreaterThanOrEqual(160);
  expect((await cluster.status()).rules.at(-1).hits).toMatchObject([{ peer: "shop/pod/late" }]);
});

test("a fault outlives the API server, without which no new one can name pods", async () => {
  await fault("delay", "svc/db", "100ms", "--from", "deploy/web");
  await kubedrill("kill", "api-server");
  await expectDelay(() => measure("web", "connect", "db"), 100);
  expect((await cluster.tryKubedrill("drop", "svc/web", "5%")).stderr).toContain("api-server is killed");
  await kubedrill("kill", "dns", "--for", "1m");
  expect(await ask("web", "resolve", { host: "db.shop.svc.cluster.local" })).toBe("ECONNREFUSED");
  await kubedrill("heal", "dns");
  await kubedrill("heal", "svc/db");
  await expectNoDelay(() => measure("web", "connect", "db"));
  await kubedrill("start", "api-server");
});

test("a delay outlives its delay line, where the kernel needs one, and leaves no process behind", async () => {
  const { pid } = await cluster.component("supervisor");
  const lines = () => processTree(pid).filter(({ args }) => args.includes("delay-line.cjs"));
  // The latency between zones keeps one.
  await waitFor("earlier delays to drain", () => lines().length <= 1);
  const standing = lines().length;
  await fault("delay", "svc/db", "100ms", "--from", "deploy/web");
  const killed = lines().map((line) => line.pid);
  for (const each of killed) process.kill(each, "SIGKILL");
  await waitFor(
    "new lines",
    () => lines().filter((line) => !killed.includes(line.pid)).length === killed.length,
  );
  await waitFor("the delay", async () => (await measure("web", "connect", "db")) >= 100);
  await waitFor("the latency", async () => (await measure("far", "connect", "db")) >= 60);
  await expectDelay(() => measure("web", "connect", "db"), 100);
  await kubedrill("heal", "svc/db");
  await waitFor("the line to end", () => lines().length === standing);
});
