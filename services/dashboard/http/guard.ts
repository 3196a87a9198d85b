import type { IncomingHttpHeaders } from "node:http";
import { tokenMatches } from "#base/tokens";

/**
 * The hosts that are served, on any port so that a tunnel can lead here. Another name that resolves to loopback
 * belongs to another site.
 */
const OWN_HOST = /^(127\.0\.0\.1|localhost)(:\d+)?$/;

export interface PageRequest {
  readonly method?: string;
  readonly headers: IncomingHttpHeaders;
  readonly query: URLSearchParams;
}

/**
 * The reason to refuse a request, if there is one. The token is not a cookie, which a browser would also send to the
 * ports of Services on loopback.
 */
export function refusalOf(
  { method, headers, query }: PageRequest,
  token: string,
): [code: number, text: string] | undefined {
  const { host = "", origin, authorization } = headers;
  if (!OWN_HOST.test(host)) return [403, "This page is served only as 127.0.0.1 or localhost."];
  if (origin !== undefined && origin !== `http://${host}`)
    return [403, "Requests from other origins are refused."];
  const given = authorization?.replace(/^Bearer /, "") ?? (method === "GET" ? query.get("token") : "");
  return tokenMatches(given ?? "", token)
    ? undefined
    : [401, "Use the address that `kubedrill status` shows."];
}

export const SECURITY_HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};
