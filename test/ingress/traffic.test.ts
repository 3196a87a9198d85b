// The Ingress controller's traffic path on real sockets, with servers that each test makes misbehave.
import { once } from "node:events";
import { createServer, request } from "node:http";
import * as http2 from "node:http2";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { connect as connectTls, createSecureContext } from "node:tls";
import { Client, credentials, status as grpcStatus } from "@grpc/grpc-js";
import { describe, expect, onTestFinished, test } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { deferred, testDeps } from "#base/deps.fixtures";
import { ObjectCache } from "#component/object-cache";
import { aGateway, anIngress, aRoute, nginx, routingOf, to } from "#ingress/ingress.fixtures";
import { frontendsIn } from "#ingress/routing";
import { listening, send as sendLoad } from "#load/engine/load.fixtures";
import { CallTally } from "#pod-network/call-tally";
import { DEFAULT_INGRESS_SETTINGS } from "#protocol/settings/ingress";
import { selfSignedCertificate } from "#transport/self-signed-certificate";
import { EndpointTable } from "../../services/ingress/serving/endpoint-table.ts";
import { FrontendServers } from "../../services/ingress/serving/frontend-servers.ts";
import { PodConnections } from "../../services/ingress/serving/pod-connections.ts";
import { anEndpoint, aSlice } from "../../services/proxy/services.fixtures.ts";
import { serveOrders } from "../load/apps.ts";
import { freeEndpoint } from "../support/servers.ts";

const host = "127.0.0.1";
const RULES = ["/ Prefix web"];
const plain = anIngress("web", RULES);
const forNginx = (annotations = {}) =>
  anIngress("web", RULES, { ingressClassName: "nginx", annotations: nginx(annotations) });

