import { expect, test } from "vitest";
import { FakeClock } from "#base/fake-clock";
import { seededRandom } from "#base/random";
import { ApiService } from "#proto/api";
import { HEALTHY_LINK } from "#protocol/messages/faults";
import { GrpcClient } from "./grpc-client.ts";
import { Link, linkedRpcClient } from "./link.ts";
import { RpcCode } from "./rpc.ts";

test("what is sent during a cut arrives in order when it ends, unless its sender gave up", async () => {
  const clock = new FakeClock();
  const link = new Link(clock, seededRandom(1));
  const [arrived, caller] = [[], new AbortController()];
  link.state = { ...HEALTHY_LINK, cut: true };
  link.transmit(() => arrived.push("status"));
  link.transmit(() => arrived.push("abandoned"), caller.signal);
  link.transmit(() => arrived.push("lease"));
  caller.abort();
  link.state = { ...HEALTHY_LINK, cut: true, delayMs: 50 };
  await clock.advance(1000);
  expect(arrived).toEqual([]);

  link.state = { ...HEALTHY_LINK, delayMs: 50 };
  await clock.advance(49);
  expect(arrived).toEqual([]);
  await clock.advance(1);
  expect(arrived).toEqual(["status", "lease"]);
});

test("what is sent or received during a hold meets the faults that are in force when it ends", async () => {
  const clock = new FakeClock();
  const link = new Link(clock, seededRandom(1));
  const seen = [];
  for (const after of [{ delayMs: 50 }, { dropShare: 1 }]) {
    link.state = { ...HEALTHY_LINK, held: true };
    link.transmit(() => seen.push("call"));
    link.receive(() => seen.push("message"));
    link.state = { ...HEALTHY_LINK, ...after, held: true };
    seen.push("resumed");
    link.state = { ...HEALTHY_LINK, ...after };
    await clock.advance(50);
  }
  expect(seen).toEqual(["resumed", "message", "call", "resumed", "call"]);
});

test("a call that was cancelled before it began fails, and does not wait for ever", async () => {
  const rpc = linkedRpcClient(
    new GrpcClient({ host: "127.0.0.1", port: 1, token: "" }),
    new Link(new FakeClock(), seededRandom(1)),
  );
  const chunks = rpc.stream(ApiService.snapshot, {}, { signal: AbortSignal.abort() });
  await expect(chunks[Symbol.asyncIterator]().next()).rejects.toMatchObject({ code: RpcCode.CANCELLED });
  rpc.close();
});
