import { buffer } from "node:stream/consumers";
import { causeOf, MAX_REDIRECTS, proxyFor, redirectOf, routeOf, sendRequest } from "./http-request.ts";

/** Downloads a URL. Redirects are followed, and the proxy is chosen again for each. */
export async function download(address: string): Promise<Buffer> {
  let url = new URL(address);
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const proxy = proxyFor(url);
    try {
      const response = await sendRequest(url, { proxy });
      if (response.statusCode === 200) return await buffer(response);
      response.destroy();
      const next = redirectOf(url, response);
      if (!next) throw new Error(`the answer was ${response.statusCode} ${response.statusMessage}`);
      url = next;
    } catch (error) {
      throw new Error(`cannot get ${routeOf(url, proxy)}: ${causeOf(error)}`, { cause: error });
    }
  }
  throw new Error(`cannot get ${address}: it redirects more than ${MAX_REDIRECTS} times`);
}
