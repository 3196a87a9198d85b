import { once } from "node:events";
import { createServer } from "node:http";
import { promisify } from "node:util";
import { Server, ServerCredentials, status } from "@grpc/grpc-js";
import { afterAll, beforeAll, expect, test } from "vitest";
import { FakeClock } from "#base/fake-clock";
import { loopbackNetwork } from "#pod-network/loopback-network";
import { RealProber } from "./real-prober.ts";

const clock = new FakeClock();
const loopbackPorts = new Map();
const target = {
  instanceId: "c1",
  container: {
    name: "app",
    ports: [{ name: "web", containerPort: 80 }],
    env: [{ name: "FILE", value: "/ok" }],
  },
  sandbox: { ip: "10.244.1.2", running: true, loopbackPorts },
};
let execResult;
let lastRequest;
const runtime = { exec: async (request) => ((lastRequest = request), execResult) };
const run = (probe) =>
  new RealProber(runtime, loopbackNetwork, clock).probe(
    "liveness",
    probe,
    target,
    new AbortController().signal,
  );

const web = createServer((request, response) => {
  lastRequest = request;
  const { pathname, searchParams } = new URL(request.url, "http://test");
  if (pathname === "/hang") return void clock.advance(1000);
  if (pathname === "/drop") return void request.socket.end();
  if (pathname === "/loop") return void response.writeHead(302, { location: "/loop" }).end();
  const location = searchParams.get("to");
  response.writeHead(Number(pathname.slice(1)) || 200, location ? { location } : {}).end("body");
});
const grpc = new Server();

beforeAll(async () => {
  await once(web.listen(0, "127.0.0.1"), "listening");
  const check = ({ request }, reply) => {
    const service = request.subarray(2).toString();
    if (service === "hang") return void clock.advance(1000);
    if (service === "other") return reply({ code: status.NOT_FOUND, details: "unknown service" });
    reply(null, Buffer.from([8, service === "down" ? 2 : 1]));
  };
  grpc.register("/grpc.health.v1.Health/Check", check, Buffer.from, Buffer.from, "unary");
  loopbackPorts.set(80, web.address().port);
  loopbackPorts.set(
    90,
    await promisify(grpc.bindAsync.bind(grpc))("ipv4:127.0.0.1:0", ServerCredentials.createInsecure()),
  );
});

afterAll(() => {
  web.closeAllConnections();
  web.close();
  grpc.forceShutdown();
});

const get = (path, fields) => ({ httpGet: { path, port: 80, ...fields } });
const REFUSED = "dial tcp 10.244.1.2:81: connect: connection refused";

test.each([
  get("/"),
  get("204", { port: "web" }),
  get("/302?to=/200"),
  { tcpSocket: { port: "web" } },
  { grpc: { port: 90 } },
])("%j succeeds", async (probe) => expect(await run(probe)).toEqual({ result: "success" }));

test.each([
  [get("/500"), "HTTP probe failed with statuscode: 500"],
  [get("/302?to=/404"), "HTTP probe failed with statuscode: 404"],
  [get("/loop"), 'Get "http://10.244.1.2:80/loop": stopped after 10 redirects'],
  [get("/drop"), 'Get "http://10.244.1.2:80/drop": EOF'],
  [
    get("/hang"),
    'Get "http://10.244.1.2:80/hang": context deadline exceeded (Client.Timeout exceeded while awaiting headers)',
  ],
  [get("/", { port: 81 }), `Get "http://10.244.1.2:81/": ${REFUSED}`],
  [
    get("/", { scheme: "HTTPS" }),
    'Get "https://10.244.1.2:80/": http: server gave HTTP response to HTTPS client',
  ],
  [{ tcpSocket: { port: 81 } }, REFUSED],
  [{ grpc: { port: 90, service: "down" } }, 'service unhealthy (responded with "NOT_SERVING")'],
  [
    { grpc: { port: 90, service: "other" } },
    "error: health rpc probe failed: rpc error: code = NotFound desc = unknown service",
  ],
  [{ grpc: { port: 90, service: "hang" } }, "timeout: health rpc did not complete within 1s"],
  [
    { grpc: { port: 81 } },
    'timeout: failed to connect service "10.244.1.2:81" within 1s: context deadline exceeded',
  ],
])("%j fails", async (probe, message) => {
  expect(await run(probe)).toMatchObject({ result: "failure", message });
});

test("without namespaces a port of the host that is not the pod's is not dialled", async () => {
  expect(await run({ tcpSocket: { host: "127.0.0.1", port: web.address().port } })).toMatchObject({
    refused: true,
  });
});

test("a redirect to another host is a success with a warning", async () => {
  expect(await run(get("/302?to=http://localhost/500"))).toEqual({
    result: "success",
    warning: "Probe terminated redirects, Response body: body",
  });
});

test("a port name that the container lacks is an error, not a failure", async () => {
  expect(await run(get("/", { port: "nope" }))).toMatchObject({ result: "error" });
});

test("headers add to the kubelet's, replace them, or remove them", async () => {
  const httpHeaders = Object.entries({ Host: "shop.test", Accept: "", "X-A": "1" }).map(([name, value]) => ({
    name,
    value,
  }));
  await run(get("/", { httpHeaders }));
  expect(lastRequest.headers).toEqual({
    host: "shop.test",
    "user-agent": "kube-probe/1.34",
    "x-a": "1",
    connection: "close",
  });
});

test.each([
  [{ exitCode: 0 }, { result: "success" }],
  [
    { exitCode: 3, output: Buffer.from("unhealthy\n") },
    { result: "failure", message: "unhealthy\n" },
  ],
  [{ timedOut: true }, { result: "failure", message: 'command timed out: "cat /ok" timed out after 2s' }],
])("a command that ends with %j", async (result, want) => {
  execResult = result;
  expect(await run({ exec: { command: ["cat", "$(FILE)"] }, timeoutSeconds: 2 })).toMatchObject(want);
  expect(lastRequest).toMatchObject({ command: ["cat", "/ok"], timeoutMs: 2000 });
});
