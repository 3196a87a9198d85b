// The proxy's traffic path and the load process, on real sockets, with servers that each test makes misbehave.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { aPod } from "#kube/objects.fixtures";
import { plateau } from "#load/shape";
import { loopbackNetwork } from "#pod-network/loopback-network";
import { LOOPBACK_PORTS_ANNOTATION } from "#pod-network/loopback-ports";
import { LoadService } from "#proto/load";
import { RpcCode } from "#transport/rpc";
import { loadResult } from "#load/report";
import { hostSockets } from "../../services/proxy/host-sockets.ts";
import { RoutingTable } from "../../services/proxy/routing/table.ts";
import { anEndpoint, aService, aSlice, cachesOf } from "../../services/proxy/services.fixtures.ts";
import { serveGateway } from "../../services/proxy/traffic/gateway.ts";
import { ServiceListeners } from "../../services/proxy/traffic/listeners.ts";
import { ConnectionRouter } from "../../services/proxy/traffic/connection-router.ts";
import { freeEndpoint, startService } from "../support/servers.ts";

const host = "127.0.0.1";

async function listening(server) {
  await once(server.listen?.(0, host) ?? server.bind(0, host), "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}

const http = (handle) => listening(createHttpServer(handle));
const tcp = (accept) =>
  listening(createServer({ allowHalfOpen: true }, (socket) => accept(socket.on("error", () => {}))));
const answering = (status) => http((_, response) => response.writeHead(status).end("hello"));

/** Service `web`, with `pod-N` behind the Nth port. The proxy's clock moves only in `routeTo`. */
async function startProxy(podPorts, protocol = "TCP") {
  const base = testDeps();
  const deps = { ...base, sockets: hostSockets(base) };
  const pods = podPorts.map((port, n) =>
    aPod(`pod-${n}`, {
      metadata: { annotations: { [LOOPBACK_PORTS_ANNOTATION]: `8080:${port}` } },
      status: { podIP: `10.244.1.${n}` },
    }),
  );
  const caches = cachesOf(aService("web", { ports: [{ name: "http", port: 80, protocol }] }), ...pods);
  const table = new RoutingTable(caches, 100, deps);
  const router = new ConnectionRouter(
    loopbackNetwork.endpointResolver(() => caches.pods),
    deps,
  );
  const [gateway, address] = [await freeEndpoint(), await freeEndpoint()];
  const listeners = new ServiceListeners(table, () => [address], router, deps);
  const findService = async (key) => caches.services.get(key);
  const server = await serveGateway(gateway, { table, router, findService }, deps);
  const routeTo = async (...numbers) => {
    const ports = [{ name: "http", port: 8080, protocol }];
    caches.put(
      aSlice(
        "web",
        numbers.map((n) => anEndpoint(n)),
        { ports },
      ),
    );
    await deps.clock.advance(1000);
    await listeners.reconcile("default/web");
  };
  await routeTo(...podPorts.keys());
  onTestFinished(() => routeTo().then(() => void server.close()));
  return { gateway, port: address.port, routeTo, router, listeners, caches, server };
}

describe("a Service port", () => {
  const named = (name) =>
    tcp((socket) => socket.on("data", () => socket.write(name)).on("end", () => socket.end("bye")));
  const dial = (port) => connect({ host, port, allowHalfOpen: true }).setEncoding("utf8");
  const say = async (socket) => (socket.write("?"), (await once(socket, "data"))[0]);

  test("keeps an established connection on its pod, and refuses new ones when it has no endpoint", async () => {
    const { port, routeTo, listeners } = await startProxy([await named("zero"), await named("one")]);
    await routeTo(0);
    listeners.takeCalls();
    const established = dial(port);
    expect(await say(established)).toBe("zero");
    await routeTo(1);
    expect(listeners.takeCalls().calls).toMatchObject([{ podIp: "10.244.1.0", count: 1, open: 1 }]);
    expect(await text(dial(port).end("?"))).toBe("onebye");
    await routeTo();
    await expect(once(dial(port), "connect")).rejects.toMatchObject({ code: "ECONNREFUSED" });
    expect(await text(established.end("?"))).toBe("zerobye");
  });

  test("hides a cut-off pod's end from its client, and resets the client when the node is back", async () => {
    let podEnded;
    const { port, router } = await startProxy([
      await tcp((socket) => (podEnded = once(socket.pipe(socket), "close"))),
    ]);
    const client = dial(port);
    await say(client);
    router.setCutOff(["node-0"]);
    await podEnded;
    const outcome = text(client);
    router.setCutOff([]);
    await expect(outcome).rejects.toMatchObject({ code: "ECONNRESET" });
  });

  test("keeps a UDP client on one pod until that pod leaves", async () => {
    const udp = (name) => {
      const socket = createSocket("udp4", (_, from) => socket.send(name, from.port, from.address));
      return listening(socket);
    };
    const { port, routeTo } = await startProxy([await udp("0"), await udp("1")], "UDP");
    const client = createSocket("udp4");
    await listening(client);
    const ask = async () => (client.send("?", port, host), Number((await once(client, "message"))[0]));
    const first = await ask();
    for (let again = 0; again < 20; again++) expect(await ask()).toBe(first);
    await routeTo(1 - first);
    expect(await ask()).toBe(1 - first);
  });
});

describe("load", () => {
  async function load(gateway, plan = {}, onProgress = () => {}) {
    const endpoint = await freeEndpoint();
    const { rpc, kill } = await startService("load", endpoint, {
      load: endpoint,
      gateway,
      cluster: { isolation: "none" },
    });
    onTestFinished(kill);
    let last;
    const { ratePerSecond = 100, durationMs = 200 } = plan;
    const request = {
      service: "web",
      rates: plateau(0, durationMs, ratePerSecond),
      timeoutMs: 30_000,
      ...plan,
    };
    for await (last of rpc.stream(LoadService.run, request)) onProgress(last);
    expect(last.final).toBe(true);
    return loadResult(last, []);
  }

  test("sends the method, headers and body, and expects no body after a HEAD", async () => {
    const seen = new Set();
    const { gateway } = await startProxy([
      await http(async (request, response) => {
        seen.add(
          [request.method, request.headers.host, request.headers["x-who"], await text(request)].join(),
        );
        response.setHeader("content-length", 2).end("ok");
      }),
    ]);
    const headers = { host: "shop.example", "X-Who": "me" };
    expect((await load(gateway, { method: "PUT", headers, body: Buffer.from("né") })).ok).toBe(20);
    expect((await load(gateway, { method: "HEAD", headers, keepAlive: true })).ok).toBe(20);
    expect([...seen]).toEqual(["PUT,shop.example,me,né", "HEAD,shop.example,me,"]);
  });

  test("spreads fresh connections over the pods, and says which served what", async () => {
    const seen = [];
    const recording = await http(
      ({ url, headers }, response) => (seen.push(`${headers.host}${url}`), response.end()),
    );
    const { gateway } = await startProxy([recording, await answering(500)]);
    const totals = await load(gateway, { port: "http", path: "/a b", ratePerSecond: 500 });
    expect(new Set(seen)).toEqual(new Set(["web.default.svc.cluster.local:80/a%20b"]));
    expect(totals).toMatchObject({
      sent: 100,
      ok: seen.length,
      requestsByPod: { "pod-0": seen.length, "pod-1": 100 - seen.length },
      failuresByCause: { status: 100 - seen.length },
    });
  });

  test.each([true, false])("with keep-alive %s, connections are reused only if asked", async (keepAlive) => {
    const sockets = new Set();
    const { gateway } = await startProxy([
      await http(({ socket }, response) => (sockets.add(socket), response.end())),
    ]);
    expect(await load(gateway, { keepAlive, ratePerSecond: 10, durationMs: 2000 })).toMatchObject({
      ok: 20,
      requestsByPod: { "pod-0": 20 },
    });
    expect(sockets.size < 20).toBe(keepAlive);
  });

  const onRequest = (act) => () => tcp((socket) => socket.once("data", () => act(socket)));
  test.each([
    ["refused", "a closed port", async () => (await freeEndpoint()).port],
    ["reset", "a reset", onRequest((socket) => socket.resetAndDestroy())],
    ["reset", "a close with no reply", onRequest((socket) => socket.end())],
    [
      "reset",
      "half a body",
      onRequest((socket) => socket.end("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")),
    ],
    ["not-http", "another protocol's greeting", () => tcp((socket) => socket.write("220 mail\r\n"))],
  ])("counts %s for %s", async (cause, _, startPod) => {
    const { gateway } = await startProxy([await startPod()]);
    const totals = await load(gateway);
    expect([totals.failuresByCause, totals.failuresByPod]).toEqual([{ [cause]: 20 }, { "pod-0": 20 }]);
  });

  test("counts no-endpoint, and time-outs for a silent pod and for a dead node's closed port", async () => {
    const { gateway, routeTo, router } = await startProxy([await tcp(() => {}), (await freeEndpoint()).port]);
    router.setCutOff(["node-1"]);
    const totals = await load(gateway, { timeoutMs: 1000, ratePerSecond: 300 });
    expect(totals.failuresByCause).toEqual({ timeout: 60 });
    expect(Object.keys(totals.failuresByPod).sort()).toEqual(["pod-0", "pod-1"]);
    await routeTo();
    expect((await load(gateway)).failuresByCause).toEqual({ "no-endpoint": 20 });
  });

  test("does not blame the Service when the proxy goes away", async () => {
    const { gateway, server } = await startProxy([await answering(200)]);
    const totals = await load(gateway, { ratePerSecond: 10, durationMs: 3000 }, () => server.close());
    expect(totals.ok).toBeGreaterThan(0);
    expect(Object.keys(totals.failuresByCause)).toEqual(["proxy-down"]);
    await expect(load(gateway)).rejects.toMatchObject({ code: RpcCode.UNAVAILABLE });
  });

  test("does not blame the Service when the proxy stops answering", async () => {
    const gateway = await freeEndpoint();
    gateway.port = await tcp((socket) =>
      socket.once("data", (line) => line.includes('"find"') && socket.end('{"type":"found","port":80}\n')),
    );
    const totals = await load(gateway, { timeoutMs: 300, ratePerSecond: 500 });
    expect(totals.failuresByCause).toEqual({ overloaded: 100 });
  });

  test("takes a body that ends with its connection for a whole one", async () => {
    const { gateway } = await startProxy([
      await onRequest((socket) => socket.end("HTTP/1.0 200 OK\r\n\r\nbody"))(),
    ]);
    expect(await load(gateway, { keepAlive: true })).toMatchObject({ ok: 20, failed: 0 });
  });

  test.each([
    [{ service: "wbe" }, RpcCode.NOT_FOUND, 'service "wbe" not found in namespace "default"'],
    [{ port: "81" }, RpcCode.NOT_FOUND, 'service "web" has no port "81"; it has 80 (http)'],
    [
      { service: "db" },
      RpcCode.INVALID_ARGUMENT,
      'service "db" is headless: it has no ClusterIP to send load to',
    ],
    [{ service: "dns" }, RpcCode.INVALID_ARGUMENT, 'service "dns" serves UDP on port 53, and HTTP needs TCP'],
  ])("refuses %o", async (plan, code, message) => {
    const { gateway, caches } = await startProxy([]);
    caches.put(aService("db", { clusterIP: "None" }));
    caches.put(aService("dns", { ports: [{ port: 53, protocol: "UDP" }] }));
    await expect(load(gateway, plan)).rejects.toMatchObject({ code, message });
  });
});

test.each([
  ["a wrong token", '{"type":"connect","token":"guess","service":"default/web","port":80}\n', /credential/],
  ["no token", "{}\n", /credential/],
  ["something other than JSON", "GET / HTTP/1.1\r\n", /^$/],
  ["an endless line", "x".repeat(5000), /^$/],
])("the gateway hangs up on %s", async (_, request, reply) => {
  const { gateway } = await startProxy([await tcp((socket) => socket.end("reached the pod"))]);
  const socket = connect(gateway.port, host);
  socket.write(request);
  expect(await text(socket)).toMatch(reply);
});
