import type { IncomingHttpHeaders } from "node:http";
import { tokenMatches } from "#base/tokens";

/**
 * The hosts that are served, on any port so that a tunnel can lead here. Another name that resolves to loopback
 * belongs to another site.
 */
const OWN_HOST = /^(127\.0\.0\.1|localhost)(:\d+)?$/;

export interface PageRequest {
  readonly headers: IncomingHttpHeaders;
  readonly query: URLSearchParams;
}

type Refusal = [code: number, text: string];

/** The reason to refuse a request that another site has made, if it is one. */
export function siteRefusalOf({ headers: { host = "", origin } }: PageRequest): Refusal | undefined {
  if (!OWN_HOST.test(host)) return [403, "This page is served only as 127.0.0.1 or localhost."];
  const isOwn = origin === undefined || origin === `http://${host}`;
  return isOwn ? undefined : [403, "Requests from other origins are refused."];
}

/**
 * The reason to refuse a request, if there is one. The token is not a cookie, which a browser would also send to the
 * ports of Services on loopback.
 */
export function refusalOf(request: PageRequest, token: string): Refusal | undefined {
  const hasToken = tokenMatches(request.query.get("token") ?? "", token);
  return (
    siteRefusalOf(request) ?? (hasToken ? undefined : [401, "Use the address that `kubedrill status` shows."])
  );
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
