// The program of every pod in the tests of faults on traffic. It echoes on port 7000, and measures the network from
// where it stands when asked over HTTP: `/METHOD?host=...`. With REACH set, its first act is to connect there.
const { createSocket } = require("node:dgram");
const { Resolver } = require("node:dns/promises");
const { once } = require("node:events");
const { readFileSync } = require("node:fs");
const http = require("node:http");
const net = require("node:net");

const ECHO_PORT = 7000;
const CLOSED_PORT = 7001;
const connections = new Map();

async function timed(work, timeoutMs) {
  const startMs = performance.now();
  try {
    await work(AbortSignal.timeout(Number(timeoutMs)));
    return performance.now() - startMs;
  } catch (error) {
    return error.name === "AbortError" ? "timeout" : error.code;
  }
}

async function open(host, signal) {
  const socket = net.connect({ host, port: ECHO_PORT, noDelay: true }).on("error", () => {});
  await once(socket, "connect", { signal }).catch((error) => {
    socket.destroy();
    throw error;
  });
  return socket;
}

const METHODS = {
  /** The time of a TCP handshake. */
  connect: ({ host, timeoutMs = 5000 }) =>
    timed(async (signal) => (await open(host, signal)).destroy(), timeoutMs),

  /** The time of a round trip on a connection that stays open from the first call. */
  async echo({ host, timeoutMs = 5000 }) {
    if (!connections.has(host)) connections.set(host, await open(host));
    const socket = connections.get(host);
    return timed((signal) => once(socket.write("e") && socket, "data", { signal }), timeoutMs);
  },

  /** The time to send so many bytes (`up`), or to receive them (`down`). */
  transfer: ({ host, way, bytes }) =>
    timed(async (signal) => {
      const socket = await open(host, signal);
      socket.end(way === "up" ? Buffer.alloc(Number(bytes), "u") : `d${bytes}`).resume();
      await once(socket, "close", { signal });
    }, 30_000),

  /** Sends datagrams to a closed port, where the kernel counts them and no buffer can overflow. */
  async send({ host, count }) {
    const socket = createSocket("udp4");
    for (let sent = 0; sent < Number(count); sent++)
      await new Promise((resolve) => socket.send("x", CLOSED_PORT, host, resolve));
    socket.close();
    return Number(count);
  },

  received() {
    const [names, values] = readFileSync("/proc/net/snmp", "utf8")
      .match(/^Udp: .*/gm)
      .map((line) => line.split(" "));
    return Number(values[names.indexOf("NoPorts")]);
  },

  resolve: ({ host, timeoutMs = 5000 }) =>
    timed(() => new Resolver({ timeout: Number(timeoutMs), tries: 1 }).resolve4(host), timeoutMs),
};

if (process.env.REACH)
  void METHODS.connect({ host: process.env.REACH, timeoutMs: 1000 }).then((result) => console.log(result));

net
  .createServer({ noDelay: true }, (socket) => {
    socket.on("error", () => {});
    socket.on("data", (data) => {
      if (data[0] === "e".charCodeAt(0)) socket.write(data);
      if (data[0] === "d".charCodeAt(0)) socket.end(Buffer.alloc(Number(data.subarray(1))));
    });
  })
  .listen(ECHO_PORT);

http
  .createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://peer");
    response.end(JSON.stringify(await METHODS[pathname.slice(1)]?.(Object.fromEntries(searchParams))));
  })
  .listen(8080);

process.on("SIGTERM", () => process.exit());