async function pod(handle) {
  const server = createServer(handle);
  await once(server.listen(0, host), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(server, { port: server.address().port });
}

const saying = (words) => pod((_, response) => response.end(words));
const echoing = () =>
  pod(async (incoming, response) =>
    response.end(JSON.stringify({ headers: incoming.headers, body: await text(incoming) })),
  );
const refusing = () => freeEndpoint();
const resetting = () => pod(({ socket }) => socket.resetAndDestroy());

/** Serves the objects' first frontend, with `pod-N` behind Service web. Its clock moves only when a test moves it. */
async function startIngress(objects, pods, { frontendPort = 80, secureContextOf = () => undefined } = {}) {
  const deps = testDeps();
  const { port } = await freeEndpoint();
  const live = new ObjectCache();
  const setEndpoints = (...numbers) =>
    live.put(
      "web",
      aSlice(
        "web",
        numbers.map((n) => anEndpoint(n)),
      ),
    );
  setEndpoints(...pods.keys());
  const resolve = ({ pod: name }) => ({ host, port: pods[Number(name.at(-1))].port });
  const calls = new CallTally(deps.clock);
  const servers = new FrontendServers({
    ...deps,
    calls,
    endpoints: new EndpointTable(live, 1000, deps.clock),
    connections: new PodConnections(resolve, false, DEFAULT_INGRESS_SETTINGS, deps.clock),
    secureContextOf,
    setHostPorts: async () => {},
  });
  const metadata = {
    name: "web",
    annotations: { "kubedrill.dev/loopback-ports": `${frontendPort}:${port}` },
  };
  await servers.set(
    frontendsIn(routingOf(objects)).map((each) => ({ ...each, owner: { ...each.owner, metadata } })),
  );
  onTestFinished(() => servers.set([]));

  const send = async ({ body, ...options } = {}) => {
    const tried = [];
    const outgoing = request({
      host,
      port,
      agent: false,
      ...options,
      headers: { "kubedrill-trace": "1", ...options.headers },
    });
    outgoing.on("information", ({ headers }) => tried.push(headers["kubedrill-pod"]));
    const [response] = await once(outgoing.end(body), "response");
    const { statusCode: status, headers } = response;
    return { status, headers, tried, cause: headers["kubedrill-cause"], body: await text(response) };
  };
  return { port, send, setEndpoints, calls, clock: deps.clock };
}

test("takes pods in turn, over one kept connection to each", async () => {
  const pods = [await saying("a"), await saying("b")];
  let connections = 0;
  for (const each of pods) each.on("connection", () => connections++);
  const { send } = await startIngress([plain], pods);
  const bodies = [];
  for (let n = 0; n < 6; n++) bodies.push((await send()).body);
  expect([bodies.join(""), connections]).toEqual(["ababab", 2]);
});

test("sends requests to a pod that has left until its endpoint delay has passed", async () => {
  const { send, setEndpoints, calls, clock } = await startIngress([plain], [await refusing()]);
  calls.take();
  setEndpoints();
  await clock.advance(999);
  expect(await send()).toMatchObject({ status: 502, cause: "refused", tried: ["pod-0"] });
  await clock.advance(1);
  expect(await send()).toMatchObject({ status: 503, cause: "no-endpoint", tried: [] });
  expect(calls.take().calls).toMatchObject([
    { to: "default/web", podIp: "10.244.1.0", count: 1, failures: { refused: 1 } },
    { to: "default/web", podIp: undefined, count: 1, failures: { "no-endpoint": 1 } },
  ]);
});

test.each([
  ["a refused POST", forNginx(), refusing, "POST", 200],
  ["a GET that was reset", forNginx(), resetting, "GET", 200],
  ["a POST that was reset", forNginx(), resetting, "POST", 502],
  [
    "that POST, with non_idempotent",
    forNginx({ "proxy-next-upstream": "error non_idempotent" }),
    resetting,
    "POST",
    200,
  ],
  ["a refused GET, with retries off", forNginx({ "proxy-next-upstream": "off" }), refusing, "GET", 502],
  ["a refused GET, for another class", plain, refusing, "GET", 502],
])("tries another pod or does not, for %s", async (_, ingress, first, method, status) => {
  const { send } = await startIngress([ingress], [await first(), await echoing()]);
  const answer = await send({ method, body: method === "POST" ? "order" : undefined });
  expect([answer.status, answer.tried.length]).toEqual([status, status === 200 ? 2 : 1]);
  if (status === 200 && method === "POST") expect(JSON.parse(answer.body).body).toBe("order");
});

test("tries a GET again if the pod closes a kept connection as it is used", async () => {
  const used = new Set();
  const flaky = await pod(({ socket }, response) =>
    used.has(socket) ? socket.destroy() : used.add(socket) && response.end(),
  );
  const { send } = await startIngress([plain], [flaky]);
  expect([(await send()).status, (await send()).status, (await send({ method: "POST" })).cause]).toEqual([
    200,
    200,
    "reset",
  ]);
});

test("follows a route's retries and time-outs", async () => {
  const reached = deferred();
  const pods = [
    await pod((_, response) => response.writeHead(503).end()),
    await pod(() => reached.resolve()),
  ];
  const route = aRoute("web", [
    { ...to("web"), retry: { attempts: 1, codes: [503] }, timeouts: { request: "2s" } },
  ]);
  const { send, clock } = await startIngress([aGateway("edge"), route], pods);
  const answer = send();
  await reached.promise;
  await clock.advance(2000);
  expect(await answer).toMatchObject({ status: 504, cause: "timeout", tried: ["pod-0", "pod-1"] });
});

test("answers 504 for a pod that stays silent", async () => {
  const ingress = forNginx({ "proxy-read-timeout": "1", "proxy-next-upstream": "off" });
  const { send } = await startIngress([ingress], [await pod(() => {})]);
  expect(await send()).toMatchObject({ status: 504, cause: "timeout" });
});

test("breaks the client's connection when a response is cut short, and the pod's when the client leaves", async () => {
  const cutting = await pod((_, response) => response.write("half", () => response.destroy()));
  await expect((await startIngress([plain], [cutting])).send()).rejects.toThrow(/aborted|hang up/);

  const reached = deferred();
  const { port } = await startIngress(
    [plain],
    [await pod(({ socket }) => reached.resolve({ closed: once(socket, "close") }))],
  );
  const client = connect(port, host);
  client.write("GET / HTTP/1.1\r\nHost: a\r\n\r\n");
  const { closed } = await reached.promise;
  client.destroy();
  await closed;
});

test("passes bodies and headers on, and applies a route's changes to them", async () => {
  const filters = [
    {
      requestHeaderModifier: {
        set: [{ name: "X-A", value: "1" }],
        add: [{ name: "X-B", value: "2" }],
        remove: ["X-C"],
      },
    },
    { responseHeaderModifier: { set: [{ name: "X-D", value: "3" }] } },
  ];
  const { send } = await startIngress(
    [aGateway("edge"), aRoute("web", [{ ...to("web"), filters }])],
    [await echoing()],
  );
  const body = "x".repeat(3 * 2 ** 20);
  const headers = {
    host: "a.test",
    "x-b": "1",
    "x-c": "1",
    connection: "Upgrade, x-hop",
    "x-hop": "1",
    upgrade: "h2c",
  };
  const answer = await send({ method: "PUT", headers, body });
  const seen = JSON.parse(answer.body);
  expect([seen.body.length, answer.headers["x-d"]]).toEqual([body.length, "3"]);
  expect(seen.headers).toMatchObject({
    host: "a.test",
    "x-a": "1",
    "x-b": "1, 2",
    "x-forwarded-proto": "http",
  });
  expect(Object.keys(seen.headers).filter((name) => /x-c|x-hop|upgrade|kubedrill/.test(name))).toEqual([]);
  const chunked = await send({ method: "DELETE", headers: { "transfer-encoding": "chunked" }, body: "abc" });
  expect(JSON.parse(chunked.body).body).toBe("abc");
});

test("refuses a body over ingress-nginx's limit, and a header that HTTP cannot carry", async () => {
  const small = await startIngress([forNginx({ "proxy-body-size": "1k" })], [await echoing()]);
  expect((await small.send({ method: "POST", body: "x".repeat(1025) })).status).toBe(413);

  const filters = [{ requestHeaderModifier: { set: [{ name: "x", value: "a\r\nb: c" }] } }];
  const { send } = await startIngress(
    [aGateway("edge"), aRoute("web", [{ ...to("web"), filters }])],
    [await echoing()],
  );
  expect((await send()).status).toBe(500);
});

test("carries a WebSocket", async () => {
  const server = await saying("");
  new WebSocketServer({ server }).on("connection", (socket) =>
    socket.on("message", (data) => socket.send(`re: ${data}`)),
  );
  const { port } = await startIngress([plain], [server]);
  const client = new WebSocket(`ws://${host}:${port}`);
  await once(client, "open");
  client.send("hello");
  expect(String((await once(client, "message"))[0])).toBe("re: hello");
  client.close();
  await once(client, "close");
});

test("presents the certificate of the name that a client asks for, or else its own", async () => {
  const tls = [
    { hosts: ["*.a.test"], secretName: "wild" },
    { hosts: ["x.a.test"], secretName: "exact" },
  ];
  const secureContextOf = (key) => createSecureContext(selfSignedCertificate(key));
  const { port } = await startIngress([anIngress("web", RULES, { tls })], [], {
    frontendPort: 443,
    secureContextOf,
  });
  const nameFor = async (servername) => {
    const socket = connectTls({ host, port, servername, rejectUnauthorized: false });
    await once(socket, "secureConnect");
    const { CN } = socket.getPeerCertificate().subject;
    socket.destroy();
    return CN;
  };
  expect(await Promise.all(["x.a.test", "y.a.test", "b.test"].map(nameFor))).toEqual([
    "default/exact",
    "default/wild",
    "kubedrill ingress",
  ]);
});

describe("HTTP/2", () => {
  const forGrpc = forNginx({ "backend-protocol": "GRPC" });
  const GET = { protocol: "grpc", path: "/shop.v1.Orders/Get", throughIngress: true };
  const orders = async (settings) => ({ port: await serveOrders(settings) });
  const http2Pod = async (onStream) => ({
    port: await listening(
      http2.createServer().on("stream", (stream) => onStream(stream.on("error", () => {}))),
    ),
  });

  test("a client's request reaches an HTTP/1.1 pod with its host, and a body of unknown length", async () => {
    const { port } = await startIngress([plain], [await echoing()]);
    const session = http2.connect(`http://${host}:${port}`);
    onTestFinished(() => session.destroy());
    const stream = session.request({ ":method": "DELETE", ":authority": "shop.test" }, { endStream: false });
    const { headers, body } = JSON.parse(await text(stream.end("hello")));
    expect([headers.host, headers["x-forwarded-host"], body]).toEqual(["shop.test", "shop.test", "hello"]);
  });

  test("is offered over TLS, and a response that is cut short is no whole one", async () => {
    const cutting = await pod((request, response) =>
      request.url === "/cut" ? response.write("half", () => response.destroy()) : response.end(),
    );
    const secure = anIngress("web", RULES, { tls: [{}] });
    const { port } = await startIngress([secure], [cutting], { frontendPort: 443 });
    const settings = { protocol: "h2", tls: true, throughIngress: true };
    expect((await sendLoad(port, settings)).ok).toBe(4);
    expect((await sendLoad(port, { ...settings, path: "/cut" })).failuresByCause).toEqual({
      "stream-reset": 4,
    });
  });

  test("balances the gRPC calls of one connection, passes over a pod that refuses, and carries reflection", async () => {
    const { port } = await startIngress([forGrpc], [await orders(), await orders(), await refusing()]);
    const result = await sendLoad(port, {
      ...GET,
      count: 20,
      body: { orderId: 7 },
      expect: { bodyContains: "PAID" },
    });
    expect([result.ok, result.pods.map(({ pod }) => pod).sort()]).toEqual([20, ["pod-0", "pod-1"]]);
  });

  test("gives grpc-js both a reply and a status that came with none", async () => {
    const { port } = await startIngress([forGrpc], [await orders()]);
    const client = new Client(`${host}:${port}`, credentials.createInsecure(), {
      "grpc.enable_http_proxy": 0,
    });
    onTestFinished(() => client.close());
    const same = (bytes) => bytes;
    const call = (...bytes) =>
      new Promise((resolve) =>
        client.makeUnaryRequest(GET.path, same, same, Buffer.from(bytes), (error, reply) =>
          resolve(error ?? reply[1]),
        ),
      );
    expect(await call(8, 7)).toBe(7);
    // The order 404.
    expect(await call(8, 148, 3)).toMatchObject({ code: grpcStatus.NOT_FOUND, details: "no such order: é" });
  });

  test("sends a call again, whole, that a pod never began", async () => {
    let seen = 0;
    const picky = await http2Pod(async (stream) => {
      if (++seen === 2) return stream.close(http2.constants.NGHTTP2_REFUSED_STREAM);
      const body = await text(stream);
      stream.respond(
        { "content-type": "application/grpc", "grpc-status": body.length === 5 ? 0 : 3 },
        { endStream: true },
      );
    });
    const { port } = await startIngress([forGrpc], [picky]);
    const { responsesByStatus, failuresByCause } = await sendLoad(port, { ...GET, rate: 10 });
    // The pod's answer has no message, which is how it shows that the request had its five bytes.
    expect([seen, responsesByStatus, failuresByCause]).toEqual([5, {}, { "not-grpc": 4 }]);
  });

  test.each([
    ["refuses", refusing, "refused"],
    ["speaks HTTP/1.1", () => saying("a"), "not-http"],
    [
      "resets the stream",
      () => http2Pod((stream) => stream.close(http2.constants.NGHTTP2_INTERNAL_ERROR)),
      "reset",
    ],
  ])("names the cause when a gRPC pod %s", async (_, start, cause) => {
    const { port } = await startIngress([forGrpc], [await start()]);
    expect(await sendLoad(port, { ...GET, count: 1 })).toMatchObject({
      failuresByCause: { [cause]: 1 },
      responsesByStatus: { UNAVAILABLE: 1 },
      pods: [{ pod: "pod-0" }],
    });
  });

  test("ends a pod's stream when the client leaves", async () => {
    const closed = deferred();
    const { port } = await startIngress(
      [forGrpc],
      [await http2Pod((stream) => stream.on("close", closed.resolve))],
    );
    expect((await sendLoad(port, { ...GET, count: 1, timeout: 1000 })).failuresByCause).toEqual({
      timeout: 1,
    });
    await closed.promise;
  });
});
