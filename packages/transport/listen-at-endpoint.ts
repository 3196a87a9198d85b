import { once } from "node:events";
import { rmSync } from "node:fs";
import type { AddressInfo, Server } from "node:net";
import type { Logger } from "pino";
import { messageOf } from "#base/errors";
import { formatEndpoint, isSocketEndpoint, type RpcEndpoint } from "#protocol/names/endpoint";

/** Makes a server listen on a TCP address or a Unix socket. Resolves with the port, or with 0 for a Unix socket. */
export async function listenAtEndpoint(server: Server, endpoint: RpcEndpoint, log: Logger): Promise<number> {
  try {
    if (isSocketEndpoint(endpoint)) {
      // A server that was killed has left its socket file behind.
      rmSync(endpoint.path, { force: true });
      server.listen(endpoint.path);
    } else {
      server.listen(endpoint.port, endpoint.host);
    }
    await once(server, "listening");
  } catch (error) {
    throw new Error(`cannot listen on ${formatEndpoint(endpoint)}: ${messageOf(error)}`, { cause: error });
  }
  server.on("error", (err) => log.warn({ err }, "cannot accept"));
  return isSocketEndpoint(endpoint) ? 0 : (server.address() as AddressInfo).port;
}
