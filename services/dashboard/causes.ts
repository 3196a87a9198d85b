// Why a request or a connection failed, in the page's words.
import type { Cause } from "#load/causes";

const MEANINGS: Readonly<Record<Cause, string>> = {
  "no-endpoint": "the Service has no endpoint",
  "no-route": "no rule leads to a Service",
  refused: "the pod is not listening",
  reset: "the connection broke",
  timeout: "no answer in time",
  status: "an error status",
  body: "a wrong body",
  "not-serving": "the gRPC health check says no",
  "not-http": "the answer is not HTTP",
  "not-grpc": "the answer is not gRPC",
  handshake: "TLS failed",
  goaway: "the server ended the HTTP/2 connection",
  "stream-reset": "the server ended the HTTP/2 stream",
  closed: "the connection was closed too soon",
  overloaded: "kubedrill could not keep up",
  hollow: "the pod is hollow",
  "proxy-down": "the proxy is down",
  "ingress-down": "the Ingress controller is down",
};

export const meaningOf = (cause: string): string => MEANINGS[cause as Cause] ?? cause;

export const mostFirst = (counts: Readonly<Record<string, number>>): [string, number][] =>
  Object.entries(counts)
    .filter(([, count]) => count > 0)
    .sort(([, a], [, b]) => b - a);

/** A share of failures, which is never rounded to none or to all. */
export function shareText(share: number): string {
  if (share >= 1) return "100%";
  return share < 0.01 ? "<1%" : `${Math.min(99, Math.round(100 * share))}%`;
}

export const rateText = (perSecond: number): string =>
  `${perSecond < 10 ? Number(perSecond.toFixed(1)) : Math.round(perSecond)}/s`;
