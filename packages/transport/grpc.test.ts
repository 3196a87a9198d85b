import { once } from "node:events";
import { createServer as createHttp2Server } from "node:http2";
import { createServer } from "node:net";
import { promisify } from "node:util";
import { Client, credentials, Metadata, Server, ServerCredentials } from "@grpc/grpc-js";
import { describe, expect, onTestFinished, test } from "vitest";
import { deferred, testDeps } from "#base/deps.fixtures";
import { seededRandom } from "#base/random";
import { GrpcClient } from "./grpc-client.ts";
import { grpcTransport } from "./grpc-transport.ts";
import { frameOf, FrameReader } from "./grpc-wire.ts";
import { service, testRpcContract, text } from "./rpc-contract.fixtures.ts";
import { encode, RpcCode, RpcError } from "./rpc.ts";

const { serve, clientOf } = testRpcContract(grpcTransport(testDeps().log));

test("leaving a loop frees a handler that waits to send, whose backlog stayed small", async () => {
  const freed = deferred();
  const server = await serve(async (_request, { send, signal, backlog }) => {
    let largest = 0;
    for (let i = 0; i < 10_000 && !signal.aborted; i++) {
      await send("x".repeat(10_000));
      largest = Math.max(largest, backlog());
    }
    freed.resolve({ aborted: signal.aborted, small: largest <= 16 });
  });
  for await (const answer of clientOf(server).stream(service.stream, "go")) if (answer) break;
  expect(await freed.promise).toEqual({ aborted: true, small: true });
});

test("a message keeps its bytes, whatever is encoded after it or failed before it", () => {
  const halfWritten = { encode: (_, writer) => text.encode("half", writer).fork().string(null) };
  const first = encode(text, "first");
  expect(() => encode(halfWritten, "")).toThrow(TypeError);
  const rest = ["x".repeat(3 * 2 ** 20), "", "last"];
  expect([first, ...rest.map((each) => encode(text, each))].map(text.decode)).toEqual(["first", ...rest]);
});

test("messages are found however their bytes are divided", () => {
  const random = seededRandom(1);
  for (let round = 0; round < 200; round++) {
    const sent = Array.from({ length: 8 }, (_, at) => Buffer.alloc(random.below(4) * random.below(9), at));
    const reader = new FrameReader();
    const found = [];
    for (let rest = Buffer.concat(sent.map(frameOf)); rest.length > 0;) {
      const length = 1 + random.below(30);
      found.push(...reader.read(rest.subarray(0, length)));
      rest = rest.subarray(length);
    }
    expect(found).toEqual(sent);
    expect(reader.isWithinFrame).toBe(false);
  }
});

test("both ends can send far more than their sockets hold at the same time", async () => {
  const big = "x".repeat(2 ** 20);
  const server = await serve(async (requests, { send }) => {
    for (let i = 0; i < 12; i++) void send(big);
    for await (const request of requests) if (request === "last") return;
  });
  const call = clientOf(server).duplex(service.duplex);
  for (let i = 0; i < 12; i++) call.send(big);
  await call.write("last");
  let count = 0;
  for await (const answer of call.responses) count += Number(answer.length === big.length);
  expect(count).toBe(12);
});

test("a call that is open when its client closes goes on, and a new one fails", async () => {
  const [entered, released] = [deferred(), deferred()];
  const client = clientOf(await serve(() => (entered.resolve(), released.promise)));
  const call = client.call(service.unary, "ping");
  await entered.promise;
  client.close();
  await expect(client.call(service.unary, "ping")).rejects.toMatchObject({ code: RpcCode.UNAVAILABLE });
  released.resolve("pong");
  expect(await call).toBe("pong");
});

