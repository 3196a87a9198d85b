import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { forward, listenPaused } from "./forward.ts";
import { PortPool } from "./port-pool.ts";
import { splice } from "./splice.ts";

const host = "127.0.0.1";

/** Returns both ends of one loopback connection. */
async function socketPair() {
  const server = await listenPaused({ host, port: 0 }, () => {});
  const near = connect({ ...server.address(), host, allowHalfOpen: true });
  const [[far]] = await Promise.all([once(server, "connection"), once(near, "connect")]);
  server.close();
  onTestFinished(() => [near, far].forEach((socket) => socket.destroy()));
  return [near, far];
}

/** The outer ends of a forwarded connection, and the socket between them. */
async function forwarded(beforeForwarding = (_client) => {}) {
  const [client, middle] = await socketPair();
  const target = await listenPaused({ host, port: 0 }, () => {});
  beforeForwarding(client);
  forward(middle, { host, port: target.address().port });
  const [server] = await once(target, "connection");
  target.close();
  onTestFinished(() => void server.destroy());
  return { client, server, middle };
}

async function readToEnd(socket) {
  const chunks = [];
  await once(socket.on("data", (chunk) => chunks.push(chunk)).resume(), "end");
  return Buffer.concat(chunks);
}

test.each([
  ["client", "server"],
  ["server", "client"],
])("the %s can finish sending and still get a large answer whole", async (asker, answerer) => {
  const ends = await forwarded();
  const closed = once(ends.middle, "close");
  ends[asker].end("question");
  expect(String(await readToEnd(ends[answerer]))).toBe("question");
  const answer = randomBytes(4 * 2 ** 20);
  ends[answerer].end(answer);
  expect((await readToEnd(ends[asker])).equals(answer)).toBe(true);
  await closed;
});

test("what was sent before the forwarding began arrives", async () => {
  const { server } = await forwarded((client) => client.end("early"));
  expect(String(await readToEnd(server))).toBe("early");
});

test.each([
  ["client", "server"],
  ["server", "client"],
])("a reset by the %s reaches the %s as a reset", async (from, to) => {
  const ends = await forwarded();
  ends[from].write("under way");
  await once(ends[to].resume(), "data");
  ends[from].resetAndDestroy();
  await expect(readToEnd(ends[to])).rejects.toMatchObject({ code: "ECONNRESET" });
});

test("a connection to where nothing listens is reset", async () => {
  const pool = new PortPool();
  onTestFinished(() => pool.close());
  const [client, middle] = await socketPair();
  forward(middle, { host, port: await pool.take() });
  await expect(readToEnd(client)).rejects.toMatchObject({ code: "ECONNRESET" });
});

test("separated sockets do not affect each other", async () => {
  const [[client, a], [server, b]] = [await socketPair(), await socketPair()];
  splice(a, b)();
  client.write("unheard");
  await once(a.resume(), "data");
  const closed = new Promise((resolve) => a.on("close", resolve));
  client.resetAndDestroy();
  await closed;
  b.end("still open");
  expect(String(await readToEnd(server))).toBe("still open");
});

test("a closed server leaves nothing behind in the processes that its connections passed between", async () => {
  const script = `process.on("message", (_, socket) => socket.end(String(process.listenerCount("internalMessage"))))`;
  const child = spawn(process.execPath, ["-e", script], { stdio: ["ignore", "ignore", "ignore", "ipc"] });
  onTestFinished(() => void child.kill());
  const server = await listenPaused({ host, port: 0 }, (socket) => child.send("take", socket));
  const listenersInChild = String(await readToEnd(connect(server.address().port, host)));
  server.close();
  expect(child.listenerCount("exit")).toBe(0);
  // Node has one of its own.
  expect(listenersInChild).toBe("1");
});
