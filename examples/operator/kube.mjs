// A small client of the Kubernetes API, configured as client libraries are inside a pod.
import { readFileSync } from "node:fs";
import { request } from "node:https";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";

const read = (name) => readFileSync(`/var/run/secrets/kubernetes.io/serviceaccount/${name}`, "utf8");

export const NAMESPACE = read("namespace");

async function open(method, path, { body, type = "json", timeoutMs = 3000 } = {}) {
  const response = await new Promise((resolve, reject) => {
    const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
    // The kubelet renews the token, so it is read each time.
    const headers = { authorization: `Bearer ${read("token")}`, "content-type": `application/${type}` };
    const signal = AbortSignal.timeout(timeoutMs);
    request({ host, port, method, path, headers, signal, ca: read("ca.crt") }, resolve)
      .on("error", reject)
      .end(JSON.stringify(body));
  });
  if (response.statusCode < 300) return response;
  const { code, message } = await json(response);
  throw Object.assign(new Error(`${code} ${message}`), { code });
}

export const call = async (method, path, body, type) => json(await open(method, path, { body, type }));

/** Gets an object, or undefined if there is none. */
export const find = (path) =>
  call("GET", path).catch((error) => (error.code === 404 ? undefined : Promise.reject(error)));

export const apply = (path, object) =>
  call("PATCH", `${path}?fieldManager=website-operator&force=true`, object, "apply-patch+yaml");

/** Yields each object of a collection, and then each that changes, for up to a minute. */
export async function* listAndWatch(path) {
  const { items, metadata } = await call("GET", path);
  yield* items;
  const query = `watch=true&timeoutSeconds=60&resourceVersion=${metadata.resourceVersion}`;
  const input = await open("GET", `${path}?${query}`, { timeoutMs: 65_000 });
  try {
    for await (const line of createInterface({ input })) {
      const { type, object } = JSON.parse(line);
      if (type === "ERROR") throw new Error(`${object.code} ${object.message}`);
      if (type !== "DELETED") yield object;
    }
  } finally {
    input.destroy();
  }
}
