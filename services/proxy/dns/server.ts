import type { Socket } from "node:net";
import { realSeconds } from "#base/time";
import type { Address } from "#protocol/names/network";
import { counter } from "#telemetry/metrics";
import type { SocketDeps } from "../sockets.ts";
import { respond } from "./respond.ts";
import type { DnsZone } from "./zone.ts";

const LENGTH_BYTES = 2;
const CONNECTION_TIMEOUT = realSeconds(10);
const MAX_CONNECTIONS = 1024;
/** The most unread bytes that a TCP client may leave before it is disconnected. */
const MAX_UNSENT_BYTES = 2 ** 20;

/** Serves cluster DNS over UDP and TCP. */
export async function serveDns(
  address: Address,
  zone: DnsZone,
  { clock, log, metrics, random, sockets }: SocketDeps,
): Promise<void> {
  const queries = counter(metrics, "kubedrill_dns_queries_total", "DNS messages received.", ["transport"]);
  const answer = (message: Buffer, transport: "udp" | "tcp"): Buffer | undefined => {
    queries.inc({ transport });
    try {
      return respond(zone, message, transport, random.fraction);
    } catch (error) {
      log.warn({ err: error }, "cannot answer a DNS query");
      return undefined;
    }
  };

  const accept = (client: Socket): void => {
    const timer = clock.after(CONNECTION_TIMEOUT, () => client.destroy());
    client.once("close", () => timer.cancel()).once("end", () => client.end());
    let unread = Buffer.alloc(0);
    client.on("data", (chunk: Buffer) => {
      unread = Buffer.concat([unread, chunk]);
      while (unread.length >= LENGTH_BYTES && unread.length >= LENGTH_BYTES + unread.readUInt16BE()) {
        const end = LENGTH_BYTES + unread.readUInt16BE();
        const reply = answer(unread.subarray(LENGTH_BYTES, end), "tcp");
        if (!reply || client.writableLength > MAX_UNSENT_BYTES) {
          client.destroy();
          return;
        }
        client.write(Buffer.concat([Buffer.of(reply.length >> 8, reply.length & 0xff), reply]));
        unread = unread.subarray(end);
      }
    });
  };

  await sockets.listenTcp(address, accept, MAX_CONNECTIONS);
  await sockets.listenUdp(address, (datagram, _from, send) => {
    const reply = answer(datagram, "udp");
    if (reply) send(reply);
  });
}
