// A pod that answers on some ports, and tries the connections that a POST to port 9000 lists.
import { createSocket } from "node:dgram";
import { Resolver } from "node:dns/promises";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer } from "node:net";
import { json } from "node:stream/consumers";

const TIMEOUT_MS = 400;
const kept = new Map();

for (const port of [7000, 7001, 7002])
  createServer((socket) => socket.on("error", () => {}).pipe(socket)).listen(port);
const echo = createSocket("udp4", (datagram, from) => echo.send(datagram, from.port, from.address)).bind(
  7000,
);

/** Whether a name resolves, or a byte comes back. A connection with `keepAs` stays open, and is used again by the next such try. */
function reaches({ host, port, protocol, keepAs }) {
  if (protocol === "DNS")
    return new Resolver({ timeout: TIMEOUT_MS, tries: 1 }).resolve4(host).then(Boolean, () => false);
  const isUdp = protocol === "UDP";
  const socket = kept.get(keepAs) ?? (isUdp ? createSocket("udp4") : connect(port, host));
  if (keepAs) kept.set(keepAs, socket);
  if (isUdp) socket.send("?", port, host);
  else socket.write("?");
  return new Promise((resolve) => {
    socket.once(isUdp ? "message" : "data", () => resolve(true)).on("error", () => resolve(false));
    setTimeout(resolve, TIMEOUT_MS, false);
  }).finally(() => keepAs || (isUdp ? socket.close() : socket.destroy()));
}

createHttpServer(async (request, response) => {
  const targets = await json(request);
  response.end(JSON.stringify(await Promise.all(targets.map(reaches))));
}).listen(9000);
process.on("SIGTERM", () => process.exit(0));
