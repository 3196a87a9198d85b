// What every RpcTransport must do, so that components behave alike between processes and in the simulator.
import { once } from "node:events";
import protobuf from "protobufjs/minimal.js";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { deferred } from "#base/deps.fixtures";
import { PortPool } from "./port-pool.ts";
import { RpcCode, RpcError } from "./rpc.ts";

export const text = {
  encode: (message, writer = protobuf.Writer.create()) => writer.string(message),
  decode: (bytes) => protobuf.Reader.create(bytes).string(),
};
const SHAPES = ["unary", "stream", "duplex"];
export const service = Object.fromEntries(
  SHAPES.map((shape) => [shape, { path: `/test.Text/${shape}`, shape, request: text, response: text }]),
);
const endpointAt = (port, token = "secret") => ({ host: "127.0.0.1", port, token });

async function ask(client, shape, options = {}, answers = []) {
  if (shape === "unary") return [await client.call(service.unary, "ping", options)];
  const duplex = shape === "duplex" ? client.duplex(service.duplex, options) : undefined;
  duplex?.send("ping");
  for await (const answer of duplex?.responses ?? client.stream(service.stream, "ping", options))
    answers.push(answer);
  return answers;
}

/** Registers the tests, and gives the helpers for those that only one transport has. */
export function testRpcContract(transport) {
  /** Starts a server on which one handler serves all three shapes. */
  async function serve(handler, port = 0) {
    const server = transport.serve(endpointAt(port));
    onTestFinished(() => server.close());
    server.add(service, { unary: handler, stream: handler, duplex: handler });
    return { server, port: await server.listen() };
  }

  function clientOf({ port }, token = undefined) {
    const client = transport.connect(endpointAt(port, token));
    onTestFinished(() => client.close());
    return client;
  }

  describe.each(SHAPES)("a %s call", (shape) => {
    test("is answered", async () => {
      const server = await serve(async (input, { send }) => {
        const request = shape === "duplex" ? (await input.next()).value : input;
        return shape === "unary" ? `${request}!` : send(`${request}!`);
      });
      expect(await ask(clientOf(server), shape)).toEqual(["ping!"]);
    });

    test("without the right credential never reaches its handler", async () => {
      const handler = vi.fn(() => "");
      const server = await serve(handler);
      for (const token of ["", "secreT", "secret2"]) {
        await expect(ask(clientOf(server, token), shape)).rejects.toMatchObject({
          code: RpcCode.UNAUTHENTICATED,
        });
      }
      expect(handler).not.toHaveBeenCalled();
    });

    test.each([
      [new RpcError(RpcCode.OUT_OF_RANGE, "too old"), RpcCode.OUT_OF_RANGE],
      [new TypeError("a bug"), RpcCode.INTERNAL],
    ])("passes on %s", async (thrown, code) => {
      const error = await ask(clientOf(await serve(() => Promise.reject(thrown))), shape).catch(
        (failure) => failure,
      );
      expect(error).toBeInstanceOf(RpcError);
      expect(error).toMatchObject({ code, message: thrown.message });
    });

    test("fails when its server closes, and its handler is told", async () => {
      const [entered, noticed] = [deferred(), deferred()];
      const running = await serve((_input, { signal }) => {
        entered.resolve();
        return once(signal, "abort").then(noticed.resolve);
      });
      const call = ask(clientOf(running), shape);
      await entered.promise;
      running.server.close();
      await expect(call).rejects.toMatchObject({ code: RpcCode.UNAVAILABLE });
      await noticed.promise;
    });

    test("is cancelled at both ends by the caller's signal", async () => {
      const [caller, noticed] = [new AbortController(), deferred()];
      const server = await serve((_input, { signal }) => {
        caller.abort();
        return once(signal, "abort").then(() => (noticed.resolve(), ""));
      });
      for (const when of ["during the call", "before it"]) {
        const call = ask(clientOf(server), shape, { signal: caller.signal });
        await expect(call, when).rejects.toMatchObject({ code: RpcCode.CANCELLED });
      }
      await noticed.promise;
    });
  });

  test("a stream's messages all arrive, in order, before its failure", async () => {
    const sent = Array.from({ length: 100 }, (_, i) => String(i));
    const server = await serve(async (_request, { send }) => {
      for (const message of sent) await send(message);
      throw new RpcError(RpcCode.ABORTED, "enough");
    });
    const answers = [];
    await expect(ask(clientOf(server), "stream", {}, answers)).rejects.toThrow("enough");
    expect(answers).toEqual(sent);
  });

  test("a call fails at once while the server is down, unless told to wait for it", async () => {
    const pool = new PortPool();
    onTestFinished(() => pool.close());
    const port = await pool.take();
    const client = clientOf({ port });
    const patient = ask(client, "unary", { waitForServer: true });
    await expect(ask(client, "unary")).rejects.toMatchObject({ code: RpcCode.UNAVAILABLE });
    await serve(() => "up", port);
    expect(await patient).toEqual(["up"]);
    client.reconnect();
    expect(await ask(client, "unary")).toEqual(["up"]);
  });

  return { serve, clientOf };
}
