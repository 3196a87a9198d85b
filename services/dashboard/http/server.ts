import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import type { Logger } from "pino";
import { messageOf, UserError } from "#base/errors";
import { isExpected } from "#kube/api-error";
import { parseAction } from "../actions.ts";
import type { Action } from "../protocol.ts";
import type { ViewHandlers } from "../views.ts";
import type { UpdateStream } from "./update-stream.ts";
import { refusalOf, SECURITY_HEADERS } from "./guard.ts";

const MAX_BODY_BYTES = 16 * 1024;
const ASSET_TYPES = new Map([
  ["/dashboard.js", "text/javascript"],
  ["/dashboard.css", "text/css"],
]);

export interface PageServerDeps {
  readonly token: string;
  readonly assetsDirectory: string;
  readonly stream: UpdateStream;
  readonly views: ViewHandlers;
  readonly perform: (action: Action) => Promise<string>;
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

async function bodyOf(request: IncomingMessage): Promise<unknown> {
  if (!(Number(request.headers["content-length"]) <= MAX_BODY_BYTES)) {
    throw new UserError(`an action must state its length, of ${MAX_BODY_BYTES} bytes at most`);
  }
  return json(request).catch(() => Promise.reject(new UserError("an action must be JSON")));
}

function send(response: ServerResponse, code: number, type: string, body: string | Buffer): void {
  response.writeHead(code, { "content-type": `${type}; charset=utf-8` }).end(body);
}

async function serve(
  deps: PageServerDeps,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { method, headers, url = "" } = request;
  const [path = "", search] = url.split("?");
  const query = new URLSearchParams(search);
  const refusal = refusalOf({ method, headers, query }, deps.token);
  if (refusal) return send(response, refusal[0], "text/plain", refusal[1]);

  const sendJson = (value: unknown): void => send(response, 200, "application/json", JSON.stringify(value));
  if (method === "POST" && path === "/api/action")
    return sendJson(await deps.perform(parseAction(await bodyOf(request))));
  if (method !== "GET") return send(response, 405, "text/plain", `${method} is not served there.`);
  if (path === "/") return send(response, 200, "text/html", pageFor(deps.token));
  if (path === "/api/stream") return deps.stream.addPage(response);
  const assetType = ASSET_TYPES.get(path);
  if (assetType) return send(response, 200, assetType, await readFile(join(deps.assetsDirectory, path)));
  const view = Object.entries(deps.views).find(([name]) => path === `/api/${name}`)?.[1];
  if (view) return sendJson(await view(Object.fromEntries(query)));
  send(response, 404, "text/plain", "There is nothing there.");
}

export const createPageServer = (deps: PageServerDeps): Server =>
  createServer((request, response) => {
    response.setHeaders(new Map(Object.entries(SECURITY_HEADERS)));
    serve(deps, request, response).catch((error: unknown) => {
      const expected = isExpected(error);
      if (!expected) deps.log.error({ err: error }, "could not serve a request");
      if (response.headersSent) response.destroy();
      else send(response, expected ? 400 : 500, "text/plain", messageOf(error));
    });
  });
