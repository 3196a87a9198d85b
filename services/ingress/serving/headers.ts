// The headers that pass between a client and a pod.
import type { IncomingMessage } from "node:http";
import { changeHeaders, type Headers } from "#ingress/filters";
import type { Frontend } from "#ingress/rules";
import type { RouteFilter } from "#kube/gateway";
import { TRACE_HEADER } from "#protocol/messages/ingress";

/** The headers that concern one connection only. See RFC 9110, section 7.6.1. */
const HOP_BY_HOP = [
  "connection",
  "keep-alive",
  "proxy-connection",
  "te",
  "trailer",
  "transfer-encoding",
  "upgrade",
];

export const wantsWebSocket = ({ headers }: IncomingMessage): boolean =>
  headers.upgrade?.toLowerCase() === "websocket";

export function endToEndHeaders({ headers }: IncomingMessage): Headers {
  const named = (headers.connection ?? "").toLowerCase().split(/\s*,\s*/);
  // A body's length must stay, or the pod would read the body as another request.
  const isDropped = (name: string): boolean =>
    HOP_BY_HOP.includes(name) || (named.includes(name) && name !== "content-length");
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !isDropped(name)));
}

export function requestHeadersOf(
  request: IncomingMessage,
  frontend: Frontend,
  filters: readonly RouteFilter[],
): Headers {
  const { socket, headers: given } = request;
  const { [TRACE_HEADER]: trace, expect, ...passed } = endToEndHeaders(request);
  const headers: Headers = {
    ...passed,
    "x-real-ip": socket.remoteAddress ?? "",
    "x-forwarded-for": socket.remoteAddress ?? "",
    "x-forwarded-host": given.host ?? "",
    "x-forwarded-port": String(frontend.port),
    "x-forwarded-proto": frontend.isTls ? "https" : "http",
  };
  for (const { requestHeaderModifier, urlRewrite } of filters) {
    changeHeaders(headers, requestHeaderModifier);
    if (urlRewrite?.hostname) headers.host = urlRewrite.hostname;
  }
  if (given["transfer-encoding"]) headers["transfer-encoding"] = "chunked";
  return wantsWebSocket(request) ? { ...headers, connection: "upgrade", upgrade: "websocket" } : headers;
}

export function responseHeadersOf(headers: Headers, filters: readonly RouteFilter[]): Headers {
  for (const { responseHeaderModifier } of filters) changeHeaders(headers, responseHeaderModifier);
  return headers;
}

/** Formats a message's head as it arrived, without the headers that `isDropped` picks. */
export function rawHeadOf(
  firstLine: string,
  { rawHeaders }: IncomingMessage,
  isDropped: (name: string) => boolean = () => false,
): Buffer {
  const lines = rawHeaders.flatMap((name, at) =>
    at % 2 === 0 && !isDropped(name.toLowerCase()) ? [`${name}: ${rawHeaders[at + 1]}`] : [],
  );
  return Buffer.from([firstLine, ...lines, "", ""].join("\r\n"), "latin1");
}
