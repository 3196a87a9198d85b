import { expect, test, vi } from "vitest";
import { outcomeOf, testDeps } from "#base/deps.fixtures";
import { RpcCode } from "#transport/rpc";
import { service, testRpcContract } from "#transport/rpc-contract.fixtures";
import { MemoryBroker } from "./memory-bus.ts";
import { MemoryNetwork } from "./memory-network.ts";
import { SimulatedProcess } from "./process.ts";

const { clock, log } = testDeps();

testRpcContract(new MemoryNetwork().transportFor(new SimulatedProcess(clock), log));

test("a paused server answers once it is resumed, and a killed one fails its calls", async () => {
  const network = new MemoryNetwork();
  const endpoint = { host: "10.0.0.1", port: 1, token: "secret" };
  const server = new SimulatedProcess(clock);
  await network
    .transportFor(server, log)
    .serve(endpoint)
    .add({ unary: service.unary }, { unary: () => "pong" })
    .listen();
  const client = network.transportFor(new SimulatedProcess(clock), log).connect(endpoint);

  server.state.pause();
  const first = outcomeOf(client.call(service.unary, "ping"));
  await clock.advance(60_000);
  expect(first.state).toBe("pending");
  server.state.resume();
  await clock.advance(0);
  expect(first.value).toBe("pong");

  server.state.pause();
  const second = client.call(service.unary, "ping");
  server.kill();
  await expect(second).rejects.toMatchObject({ code: RpcCode.UNAVAILABLE });
});

test.each([
  ["feed.pods", "feed.pods", true],
  ["feed.pods", "feed.pods.node-1", false],
  ["feed.*", "feed.pods", true],
  ["feed.*", "feed.pods.node-1", false],
  ["feed.pods.>", "feed.pods.node-1", true],
  ["feed.pods.>", "feed.pods", false],
])("a subscription to %s hears %s: %s", async (pattern, subject, hears) => {
  const broker = new MemoryBroker();
  const listener = vi.fn();
  broker.serveIn(new SimulatedProcess(clock));
  const bus = broker.busFor(new SimulatedProcess(clock));
  bus.subscribe(pattern, listener);
  bus.publish(subject, Buffer.from("change"));
  await clock.advance(0);
  expect(listener).toHaveBeenCalledTimes(hears ? 1 : 0);
});
