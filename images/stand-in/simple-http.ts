// The part of HTTP/1.1 that probes and load use: a whole GET in one read, with no body. Anything else is left to
// `node:http`, so this need only recognize a request about which there is no doubt.
import { HOPS_HEADER } from "./dependencies.ts";
import type { Reply, RequestHeaders } from "./replies.ts";

/** Half of what `node:http` allows. */
const MAX_REQUEST_BYTES = 8192;
const WHOLE_GET = /^GET (\/[!-~]*) HTTP\/1\.1\r\n(?:[\w-]+: [ -~]*\r\n)*\r\n$/;
/** The headers that change how a request is read, and a second copy of one whose value is used. */
const NOT_SIMPLE = new RegExp(
  `\n(?:content-length|transfer-encoding|upgrade|expect|proxy-connection|(connection|user-agent|${HOPS_HEADER}):[^]*\n\\1):`,
  "i",
);
const [CONNECTION, USER_AGENT, HOPS] = [
  /\nconnection: (.*)/i,
  /\nuser-agent: (.*)/i,
  new RegExp(`\n${HOPS_HEADER}: (.*)`, "i"),
];
const REASONS = { 200: "OK", 404: "Not Found", 503: "Service Unavailable" };

export interface SimpleRequest {
  readonly url: string;
  readonly headers: RequestHeaders;
  readonly wantsKeepAlive: boolean;
}

/** Reads bytes that are exactly one simple request. Undefined for any others. */
export function parseSimpleRequest(bytes: Buffer): SimpleRequest | undefined {
  if (bytes.length > MAX_REQUEST_BYTES) return undefined;
  const text = bytes.toString("latin1");
  const url = WHOLE_GET.exec(text)?.[1];
  if (url === undefined || NOT_SIMPLE.test(text)) return undefined;
  const connection = CONNECTION.exec(text)?.[1]?.toLowerCase() ?? "keep-alive";
  if (connection !== "keep-alive" && connection !== "close") return undefined;
  const headers = {
    "user-agent": USER_AGENT.exec(text)?.[1]?.trim(),
    [HOPS_HEADER]: HOPS.exec(text)?.[1]?.trim(),
  };
  return { url, headers, wantsKeepAlive: connection === "keep-alive" };
}

/** Writes a reply as `node:http` would. */
export const formatReply = ({ status, body, type = "text/plain" }: Reply, keepsAlive: boolean): string =>
  `HTTP/1.1 ${status} ${REASONS[status]}\r\n` +
  `content-type: ${type}; charset=utf-8\r\n` +
  `content-length: ${Buffer.byteLength(body)}\r\n` +
  `Date: ${new Date().toUTCString()}\r\n` +
  `Connection: ${keepsAlive ? "keep-alive" : "close"}\r\n\r\n${body}`;
