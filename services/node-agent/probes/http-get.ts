// The HTTP client of probes and hooks, with the rules of `pkg/probe/http/http.go` and `pkg/probe/http/request.go`.
import { request, type IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { connect as secure } from "node:tls";
import { errnoOf, messageOf } from "#base/errors";
import type { HTTPGetAction } from "#kube/types";
import { portOfUrl } from "#protocol/names/network";
import { MAX_REDIRECTED_REQUESTS, redirectTarget } from "#transport/redirects";
import { DialError, type Dial } from "./dial.ts";
import { exchangeSimply, formatSimpleGet } from "./simple-exchange.ts";

const MAX_BODY_BYTES = 10 * 1024;

export const timeoutText = (awaited: string): string =>
  `context deadline exceeded (Client.Timeout exceeded while ${awaited})`;
export const NOT_HTTPS = "http: server gave HTTP response to HTTPS client";

export interface HttpAnswer {
  readonly status: number;
  readonly body: string;
}

/** The error for a request that got no response, worded as Go's HTTP client words it. */
export class HttpError extends Error {
  constructor(
    url: URL,
    problem: string,
    readonly refused = false,
  ) {
    super(`Get "${url.protocol}//${url.hostname}:${portOfUrl(url)}${url.pathname}${url.search}": ${problem}`);
  }
}

export interface HttpCall {
  readonly url: URL;
  readonly headers: Readonly<Record<string, string | string[]>>;
}

export function httpCallOf(action: HTTPGetAction, host: string, port: number, userAgent: string): HttpCall {
  const { scheme = "HTTP", path = "", httpHeaders = [] } = action;
  const own = new Map<string, string[]>();
  for (const { name, value } of httpHeaders) {
    own.set(name.toLowerCase(), [...(own.get(name.toLowerCase()) ?? []), value]);
  }
  const headers = new Map<string, string | string[]>([
    ["user-agent", userAgent],
    ["accept", "*/*"],
  ]);
  for (const [name, values] of own) {
    // An empty value is how a manifest removes one of the two defaults.
    if (values[0] === "" && headers.has(name)) headers.delete(name);
    else headers.set(name, name === "host" ? (values[0] ?? "") : values);
  }
  return {
    url: new URL(`${scheme}://${host}:${port}${path.replace(/^\/?/, "/")}`),
    headers: Object.fromEntries(headers),
  };
}

/** Sends a GET, and follows redirects that stay on the same host. As in Kubernetes, certificates are not checked. */
export async function httpGet(call: HttpCall, dial: Dial, signal: AbortSignal): Promise<HttpAnswer> {
  let { url } = call;
  for (let requests = 0; requests < MAX_REDIRECTED_REQUESTS; requests++) {
    const { location, ...answer } = await exchange({ ...call, url }, dial, signal);
    const next = redirectTarget({ status: answer.status, location }, url);
    if (next?.hostname !== call.url.hostname) return answer;
    url = next;
  }
  throw new HttpError(url, `stopped after ${MAX_REDIRECTED_REQUESTS} redirects`);
}

async function exchange(
  { url, headers }: HttpCall,
  dial: Dial,
  signal: AbortSignal,
): Promise<HttpAnswer & { readonly location?: string }> {
  const isSecure = url.protocol === "https:";
  let socket: Socket | undefined;
  let awaited = "awaiting headers";
  try {
    socket = await dial(url.hostname, portOfUrl(url));
    const path = url.pathname + url.search;
    const all = { host: url.host, ...headers, connection: "close" };
    const simpleGet = isSecure ? undefined : formatSimpleGet(path, all);
    const body = simpleGet === undefined ? undefined : await exchangeSimply(socket, simpleGet);
    if (body !== undefined) return { status: 200, body };

    const connection = isSecure ? secure({ socket, rejectUnauthorized: false }) : socket;
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const call = request({ path, headers: all, createConnection: () => connection }, resolve).on(
        "error",
        reject,
      );
      // A request that is never ended sends nothing, and still reads the reply to the one that was sent.
      if (simpleGet === undefined) call.end();
      else call.once("socket", () => connection.resume());
    });
    awaited = "reading body";
    return {
      status: response.statusCode ?? 0,
      location: response.headers.location,
      body: await read(response),
    };
  } catch (error) {
    if (signal.aborted) throw new HttpError(url, timeoutText(awaited));
    throw new HttpError(url, problemOf(error), error instanceof DialError && error.refused);
  } finally {
    socket?.destroy();
  }
}

async function read(response: AsyncIterable<Buffer>): Promise<string> {
  let body = Buffer.alloc(0);
  for await (const chunk of response) {
    body = Buffer.concat([body, chunk]);
    if (body.length >= MAX_BODY_BYTES) break;
  }
  return body.toString("utf8", 0, MAX_BODY_BYTES);
}

function problemOf(error: unknown): string {
  const message = messageOf(error);
  if (message.includes("wrong version number")) return NOT_HTTPS;
  if (errnoOf(error) !== "ECONNRESET") return message;
  return message.includes("ECONNRESET") ? "read: connection reset by peer" : "EOF";
}
