import type { ApiVerb } from "../core/core.ts";
import { decodeSegment } from "../core/path-segment.ts";
import type { Target } from "../core/request.ts";
import { methodNotAllowed, noSuchPath } from "../errors/api-errors.ts";
import type { Registry } from "../registry/registry.ts";

const RESOURCE_PATH = /^\/(?:api\/([^/]+)|apis\/([^/]+\/[^/]+))\/(.+)$/;
const PROXIED = /^namespaces\/[^/]+\/(?:pods|services)\/[^/]+\/proxy(?=\/)/;
const NAMESPACE_SUBRESOURCES = new Set(["status", "finalize"]);

export interface Route {
  readonly target: Target;
  /** The path has the deprecated `/watch/` prefix. */
  readonly watches: boolean;
}

/**
 * Finds the target of a path, or returns undefined if the path is not under a group version.
 * Upstream: staging/src/k8s.io/apiserver/pkg/endpoints/request/requestinfo.go.
 */
export function routeOf(path: string, registry: Registry): Route | undefined {
  const [, coreVersion, groupVersion, rest] = RESOURCE_PATH.exec(path) ?? [];
  if (rest === undefined) return undefined;
  // What follows `proxy` is a path of the pod's, in which anything goes.
  const segments = (PROXIED.exec(rest)?.[0] ?? rest).split("/").map(decodeSegment);
  const watches = segments[0] === "watch";
  if (watches) segments.shift();
  const inNamespace = segments[0] === "namespaces" && !NAMESPACE_SUBRESOURCES.has(segments[2] ?? "status");
  const [, namespace = ""] = inNamespace ? segments.splice(0, 2) : [];
  const [plural = "", name = "", subresource = "", ...more] = segments;

  const resource = registry.find(coreVersion ?? groupVersion ?? "", plural);
  if (!resource || (more.length > 0 && subresource !== "proxy")) throw noSuchPath();
  return { target: { resource, namespace, name, subresource }, watches };
}

export function verbOf(method: string | undefined, { target, watches }: Route, watchFlag: boolean): ApiVerb {
  switch (method) {
    case "GET":
      if (watches || (watchFlag && !target.subresource)) return "watch";
      return target.name ? "get" : "list";
    case "POST":
      return "create";
    case "PUT":
      return "update";
    case "PATCH":
      return "patch";
    case "DELETE":
      return target.name ? "delete" : "deletecollection";
    default:
      throw methodNotAllowed();
  }
}
