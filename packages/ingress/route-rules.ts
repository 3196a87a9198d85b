// Turns an HTTPRoute into rules.
// Upstream: apis/v1/httproute_types.go in kubernetes-sigs/gateway-api.
import type { BackendRef, HttpRoute, RouteMatch, RouteRule } from "#kube/gateway";
import { parseGoDuration } from "#kube/go-duration";
import { keyFor } from "#kube/meta";
import { MAX_TRIES } from "#protocol/settings/ingress";
import { backendOf, brokenBackend, grantProblem, type RoutingContext } from "./references.ts";
import { compileRegex } from "./rules.ts";
import type { Backend, Forwarding, PathPattern, Problem, Rule, ValuePattern } from "./rules.ts";

const REGEX = "RegularExpression";

export interface ParsedRoute {
  /** The rules, for any host. */
  readonly rules: readonly Rule[];
  /** The problems of its references to backends. */
  readonly unresolved: readonly Problem[];
  /** Why no Gateway can accept the route, if none can. */
  readonly unsupported?: Problem;
}

function resolve(route: HttpRoute, ref: BackendRef, context: RoutingContext): Backend {
  const { group, kind = "Service", namespace = route.metadata.namespace, name, port } = ref;
  const key = keyFor({ namespace, name });
  if (group || kind !== "Service") {
    const message = `Its backend is the ${kind} ${name}, and kubedrill routes only to Services`;
    return brokenBackend(key, { reason: "InvalidKind", message, change: "Name a Service." });
  }
  const refusal = grantProblem(route, "Service", { namespace, name }, context);
  if (refusal) return brokenBackend(key, refusal);
  return backendOf({ namespace, name }, port, (each) => each.port === port, context);
}

/** A time-out of zero stands for none. */
const limitMs = (text: string | undefined): number | undefined =>
  (text && parseGoDuration(text)) || undefined;

function forwardingOf({ timeouts, retry }: RouteRule, { settings }: RoutingContext): Forwarding {
  return {
    tries: retry ? Math.min(MAX_TRIES, 1 + Math.max(0, retry.attempts ?? 1)) : (settings.tries ?? 1),
    retryOn: ["error", "timeout", ...(retry?.codes ?? [])],
    retriesAnyMethod: retry !== undefined,
    backoffMs: limitMs(retry?.backoff),
    connectTimeoutMs: settings.connectTimeoutMs,
    readTimeoutMs: (timeouts?.request ?? timeouts?.backendRequest) ? Infinity : settings.readTimeoutMs,
    tryTimeoutMs: limitMs(timeouts?.backendRequest),
    totalTimeoutMs: limitMs(timeouts?.request),
  };
}

/** A regular expression must match the whole text, as it must in Envoy. */
const wholly = (source: string): RegExp | undefined =>
  compileRegex(source) && compileRegex(`^(?:${source})$`);

function pathOf({ type, value = "/" }: NonNullable<RouteMatch["path"]> = {}): PathPattern {
  if (type === REGEX) return { type: "regex", value, regex: wholly(value) };
  return { type: type === "Exact" ? "exact" : "prefix", value };
}

const patternsOf = (matches: RouteMatch["headers"] = []): ValuePattern[] =>
  matches.map(({ type, name, value }) => ({
    name,
    value,
    regex: type === REGEX ? wholly(value) : undefined,
  }));

function invalidRegexOf({ spec }: HttpRoute): Problem | undefined {
  const invalid = (spec.rules ?? [])
    .flatMap(({ matches = [] }) => matches)
    .flatMap(({ path = {}, headers = [], queryParams = [] }) => [path, ...headers, ...queryParams])
    .find(({ type, value = "" }) => type === REGEX && !wholly(value));
  const message = `${invalid?.value} is no regular expression that kubedrill can read`;
  return invalid && { reason: "UnsupportedValue", message, change: "Correct it." };
}

export function parseRoute(route: HttpRoute, context: RoutingContext): ParsedRoute {
  const parts = (route.spec.rules ?? []).map((rule) => ({
    rule,
    backends: (rule.backendRefs ?? []).map((ref) => ({
      ...resolve(route, ref, context),
      weight: ref.weight ?? 1,
      filters: ref.filters,
    })),
  }));
  const rules = parts.flatMap(({ rule, backends }) =>
    (rule.matches?.length ? rule.matches : [{}]).map(
      ({ path, method, headers, queryParams }: RouteMatch): Rule => ({
        source: route,
        path: pathOf(path),
        method,
        headers: patternsOf(headers).map((header) => ({ ...header, name: header.name.toLowerCase() })),
        query: patternsOf(queryParams),
        backends,
        brokenStatus: 500,
        filters: rule.filters ?? [],
        forwarding: forwardingOf(rule, context),
      }),
    ),
  );
  const unresolved = parts
    .flatMap(({ backends }) => backends)
    .flatMap(({ problem, weight }) => (problem ? [{ ...problem, isHarmless: weight === 0 }] : []));
  return { rules, unresolved, unsupported: invalidRegexOf(route) };
}
