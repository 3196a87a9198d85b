// The fields of Gateway API's objects, and of classes, that the built-in controller does not act on.
// `make no-effect` renews docs/no-effect.md from these tables.
import type { Gateway, HttpRoute, RouteFilter } from "#kube/gateway";
import type { Ingress, IngressClass, KubeObject } from "#kube/types";
import { ignoredAnnotationsOf } from "./annotations.ts";
import { classOfIngress } from "./classes.ts";
import { gatewayKeyOf } from "./gateway-rules.ts";
import { speaksHttp } from "./ports.ts";

/** The fields and types of filter that the controller follows. It ignores the others. */
export const FOLLOWED = {
  gatewaySpec: ["gatewayClassName", "listeners"],
  listenerTls: ["mode", "certificateRefs"],
  routeSpec: ["parentRefs", "hostnames", "rules"],
  routeRule: ["name", "matches", "filters", "backendRefs", "timeouts", "retry"],
  filters: ["RequestHeaderModifier", "ResponseHeaderModifier", "RequestRedirect", "URLRewrite"],
};

/** The field of each kind of class that holds settings for its controller. */
export const CLASS_PARAMETERS = { IngressClass: "parameters", GatewayClass: "parametersRef" } as const;

export const ignoredClassFields = (
  kind: keyof typeof CLASS_PARAMETERS,
  spec: { readonly parameters?: unknown; readonly parametersRef?: unknown },
): string[] => (spec[CLASS_PARAMETERS[kind]] ? [CLASS_PARAMETERS[kind]] : []);

const otherKeys = (object: object, followed: readonly string[]): string[] =>
  Object.entries(object).flatMap(([key, value]) =>
    value === undefined || followed.includes(key) ? [] : [key],
  );

export const ignoredGatewayFields = ({ spec }: Gateway): string[] => [
  ...otherKeys(spec, FOLLOWED.gatewaySpec),
  ...spec.listeners.flatMap((listener, at) =>
    speaksHttp(listener)
      ? otherKeys(listener.tls ?? {}, FOLLOWED.listenerTls).map((key) => `listeners[${at}].tls.${key}`)
      : [`listeners[${at}] (${listener.protocol})`],
  ),
];

const ignoredFilters = (path: string, filters: readonly RouteFilter[] = []): string[] =>
  filters.flatMap(({ type }, at) =>
    FOLLOWED.filters.includes(type) ? [] : [`${path}.filters[${at}] (${type})`],
  );

export const ignoredRouteFields = (route: HttpRoute): string[] => [
  ...otherKeys(route.spec, FOLLOWED.routeSpec),
  ...(route.spec.parentRefs ?? []).flatMap((parent, at) =>
    gatewayKeyOf(route, parent) === undefined ? [`parentRefs[${at}] (${parent.kind})`] : [],
  ),
  ...(route.spec.rules ?? []).flatMap((rule, at) => [
    ...ignoredFilters(`rules[${at}]`, rule.filters),
    ...(rule.backendRefs ?? []).flatMap((ref, index) =>
      ignoredFilters(`rules[${at}].backendRefs[${index}]`, ref.filters),
    ),
    ...otherKeys(rule, FOLLOWED.routeRule).map((key) => `rules[${at}].${key}`),
  ]),
];

/** Matches the annotations with which a real controller refuses, redirects, balances or retries requests otherwise. */
const BEARS_ON_REQUESTS =
  /limit|auth|(allow|white|deny|black)list|redirect|snippet|middlewares|plugins|modsecurity|waf|affinity|hash-by|load-balanc(e$|ing)|upstream|timeout|retr(y|ies)|custom-http-errors|default-backend/;

/** Whether an annotation has a real controller refuse the requests above some rate. */
export const limitsRate = (part: string): boolean => /limit-(rps|rpm|connections)|rate-?limit/.test(part);

/** The ignored parts of an Ingress or an HTTPRoute that could change how its requests end. */
export function ignoredOnRequests(source: KubeObject, classes: readonly IngressClass[]): string[] {
  if (source.kind === "HTTPRoute")
    return ignoredRouteFields(source as HttpRoute).filter((part) => part.startsWith("rules["));
  const ingress = source as Ingress;
  return ignoredAnnotationsOf(ingress, classOfIngress(ingress, classes)).filter((key) =>
    BEARS_ON_REQUESTS.test(key.slice(key.indexOf("/") + 1)),
  );
}
