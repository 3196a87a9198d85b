import type { ApiClient } from "./api.ts";

async function sendOrThrow(api: ApiClient, path, options) {
  const { status, body } = await api.send(path, options);
  if (status >= 300) throw new Error(`${path} answered ${status}: ${JSON.parse(body).message}`);
  return JSON.parse(body);
}

async function pathOf(api, { apiVersion, kind, metadata }, namespace) {
  const root = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  const { resources } = await sendOrThrow(api, root);
  const { name: plural, namespaced } = resources.find((resource) => resource.kind === kind);
  return `${root}${namespaced ? `/namespaces/${namespace}` : ""}/${plural}/${metadata.name}`;
}

/**
 * Applies objects to a namespace, which it creates first, by server-side apply, and gives them as stored.
 * That costs far less CPU than `kubectl apply`, which has tests of its own.
 */
export async function applyObjects(api, namespace, objects) {
  const apply = async (object) =>
    sendOrThrow(
      api,
      `${await pathOf(api, object, namespace)}?fieldManager=test&force=true&fieldValidation=Strict`,
      {
        method: "PATCH",
        headers: { "content-type": "application/apply-patch+yaml" },
        body: JSON.stringify(object),
      },
    );
  await apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
  const stored = [];
  for (const object of objects) stored.push(await apply(object));
  return stored;
}
