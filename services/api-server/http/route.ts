// Upstream: staging/src/k8s.io/apiserver/pkg/endpoints/request/requestinfo.go.
import type { ResourceAttributes } from "../auth/authorizers.ts";
import type { UserInfo } from "../auth/user.ts";
import type { ApiVerb } from "../core/core.ts";
import { decodeSegment } from "../core/path-segment.ts";
import type { Target } from "../core/request.ts";
import { parseFieldSelector } from "../core/selection.ts";
import { methodNotAllowed, noSuchPath } from "../errors/api-errors.ts";
import type { Registry } from "../registry/registry.ts";

const RESOURCE_PATH = /^\/(?:api|apis\/([^/]+))\/([^/]+)\/(.+)$/;
const PROXIED = /^namespaces\/[^/]+\/(?:pods|services)\/[^/]+\/proxy(?=\/)/;
const NAMESPACE_SUBRESOURCES = new Set(["status", "finalize"]);

/** What a path under a group version names, whether or not the server has such a resource. */
export interface Route extends Omit<Target, "resource"> {
  readonly group: string;
  readonly version: string;
  readonly plural: string;
  /** The path goes on after the subresource. */
  readonly hasMore: boolean;
  /** The path has the deprecated `/watch/` prefix. */
  readonly watches: boolean;
}

/** Returns undefined if the path is not under a group version. */
export function routeOf(path: string): Route | undefined {
  const [, group = "", version = "", rest] = RESOURCE_PATH.exec(path) ?? [];
  if (rest === undefined) return undefined;
  // What follows `proxy` is a path of the pod's, in which anything goes.
  const segments = (PROXIED.exec(rest)?.[0] ?? rest).split("/").map(decodeSegment);
  const watches = segments[0] === "watch";
  if (watches) segments.shift();
  const inNamespace = segments[0] === "namespaces" && !NAMESPACE_SUBRESOURCES.has(segments[2] ?? "status");
  const [, namespace = ""] = inNamespace ? segments.splice(0, 2) : [];
  const [plural = "", name = "", subresource = "", ...more] = segments;
  return { group, version, plural, namespace, name, subresource, hasMore: more.length > 0, watches };
}

export function targetOf(route: Route, registry: Registry): Target {
  const { group, version, plural, namespace, name, subresource, hasMore } = route;
  const resource = registry.find(group ? `${group}/${version}` : version, plural);
  if (!resource || (hasMore && subresource !== "proxy")) throw noSuchPath();
  return { resource, namespace, name, subresource };
}

export function verbOf(method: string | undefined, route: Route, watchFlag: boolean): ApiVerb {
  switch (method) {
    case "GET":
      if (route.watches || (watchFlag && !route.subresource)) return "watch";
      return route.name ? "get" : "list";
    case "POST":
      return "create";
    case "PUT":
      return "update";
    case "PATCH":
      return "patch";
    case "DELETE":
      return route.name ? "delete" : "deletecollection";
    default:
      throw methodNotAllowed();
  }
}

const selectedName = (fieldSelector: string): string =>
  parseFieldSelector(fieldSelector).find(({ field, equal }) => equal && field === "metadata.name")?.value ??
  "";

/** Describes a request to the authorizers. A list or watch that selects one name counts as a request for that name. */
export function attributesOf(
  user: UserInfo,
  verb: ApiVerb,
  route: Route,
  fieldSelector = "",
): ResourceAttributes {
  const { group, plural: resource, subresource } = route;
  const name = route.name || (verb === "list" || verb === "watch" ? selectedName(fieldSelector) : "");
  // A namespace counts as being in itself.
  const namespace = route.namespace || (resource === "namespaces" && !group ? route.name : "");
  return { user, verb, group, resource, subresource, namespace, name };
}
