import { createHmac } from "node:crypto";
import { readFile } from "node:fs/promises";
import {
  createServer,
  STATUS_CODES,
  type IncomingMessage,
  type Server,
  type ServerResponse,
} from "node:http";
import { join } from "node:path";
import type { Logger } from "pino";
import { WebSocketServer, type WebSocket } from "ws";
import { refusalOf, SECURITY_HEADERS, siteRefusalOf, type PageRequest } from "./guard.ts";

const MAX_MESSAGE_BYTES = 16 * 1024;
const ASSET_TYPES = new Map([
  ["/dashboard.js", "text/javascript"],
  ["/dashboard.css", "text/css"],
]);

export interface PageServerDeps {
  readonly token: string;
  readonly assetsDirectory: string;
  /** Called with each page's WebSocket, which carries all that the page is told and all that it asks. */
  readonly onSocket: (socket: WebSocket) => void;
  readonly log: Logger;
}

const pageFor = (token: string): string => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>kubedrill</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="/dashboard.css?token=${token}">
<script defer src="/dashboard.js?token=${token}"></script>
<body></body>
</html>
`;

function parse({ headers, url = "" }: IncomingMessage): PageRequest & { readonly path: string } {
  const [path = "", search] = url.split("?");
  return { path, headers, query: new URLSearchParams(search) };
}

function send(response: ServerResponse, code: number, type: string, body: string | Buffer): void {
  response.writeHead(code, { "content-type": `${type}; charset=utf-8` }).end(body);
}

async function serve(
  { token, assetsDirectory }: PageServerDeps,
  message: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const request = parse(message);
  const { path, query } = request;
  // A kept cluster keeps its token, and any program can have the port while the cluster is down. So an open page sends
  // its token again only to a server that has shown that it knows it.
  const isProof = path === "/proof";
  const refusal = isProof ? siteRefusalOf(request) : refusalOf(request, token);
  if (refusal) return send(response, refusal[0], "text/plain", refusal[1]);
  if (message.method !== "GET")
    return send(response, 405, "text/plain", `${message.method} is not served there.`);
  if (isProof) {
    const proof = createHmac("sha256", token).update(query.get("of") ?? "");
    return send(response, 200, "application/octet-stream", proof.digest());
  }
  if (path === "/") return send(response, 200, "text/html", pageFor(token));
  const assetType = ASSET_TYPES.get(path);
  if (assetType) return send(response, 200, assetType, await readFile(join(assetsDirectory, path)));
  send(response, 404, "text/plain", "There is nothing there.");
}

/** A browser makes at most six HTTP connections to a host, for all its tabs. WebSockets do not count. */
export function createPageServer(deps: PageServerDeps): Server {
  const sockets = new WebSocketServer({ noServer: true, maxPayload: MAX_MESSAGE_BYTES });
  const server = createServer((request, response) => {
    response.setHeaders(new Map(Object.entries(SECURITY_HEADERS)));
    serve(deps, request, response).catch((err: unknown) => {
      deps.log.error({ err }, "could not serve a request");
      send(response, 500, "text/plain", "The page could not be read. See `kubedrill logs dashboard`.");
    });
  });
  return server.on("upgrade", (request, socket, head) => {
    const [code] = refusalOf(parse(request), deps.token) ?? [];
    if (!code) return sockets.handleUpgrade(request, socket, head, deps.onSocket);
    socket.on("error", () => {}).end(`HTTP/1.1 ${code} ${STATUS_CODES[code]}\r\nconnection: close\r\n\r\n`);
  });
}
