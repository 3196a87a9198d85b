// Faults between real pods. `web` shares a node with `db`, and `api` is in another zone.
import { expect, onTestFinished, test } from "vitest";
import { envOf, member, onNode } from "../support/objects.ts";
import { waitFor } from "../support/wait.ts";
import { expectDelay, expectLeast, expectNoDelay, NAMESPACE, peerContainer, usePeers } from "./peers.ts";

const { cluster, kubedrill, ask, measure, serviceIp, podOf, fault } = usePeers(
  { db: "node-1", web: "node-1", api: "node-2" },
  { nodes: 2 },
);

/** How many of so many datagrams from one pod reach another. */
async function delivered(from, to, count) {
  const [before, { status }] = await Promise.all([ask(to, "received"), podOf(to)]);
  await ask(from, "send", { host: status.podIP, count });
  return (await ask(to, "received")) - before;
}

test("a delay strikes one client, through a Service and on an open connection, and overlapping delays add up", async () => {
  await measure("web", "echo", "db");
  expect(await fault("delay", "svc/db", "200ms", "--from", "deploy/web")).toBe(
    "Delaying traffic to shop/svc/db by 200ms from shop/deploy/web.\n",
  );
  await expectDelay(() => measure("web", "connect", "db"), 200);
  await expectDelay(() => measure("web", "echo", "db"), 200);
  await expectNoDelay(() => measure("api", "connect", "db"));
  await expectNoDelay(() => measure("web", "connect", "api"));

  await fault("delay", "deploy/db", "100ms");
  await expectDelay(() => measure("web", "echo", "db"), 300);
  await expectDelay(() => measure("api", "connect", "db"), 100);
  expect(await kubedrill("status")).toMatch(
    /delay shop\/svc\/db by 200ms from shop\/deploy\/web +\d\d+ packets of 1 pod/,
  );
  expect(await kubedrill("why", "deploy/web")).toContain("kubedrill heal shop/svc/db --from shop/deploy/web");

  await kubedrill("heal", "deploy/db");
  await expectNoDelay(() => measure("api", "connect", "db"));
  await kubedrill("heal", "svc/db");
  await expectNoDelay(() => measure("web", "echo", "db"));
});

test("a loss of 5% measures within a tenth of that, and other pairs lose nothing", async () => {
  await fault("drop", "svc/db", "5%", "--from", "deploy/api");
  expect([await delivered("web", "db", 500), await delivered("db", "api", 500)]).toEqual([500, 500]);

  // A new rule counts from 0. The first has also struck the ICMP errors with which api answered db's datagrams.
  await kubedrill("heal", "svc/db");
  await kubedrill("drop", "svc/db", "5%", "--from", "deploy/api");
  // A tenth is over five standard deviations of so many.
  const count = 50_000;
  const lost = count - (await delivered("api", "db", count));
  expect(lost / count).toBeGreaterThan(0.045);
  expect(lost / count).toBeLessThan(0.055);

  await kubedrill("heal", "svc/db");
  const [peer, target] = [await podOf("api"), await podOf("db")].map(
    ({ metadata }) => `shop/pod/${metadata.name}`,
  );
  expect((await cluster.status()).rules.at(-1).hits).toEqual([{ peer, target, count: lost }]);
});

test("a partition stops open connections both ways, or with --one-way only what goes to the target", async () => {
  await measure("api", "echo", "db");
  await fault("partition", "svc/db", "--from", "deploy/api");
  expect(await measure("api", "echo", "db", { timeoutMs: 300 })).toBe("timeout");
  expect([await delivered("api", "db", 20), await delivered("db", "api", 20)]).toEqual([0, 0]);
  await expectNoDelay(() => measure("web", "connect", "db"));

  await kubedrill("partition", "svc/db", "--from", "deploy/api", "--one-way");
  expect([await delivered("api", "db", 20), await delivered("db", "api", 20)]).toEqual([0, 20]);
});

test("a throttle caps both directions, and goes together with a delay", async () => {
  await fault("throttle", "deploy/db", "8mbit", "--from", "deploy/api");
  // Headers take 4% of the rate, and a burst of 10 ms passes at once.
  for (const way of ["up", "down"])
    await expectLeast(() => measure("api", "transfer", "db", { way, bytes: 300_000 }), 295, 360);
  await expectLeast(() => measure("web", "transfer", "db", { way: "up", bytes: 300_000 }), 0, 100);

  await kubedrill("delay", "deploy/db", "30ms", "--from", "deploy/api");
  await expectLeast(() => measure("api", "connect", "db"), 30, 40);
  expect(await measure("api", "transfer", "db", { way: "up", bytes: 300_000 })).toBeGreaterThan(325);
});

test("a delay between zones spares the traffic within one", async () => {
  await fault("delay", "zone/zone-a", "100ms", "--from", "zone/zone-b");
  await expectDelay(() => measure("api", "connect", "db"), 100);
  await expectDelay(() => measure("db", "connect", "api"), 100);
  await expectNoDelay(() => measure("web", "connect", "db"));
});

test("DNS can be slow, lossy or dead, while Services work", async () => {
  const resolve = (from, timeoutMs = 5000) =>
    ask(from, "resolve", { host: "db.shop.svc.cluster.local", timeoutMs });
  await fault("delay", "dns", "150ms", "--from", "deploy/web");
  await expectDelay(() => resolve("web"), 150);
  await expectLeast(() => resolve("api"), 0, 50);
  await kubedrill("drop", "dns", "100%");
  expect(await resolve("api", 250)).toBe("ETIMEOUT");
  await kubedrill("heal", "dns");

  await kubedrill("kill", "dns");
  for (let query = 0; query < 10; query++) expect(await resolve("api")).toBe("ECONNREFUSED");
  await expectNoDelay(() => measure("api", "connect", "db"));
  await kubedrill("start", "dns");
  await expectLeast(() => resolve("api"), 0, 50);
});

test("a new pod has its faults from its first packet, though the API learns its address late", async () => {
  await fault("partition", "svc/db", "--from", "svc/api", "--one-way");
  await fault("delay", "node-agent/node-2", "1s");
  const container = peerContainer({
    env: envOf({ REACH: serviceIp("db") }),
    readinessProbe: { tcpSocket: { port: 1 } },
  });
  await cluster.apply(NAMESPACE, member("api", "newcomer", container, onNode("node-2")));
  onTestFinished(() => cluster.kubectl("delete", "pod", "newcomer", "-n", NAMESPACE));
  const log = async () => {
    const { status, body } = await cluster.api.send(`/api/v1/namespaces/${NAMESPACE}/pods/newcomer/log`);
    return status === 200 && body;
  };
  expect(await waitFor("the pod's first connection to end", log)).toBe("timeout\n");
});

test.each([
  [["delay", "svc/bd", "1s"], "there is no Service bd in namespace shop"],
  [["drop", "default/svc/kubernetes", "5%"], "svc/kubernetes has no selector"],
  [["partition", "svc/db", "--from", "zone/moon"], 'there is no zone "moon"'],
])("%j names its mistake", async (args, message) => {
  expect(await cluster.tryKubedrill(...args, "-n", NAMESPACE)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
});
