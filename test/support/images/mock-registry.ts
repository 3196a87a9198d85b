// A registry whose behaviour a test scripts, for what a real one on loopback cannot be made to do.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { addImage, type TestImage } from "./archives.ts";

/** Serves on loopback until the test ends. `requests` has each as `{ method, url, headers, body }`. */
export async function serveInTest(handle) {
  const requests = [];
  const server = createServer(async (message, response) => {
    const { method, headers } = message;
    const request = {
      method,
      headers,
      url: new URL(message.url, `http://${headers.host}`),
      body: await text(message),
    };
    requests.push(request);
    handle(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  return { server, host, origin: `http://${host}`, requests };
}

/**
 * Serves `blobs` by digest and `tags`, in every repository. `intercept` sees each request first, and answers it
 * itself by returning something truthy.
 */
export async function mockRegistry(intercept = (_request, _response) => undefined) {
  const [blobs, tags] = [new Map(), new Map()];
  const serve = ({ url, headers }, response) => {
    const reference = url.pathname.split("/").at(-1);
    const digest = tags.get(reference) ?? reference;
    const bytes = blobs.get(digest);
    if (!bytes) return response.writeHead(404).end();
    const from = Number(/^bytes=(\d+)-$/.exec(headers.range ?? "")?.[1] ?? 0);
    return response
      .writeHead(from > 0 ? 206 : 200, { "docker-content-digest": digest })
      .end(bytes.subarray(from));
  };
  const served = await serveInTest(
    (request, response) => intercept(request, response) || serve(request, response),
  );
  const push = (tag: string, image: TestImage, compression = undefined) => {
    const descriptor = addImage(blobs, image, compression);
    tags.set(tag, descriptor.digest);
    return { ...descriptor, ...JSON.parse(blobs.get(descriptor.digest)) };
  };
  return { ...served, blobs, tags, push, serve };
}
