// Components' requests for what an APIService hands to another server, such as an autoscaler's for pods' metrics.
import { isJsonObject, type JsonObject } from "#kube/json";
import type { ServedResource } from "#kube/resources";
import type { Request } from "#proto/api";
import { asBuffer } from "#transport/rpc";
import type { RemoteApi } from "../aggregation/remote-api.ts";
import type { UserInfo } from "../auth/user.ts";
import type { Core } from "../core/core.ts";
import { toJson, type ApiResponse } from "../core/request.ts";

const METHODS = { get: "GET", list: "GET", create: "POST", update: "PUT", patch: "PATCH", delete: "DELETE" };
const ACCEPT_JSON = { accept: "application/json" };

/** Lists an aggregated API's resources, or one entry that says that they cannot be discovered. */
export function servedBy({ group, apiVersion, discovered }: RemoteApi): ServedResource[] {
  const blank = { apiVersion, kind: "", namespaced: false, verbs: [], subresources: [] };
  if (!discovered) return [{ ...blank, id: apiVersion, isUndiscovered: true }];
  return discovered
    .filter(({ name }) => !name.includes("/"))
    .map(({ name, kind = "", namespaced = false, verbs }) => ({
      ...blank,
      id: `${name}.${group}`,
      kind,
      namespaced,
      // Components watch through the change feed, which has only what is stored here.
      verbs: verbs.filter((verb) => verb !== "watch"),
      subresources: discovered.flatMap((each) =>
        each.name.startsWith(`${name}/`) ? [each.name.slice(name.length + 1)] : [],
      ),
    }));
}

export function remoteServing(resourceId: string, { registry, remoteApis }: Core): RemoteApi | undefined {
  const { all } = remoteApis;
  if (all.length === 0) return undefined;
  const local = registry.byId(resourceId);
  return all.find(({ apiVersion, group, discovered }) =>
    local
      ? apiVersion === local.apiVersion
      : discovered?.some(({ name }) => `${name}.${group}` === resourceId),
  );
}

/** Gets a path of a metrics API, whose paths name no resource. */
export function getRemotePath(remote: RemoteApi, user: UserInfo, path: string): Promise<unknown> {
  const metric = path.split("?")[0]?.split("/").at(-1);
  return remote.call(user, { method: "GET", path, headers: ACCEPT_JSON }, `get ${metric}.${remote.group}`);
}

/** Forwards a request for a resource. A list returns the JSON of each of its objects. */
export async function forwardRequest(
  remote: RemoteApi,
  user: UserInfo,
  verb: keyof typeof METHODS,
  request: Request,
): Promise<ApiResponse | Buffer[]> {
  const { resource, namespace, name, subresource, labelSelector, fieldSelector, patchType } = request;
  const segments = [namespace && "namespaces", namespace, resource.split(".")[0] ?? "", name, subresource];
  const selectors = Object.entries({ labelSelector, fieldSelector }).filter(([, text]) => text);
  const query = selectors.length > 0 ? `?${new URLSearchParams(selectors).toString()}` : "";
  const path = `/apis/${remote.apiVersion}/${segments.filter(Boolean).map(encodeURIComponent).join("/")}${query}`;
  const method = METHODS[verb];
  const body = method === "GET" ? undefined : asBuffer(request.body);
  const headers = {
    ...ACCEPT_JSON,
    ...(body && { "content-type": patchType || "application/json", "content-length": body.length }),
  };

  const answer = (await remote.call(
    user,
    { method, path, headers },
    `${method.toLowerCase()} ${resource}`,
    body,
  )) as JsonObject;
  if (verb !== "list") return { code: 200, revision: 0, json: toJson(answer) };
  return (Array.isArray(answer.items) ? answer.items : []).filter(isJsonObject).map(toJson);
}
