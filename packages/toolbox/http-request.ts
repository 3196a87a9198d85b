// Requests to servers outside this machine, through the user's proxy.
import { request as requestPlain, type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import { request as requestSecure } from "node:https";
import { HttpsProxyAgent } from "https-proxy-agent";
import { getProxyForUrl } from "proxy-from-env";
import { errnoOf, messageOf } from "#base/errors";

export const MAX_REDIRECTS = 10;
const IDLE_TIMEOUT_MS = 30_000;

/** The proxy that `HTTPS_PROXY`, `HTTP_PROXY` or `ALL_PROXY` names, unless `NO_PROXY` lists the host. */
export function proxyFor(url: URL): URL | undefined {
  const named = getProxyForUrl(url.href);
  if (!named) return undefined;
  // To curl and Go, a bare `host:port` is a plain HTTP proxy, but proxy-from-env gives it the target's scheme.
  const bare = named.replace(/^https:\/\//, "");
  const text = Object.values(process.env).includes(bare) && !bare.includes("://") ? `http://${bare}` : named;
  // The text is not quoted, since it may hold a password.
  if (!URL.canParse(text)) throw new Error("HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not a URL");
  const proxy = new URL(text);
  if (!/^https?:$/.test(proxy.protocol)) {
    throw new Error(
      `the proxy ${proxy.protocol}//${proxy.host} cannot be used; set HTTPS_PROXY to an HTTP proxy`,
    );
  }
  return proxy;
}

export interface HttpRequest {
  readonly proxy?: URL;
  readonly method?: string;
  readonly headers?: OutgoingHttpHeaders;
  readonly body?: string;
}

/** Sends one request. It fails with ETIMEDOUT, or its response's body does, if the server goes quiet. */
export function sendRequest(
  url: URL,
  { proxy, method, headers, body }: HttpRequest,
): Promise<IncomingMessage> {
  const agent = proxy ? new HttpsProxyAgent(proxy, { timeout: IDLE_TIMEOUT_MS }) : false;
  const request = url.protocol === "https:" ? requestSecure : requestPlain;
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    const sent = request(url, { agent, method, headers, timeout: IDLE_TIMEOUT_MS }, (head) => {
      response = head;
      resolve(head);
    });
    sent.on("error", reject).on("timeout", () => {
      const error = new Error(`nothing came for ${IDLE_TIMEOUT_MS / 1000} s`);
      (response ?? sent).destroy(Object.assign(error, { code: "ETIMEDOUT" }));
    });
    sent.end(body);
  });
}

/** Where a response redirects to, if it does. */
export function redirectOf(url: URL, { statusCode = 0, headers }: IncomingMessage): URL | undefined {
  if (statusCode < 300 || statusCode >= 400 || !headers.location) return undefined;
  const next = new URL(headers.location, url);
  if (url.protocol === "https:" && next.protocol !== "https:")
    throw new Error("it redirects away from HTTPS");
  return next;
}

/** Names a request in messages. The query is left out, as a redirect's can be a long and secret signature. */
export const routeOf = (url: URL, proxy?: URL): string =>
  `${url.origin}${url.pathname}${proxy ? ` through the proxy ${proxy.host}` : ""}`;

export function causeOf(error: unknown): string {
  // A host with several addresses gives one error for each, and no message of its own.
  if (error instanceof AggregateError) return error.errors.map(messageOf).join(", ");
  const isUntrusted = /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)/.test(errnoOf(error) ?? "");
  return messageOf(error) + (isUntrusted ? "; to trust your own authority, set NODE_EXTRA_CA_CERTS" : "");
}
