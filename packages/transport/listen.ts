import { createSocket, type RemoteInfo, type Socket as UdpSocket } from "node:dgram";
import { once } from "node:events";
import { createServer, type Server, type Socket } from "node:net";
import type { Logger } from "pino";
import { formatAddress, type Address } from "#protocol/names/network";

const BACKLOG = 4096;
/**
 * TCP keepalive, which finds clients on dead nodes. The delay is long, so that an idle connection outlives a
 * partition.
 */
export const TCP_KEEPALIVE = { keepAlive: true, keepAliveInitialDelay: 600_000 };

export async function listenTcp(
  address: Address,
  accept: (socket: Socket) => void,
  log: Logger,
): Promise<Server> {
  const server = createServer({ allowHalfOpen: true, noDelay: true, ...TCP_KEEPALIVE }, (socket) =>
    // A peer's reset is routine, and "close" follows it.
    accept(socket.on("error", () => {})),
  );
  await once(server.listen({ host: address.host, port: address.port, backlog: BACKLOG }), "listening");
  return server.on("error", (err) => log.warn({ err, address: formatAddress(address) }, "cannot accept"));
}

export type Reply = (datagram: Buffer) => void;

export async function listenUdp(
  address: Address,
  receive: (datagram: Buffer, from: RemoteInfo, reply: Reply) => void,
): Promise<UdpSocket> {
  const socket = createSocket("udp4", (datagram, from) => {
    // Source port 0 asks for no reply, and sending to it throws.
    if (from.port > 0) receive(datagram, from, (answer) => socket.send(answer, from.port, from.address));
  });
  try {
    await once(socket.bind(address.port, address.host), "listening");
  } catch (error) {
    socket.close();
    throw error;
  }
  // UDP promises no delivery.
  return socket.on("error", () => {});
}
