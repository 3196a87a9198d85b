import { once } from "node:events";
import { connect, createServer, type Server, type Socket } from "node:net";
import type { Address } from "#protocol/names/network";
import { TCP_KEEPALIVE } from "./listen.ts";
import { splice } from "./splice.ts";

/** Accepts connections and reads nothing from them, so that each can go whole to another process. */
export async function listenPaused(address: Address, accept: (socket: Socket) => void): Promise<Server> {
  const server = createServer({ pauseOnConnect: true, allowHalfOpen: true, ...TCP_KEEPALIVE }, (socket) =>
    // Given a socket that names its server, both processes keep a record of that server for as long as they live.
    accept(Object.assign(socket, { server: null })),
  );
  await once(server.listen(address.port, address.host), "listening");
  return server;
}

/** Forwards a connection to an address. If nothing listens there, the connection is reset. */
export function forward(socket: Socket, { host, port }: Address): void {
  // A socket that came from another process has lost this setting.
  socket.allowHalfOpen = true;
  splice(socket, connect({ host, port, allowHalfOpen: true }));
}
