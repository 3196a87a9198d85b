import { expect, test } from "vitest";
import { deferred, testDeps } from "#base/deps.fixtures";
import { grpcTransport } from "./grpc-transport.ts";
import { service, testRpcContract, text } from "./rpc-contract.fixtures.ts";
import { encode } from "./rpc.ts";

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
