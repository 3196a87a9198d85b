import { once } from "node:events";
import type { IncomingMessage, RequestListener } from "node:http";
import { createServer } from "node:https";
import type { Duplex } from "node:stream";
import { messageOf } from "#base/errors";
import type { ApiServerLaunch } from "#protocol/messages/launch";
import { formatAddress } from "#protocol/names/network";

/** The listeners for the two events of a Node HTTP server that bring a request. */
export interface HttpHandlers {
  readonly request: RequestListener;
  readonly upgrade: (request: IncomingMessage, socket: Duplex, head: Buffer) => void;
}

export async function listenHttps(
  { https, pki: { serving } }: Pick<ApiServerLaunch, "https" | "pki">,
  handlers: HttpHandlers,
): Promise<void> {
  // No client is asked for a certificate. Without `ca`, Node would spend 40 ms on parsing the public roots.
  const server = createServer(
    { cert: serving.certificatePem, key: serving.keyPem, ca: [] },
    handlers.request,
  );
  server.on("upgrade", handlers.upgrade);
  // Closing an idle connection races with the client's next request, and it will not repeat a write.
  server.keepAliveTimeout = 0;
  try {
    await once(server.listen(https.port, https.host), "listening");
  } catch (error) {
    throw new Error(`cannot listen on ${formatAddress(https)}: ${messageOf(error)}`, { cause: error });
  }
}
