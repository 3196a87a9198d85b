// Applies a rule's redirects, rewrites and changes of headers.
// Upstream: `HTTPRouteFilter` in apis/v1/httproute_types.go of kubernetes-sigs/gateway-api.
import type { HeaderChanges, PathChange, RouteFilter } from "#kube/gateway";
import { HTTP_PORT, HTTPS_PORT } from "./ports.ts";
import { withoutTrailingSlash, type Frontend, type RequestHead, type Rule } from "./rules.ts";

export type Headers = Record<string, string | string[] | undefined>;

const PERMANENT_REDIRECT = 308;
const FOUND = 302;
const DEFAULT_PORTS: Readonly<Record<string, number>> = { http: HTTP_PORT, https: HTTPS_PORT };

function changedPath(change: PathChange | undefined, { path: pattern }: Rule, path: string): string {
  if (change?.replacePrefixMatch === undefined) return change?.replaceFullPath ?? path;
  const rest = path.slice(withoutTrailingSlash(pattern.value).length);
  return withoutTrailingSlash(change.replacePrefixMatch) + rest || "/";
}

export function redirectOf(
  { isTls, port: ownPort }: Frontend,
  rule: Rule,
  filters: readonly RouteFilter[],
  { host, path, query }: RequestHead,
): { readonly status: number; readonly location: string } | undefined {
  if (rule.requiresTls && !isTls)
    return { status: PERMANENT_REDIRECT, location: `https://${host}${path}${query}` };
  const redirect = filters.find(({ requestRedirect }) => requestRedirect)?.requestRedirect;
  if (!redirect) return undefined;
  const { scheme = isTls ? "https" : "http", hostname = host, statusCode = FOUND } = redirect;
  const port = redirect.port ?? (redirect.scheme ? DEFAULT_PORTS[scheme] : ownPort);
  const authority = port === DEFAULT_PORTS[scheme] ? hostname : `${hostname}:${port}`;
  return {
    status: statusCode,
    location: `${scheme}://${authority}${changedPath(redirect.path, rule, path)}${query}`,
  };
}

/** The path and query that the pod is sent. */
export function rewrittenTarget(
  rule: Rule,
  filters: readonly RouteFilter[],
  { path, query }: RequestHead,
): string {
  const { rewriteTarget, path: pattern } = rule;
  if (rewriteTarget === undefined)
    return (
      changedPath(filters.find(({ urlRewrite }) => urlRewrite?.path)?.urlRewrite?.path, rule, path) + query
    );
  const groups = pattern.regex?.exec(path) ?? [];
  const target = rewriteTarget.replace(/\$(\d)/g, (_, group: string) => groups[Number(group)] ?? "") || "/";
  return target + (target.includes("?") ? query.replace("?", "&") : query);
}

export function changeHeaders(
  headers: Headers,
  { set = [], add = [], remove = [] }: HeaderChanges = {},
): void {
  for (const { name, value } of set) headers[name.toLowerCase()] = value;
  for (const { name, value } of add)
    headers[name.toLowerCase()] = [headers[name.toLowerCase()] ?? [], value].flat();
  for (const name of remove) delete headers[name.toLowerCase()];
}
