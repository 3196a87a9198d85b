import { get as getPlain, type IncomingMessage } from "node:http";
import { get as getSecure } from "node:https";
import { buffer } from "node:stream/consumers";
import { HttpsProxyAgent } from "https-proxy-agent";
import { getProxyForUrl } from "proxy-from-env";
import { errnoOf, messageOf } from "#base/errors";

const MAX_REDIRECTS = 10;
const IDLE_TIMEOUT_MS = 30_000;

/** The proxy that `HTTPS_PROXY`, `HTTP_PROXY` or `ALL_PROXY` names, unless `NO_PROXY` lists the host. */
function proxyFor(url: URL): URL | undefined {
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

function request(url: URL, proxy: URL | undefined): Promise<IncomingMessage> {
  const agent = proxy ? new HttpsProxyAgent(proxy, { timeout: IDLE_TIMEOUT_MS }) : false;
  const get = url.protocol === "https:" ? getSecure : getPlain;
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    const sent = get(url, { agent, timeout: IDLE_TIMEOUT_MS }, (head) => {
      response = head;
      resolve(head);
    });
    sent.on("error", reject).on("timeout", () => {
      (response ?? sent).destroy(new Error(`nothing came for ${IDLE_TIMEOUT_MS / 1000} s`));
    });
  });
}

function causeOf(error: unknown): string {
  // A host with several addresses gives one error for each, and no message of its own.
  if (error instanceof AggregateError) return error.errors.map(messageOf).join(", ");
  const isUntrusted = /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)/.test(errnoOf(error) ?? "");
  return messageOf(error) + (isUntrusted ? "; to trust your own authority, set NODE_EXTRA_CA_CERTS" : "");
}

/** Downloads a URL. Redirects are followed, and the proxy is chosen again for each. */
export async function download(address: string): Promise<Buffer> {
  let url = new URL(address);
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const proxy = proxyFor(url);
    // A redirect's query can be a signature that is hundreds of characters long.
    const route = `${url.origin}${url.pathname}${proxy ? ` through the proxy ${proxy.host}` : ""}`;
    try {
      const response = await request(url, proxy);
      const { statusCode = 0, statusMessage, headers } = response;
      if (statusCode === 200) return await buffer(response);
      response.destroy();
      if (statusCode < 300 || statusCode >= 400 || !headers.location) {
        throw new Error(`the answer was ${statusCode} ${statusMessage}`);
      }
      const next = new URL(headers.location, url);
      if (url.protocol === "https:" && next.protocol !== "https:")
        throw new Error("it redirects away from HTTPS");
      url = next;
    } catch (error) {
      throw new Error(`cannot get ${route}: ${causeOf(error)}`, { cause: error });
    }
  }
  throw new Error(`cannot get ${address}: it redirects more than ${MAX_REDIRECTS} times`);
}
