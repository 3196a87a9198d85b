import { once } from "node:events";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";
import { makePki } from "#launcher/pki";

/** Wraps a function from an AdmissionRequest to the rest of its response, as the handler of a path. */
export const reviewing =
  (decide) =>
  async ({ body: { apiVersion, kind, request } }) => ({
    body: { apiVersion, kind, response: { uid: request.uid, allowed: true, ...(await decide(request)) } },
  });

export const patching = (...operations) => ({
  patchType: "JSONPatch",
  patch: Buffer.from(JSON.stringify(operations)).toString("base64"),
});

/** Wraps a function from an object and the wanted apiVersion to the converted object. */
export const converting =
  (convert) =>
  ({ body: { apiVersion, kind, request } }) => {
    const convertedObjects = request.objects.map((object) => ({
      ...convert(object, request.desiredAPIVersion),
      apiVersion: request.desiredAPIVersion,
    }));
    return {
      body: {
        apiVersion,
        kind,
        response: { uid: request.uid, result: { status: "Success" }, convertedObjects },
      },
    };
  };

/**
 * Serves webhooks and aggregated APIs on a loopback port. `handlers` has a function for each path, or for all that
 * lies beneath one. It gets `{ request, response, body }`, and gives `{ status, body }` unless it answers by itself.
 */
export async function serveWebhooks(port = 0) {
  const { serving, caCertificatePem } = makePki();
  const handlers = new Map();
  async function answer(request, response) {
    const [path] = request.url.split("?");
    const handle = [...handlers].find(([start]) => `${path}/`.startsWith(`${start}/`))?.[1];
    const sent = await text(request);
    const answered = handle
      ? await handle({ request, response, body: sent && JSON.parse(sent) })
      : { status: 404, body: "not found" };
    if (!answered) return;
    const { status = 200, body } = answered;
    const isText = typeof body === "string";
    response.writeHead(status, { "content-type": isText ? "text/plain" : "application/json" });
    response.end(isText ? body : JSON.stringify(body));
  }
  const tls = {
    cert: serving.certificatePem,
    key: serving.keyPem,
    requestCert: true,
    rejectUnauthorized: false,
  };
  const server = createServer(tls, answer);
  await once(server.listen(port, "127.0.0.1"), "listening");
  const caBundle = Buffer.from(caCertificatePem).toString("base64");
  return {
    server,
    handlers,
    caBundle,
    port: server.address().port,
    /** Adds a handler, and gives the `clientConfig` that reaches it. */
    clientConfig(path, handle) {
      if (handle) handlers.set(path, handle);
      return { url: `https://127.0.0.1:${this.port}${path}`, caBundle };
    },
    stop: () => server.close().closeAllConnections(),
  };
}
