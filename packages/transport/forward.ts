import { once } from "node:events";
import { connect, createServer, type Server, type Socket } from "node:net";
import type { Address } from "#protocol/names/network";
import { PROBE_IDLE_CLIENTS } from "./listen.ts";
import { splice } from "./splice.ts";

/** Accepts connections and reads nothing from them, so that each can go whole to another process. */
export async function listenUntouched(address: Address, accept: (socket: Socket) => void): Promise<Server> {
  const server = createServer(
    { pauseOnConnect: true, allowHalfOpen: true, ...PROBE_IDLE_CLIENTS },
    (socket) =>
      // Given a socket that names its server, both processes keep a record of that server for as long as they live.
      accept(Object.assign(socket, { server: null })),
  );
  await once(server.listen(address.port, address.host), "listening");
  return server;
}

/** Carries a connection on to an address. If nothing listens there, it is reset. */
export function forward(socket: Socket, { host, port }: Address): void {
  // A socket that came from another process has lost this setting.
  socket.allowHalfOpen = true;
  splice(socket, connect({ host, port, allowHalfOpen: true }));
}