async function portOf(server) {
  onTestFinished(() => void server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

describe("a call fails, and never ends as if all were well, when its server", () => {
  const withTrailers = (stream, body) => {
    stream.respond({ ":status": 200 }, { waitForTrailers: true });
    stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": 0 })).end(body);
  };
  const frame = frameOf(encode(text, "pong"));
  test.each([
    ["is no gRPC server", (stream) => stream.respond({ ":status": 404 }), /HTTP status 404/],
    ["gives no status", (stream) => (stream.respond(), stream.end(frame)), /Connection dropped/],
    ["dies", (stream) => (stream.respond(), stream.write(frame, () => stream.session.destroy())), /dropped/],
    ["cuts a message short", (stream) => withTrailers(stream, frame.subarray(0, 7)), /cut short/],
    ["compresses", (stream) => withTrailers(stream, Buffer.from([1, 0, 0, 0, 0])), /compressed/],
    ["announces 4 GiB", (stream) => withTrailers(stream, Buffer.from([0, 255, 0, 0, 0])), /the limit is/],
    ["sends no protobuf", (stream) => withTrailers(stream, frameOf(Buffer.from([255]))), /cannot decode/],
  ])("%s", async (_name, answer, message) => {
    const server = createHttp2Server().on("stream", (stream) => answer(stream.on("error", () => {})));
    const call = clientOf({ port: await portOf(server) }).call(service.unary, "ping");
    await expect(call).rejects.toThrow(message);
  });

  test("answers no pings", async () => {
    const emptySettings = Buffer.from([0, 0, 0, 4, 0, 0, 0, 0, 0]);
    const silent = createServer((socket) =>
      socket
        .on("error", () => {})
        .resume()
        .write(emptySettings),
    );
    const endpoint = { host: "127.0.0.1", port: await portOf(silent), token: "" };
    const client = new GrpcClient(endpoint, { keepalive: { periodMs: 1, timeoutMs: 1 } });
    await expect(client.call(service.unary, "ping")).rejects.toThrow("it does not answer pings");
  });

  test("has a port that cannot be one", async () => {
    const call = clientOf({ port: 70_000 }).call(service.unary, "ping");
    await expect(call).rejects.toMatchObject({ code: RpcCode.UNAVAILABLE });
  });
});

describe("with grpc-js at the other end", () => {
  const REFUSAL = "naïve: 100% of\n«it»";
  const serialize = (message) => encode(text, message);

  test("as the client", async () => {
    const { port } = await serve((request) => {
      if (request === "bad") throw new RpcError(RpcCode.ABORTED, REFUSAL);
      return `${request}!`;
    });
    const client = new Client(`127.0.0.1:${port}`, credentials.createInsecure());
    onTestFinished(() => client.close());
    const metadata = new Metadata();
    metadata.set("token", "secret");
    const ask = (path, request) =>
      promisify(client.makeUnaryRequest).call(client, path, serialize, text.decode, request, metadata);
    expect(await ask(service.unary.path, "ping")).toBe("ping!");
    await expect(ask(service.unary.path, "bad")).rejects.toMatchObject({ code: 10, details: REFUSAL });
    await expect(ask("/test.Text/other", "ping")).rejects.toMatchObject({ code: RpcCode.UNIMPLEMENTED });
  });

  test("as the server", async () => {
    const server = new Server();
    onTestFinished(() => server.forceShutdown());
    const echo = (call) =>
      call.on("data", (request) =>
        request === "bad" ? call.emit("error", { code: 10, details: REFUSAL }) : call.write(`${request}!`),
      );
    server.register(service.duplex.path, echo, serialize, text.decode, "bidi");
    const port = await promisify(server.bindAsync).call(
      server,
      "127.0.0.1:0",
      ServerCredentials.createInsecure(),
    );
    const call = clientOf({ port }).duplex(service.duplex);
    call.send("ping");
    expect((await call.responses.next()).value).toBe("ping!");
    call.send("bad");
    await expect(call.responses.next()).rejects.toMatchObject({ code: RpcCode.ABORTED, message: REFUSAL });
  });
});
