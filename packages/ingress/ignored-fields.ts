// The fields of Gateway API's objects that the built-in controller does not act on.
import type { Gateway, HttpRoute, RouteFilter } from "#kube/gateway";
import { gatewayKeyOf } from "./gateway-rules.ts";
import { speaksHttp } from "./ports.ts";

const FOLLOWED_FILTERS = ["RequestHeaderModifier", "ResponseHeaderModifier", "RequestRedirect", "URLRewrite"];

const otherKeys = (object: object, followed: readonly string[]): string[] =>
  Object.entries(object).flatMap(([key, value]) =>
    value === undefined || followed.includes(key) ? [] : [key],
  );

export const ignoredGatewayFields = ({ spec }: Gateway): string[] => [
  ...otherKeys(spec, ["gatewayClassName", "listeners"]),
  ...spec.listeners.flatMap((listener, at) =>
    speaksHttp(listener)
      ? otherKeys(listener.tls ?? {}, ["mode", "certificateRefs"]).map((key) => `listeners[${at}].tls.${key}`)
      : [`listeners[${at}] (${listener.protocol})`],
  ),
];

const ignoredFilters = (path: string, filters: readonly RouteFilter[] = []): string[] =>
  filters.flatMap(({ type }, at) =>
    FOLLOWED_FILTERS.includes(type) ? [] : [`${path}.filters[${at}] (${type})`],
  );

export const ignoredRouteFields = (route: HttpRoute): string[] => [
  ...otherKeys(route.spec, ["parentRefs", "hostnames", "rules"]),
  ...(route.spec.parentRefs ?? []).flatMap((parent, at) =>
    gatewayKeyOf(route, parent) === undefined ? [`parentRefs[${at}] (${parent.kind})`] : [],
  ),
  ...(route.spec.rules ?? []).flatMap(({ filters, backendRefs = [], sessionPersistence }, at) => [
    ...ignoredFilters(`rules[${at}]`, filters),
    ...backendRefs.flatMap((ref, index) => ignoredFilters(`rules[${at}].backendRefs[${index}]`, ref.filters)),
    ...(sessionPersistence ? [`rules[${at}].sessionPersistence`] : []),
  ]),
];
