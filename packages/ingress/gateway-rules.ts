// Attaches HTTPRoutes to the listeners of Gateways.
// Upstream: apis/v1/gateway_types.go and apis/v1/shared_types.go in kubernetes-sigs/gateway-api.
import { groupBy } from "#base/collections";
import {
  GATEWAY_GROUP,
  type Gateway,
  type GatewayListener,
  type HttpRoute,
  type ParentRef,
} from "#kube/gateway";
import { keyFor, keyOf } from "#kube/meta";
import { matchesSelector } from "#kube/selectors";
import { speaksHttp } from "./ports.ts";
import { certificateProblem, grantProblem, type RoutingContext } from "./references.ts";
import { parseRoute, type ParsedRoute } from "./route-rules.ts";
import { inPrecedence, matchesHost, mostSpecificFirst, oldestFirst } from "./rules.ts";
import type { Certificate, Frontend, HostPattern, Problem, Rule } from "./rules.ts";

export interface ListenerOutcome {
  readonly listener: GatewayListener;
  /** Why the listener is not accepted, if it is not. */
  readonly refusal?: Problem;
  readonly unresolved?: Problem;
  readonly takesRoutes: boolean;
  readonly certificates: readonly Certificate[];
  readonly routes: Set<HttpRoute>;
  readonly rules: Rule[];
}

export interface GatewayOutcome {
  readonly gateway: Gateway;
  readonly listeners: readonly ListenerOutcome[];
  readonly frontends: readonly Frontend[];
}

export interface ParentOutcome {
  readonly parentRef: ParentRef;
  readonly gateway: Gateway;
  readonly refusal?: Problem;
}

export interface RouteOutcome extends ParsedRoute {
  readonly route: HttpRoute;
  /** One for each of its parents that is among the planned Gateways. */
  readonly parents: readonly ParentOutcome[];
}

const patternOf = (name: string | undefined): HostPattern | undefined =>
  name ? { name, spansLabels: true } : undefined;

export const isServing = ({ refusal, unresolved }: ListenerOutcome): boolean =>
  !refusal && (unresolved?.isHarmless ?? !unresolved);

/** The key of the Gateway that a route's parent is. Undefined for a parent of another kind. */
export function gatewayKeyOf({ metadata }: HttpRoute, parentRef: ParentRef): string | undefined {
  const { group = GATEWAY_GROUP, kind = "Gateway", namespace = metadata.namespace, name } = parentRef;
  return group === GATEWAY_GROUP && kind === "Gateway" ? keyFor({ namespace, name }) : undefined;
}

function refusalOf(listener: GatewayListener, { spec }: Gateway): Problem | undefined {
  const { name, port, protocol } = listener;
  if (!speaksHttp(listener)) {
    const message = `Listener ${name} is for ${protocol}, and kubedrill serves only HTTP and HTTPS`;
    return { reason: "UnsupportedProtocol", message, change: "Run the class's own controller to try it." };
  }
  const rival = spec.listeners.find(
    (each) => each.port === port && speaksHttp(each) && each.protocol !== protocol,
  );
  const message = `Listeners ${name} and ${rival?.name} want port ${port} for different protocols`;
  return rival && { reason: "ProtocolConflict", message, change: "Give each protocol its own port." };
}

function listenerOf(listener: GatewayListener, gateway: Gateway, context: RoutingContext): ListenerOutcome {
  const { name, hostname, tls, allowedRoutes: { kinds = [] } = {} } = listener;
  const secrets = (tls?.certificateRefs ?? [])
    .filter(({ group, kind = "Secret" }) => !group && kind === "Secret")
    .map((ref) => ({ namespace: ref.namespace ?? gateway.metadata.namespace, name: ref.name }));
  const allowsKind =
    kinds.length === 0 ||
    kinds.some(({ group = GATEWAY_GROUP, kind }) => group === GATEWAY_GROUP && kind === "HTTPRoute");
  const wrongKinds = {
    reason: "InvalidRouteKinds",
    message: `Listener ${name} allows no HTTPRoute, and kubedrill serves no other kind of route`,
    change: "Add HTTPRoute to its allowedRoutes.kinds.",
  };
  const [unresolved] = [
    ...secrets.map((secret) => grantProblem(gateway, "Secret", secret, context)),
    allowsKind ? undefined : wrongKinds,
    ...secrets.map((secret) => certificateProblem(secret, context)),
  ].filter((problem) => problem !== undefined);
  const host = patternOf(hostname);
  return {
    listener,
    refusal: refusalOf(listener, gateway),
    unresolved,
    takesRoutes: allowsKind && speaksHttp(listener),
    certificates: secrets.map((secret) => ({ secret: keyFor(secret), hosts: host ? [host] : [] })),
    routes: new Set(),
    rules: [],
  };
}

function allowsNamespace(
  { allowedRoutes }: GatewayListener,
  gateway: Gateway,
  { metadata: { namespace = "" } }: HttpRoute,
  context: RoutingContext,
): boolean {
  const { from = "Same", selector } = allowedRoutes?.namespaces ?? {};
  if (from === "Selector") return matchesSelector(selector, context.namespaceLabels(namespace));
  return from === "All" || (from === "Same" && namespace === gateway.metadata.namespace);
}

/** The hosts that both a listener and a route are for. An undefined entry stands for any host. */
function sharedHosts({ hostname }: GatewayListener, { spec }: HttpRoute): (string | undefined)[] {
  if (!spec.hostnames?.length) return [hostname];
  return spec.hostnames.flatMap((name) => {
    if (matchesHost(patternOf(hostname), name)) return [name];
    return matchesHost(patternOf(name), hostname ?? "") ? [hostname] : [];
  });
}

/** Adds a route's rules to the listeners that a reference names. Returns why none takes it, if none does. */
function attach(
  route: HttpRoute,
  { rules }: ParsedRoute,
  { sectionName, port }: ParentRef,
  { gateway, listeners }: Omit<GatewayOutcome, "frontends">,
  context: RoutingContext,
): Problem | undefined {
  const parent = `Gateway ${gateway.metadata.name}`;
  const named = listeners.filter(
    ({ listener }) =>
      (sectionName ?? listener.name) === listener.name && (port ?? listener.port) === listener.port,
  );
  if (named.length === 0) {
    const known = listeners.map(({ listener }) => `${listener.name} (${listener.port})`).join(", ");
    const message = `${parent} has no listener ${[sectionName, port].filter(Boolean).join(" on port ")}; it has ${known}`;
    return { reason: "NoMatchingParent", message, change: "Correct the parentRef's sectionName or port." };
  }
  const allowing = named.filter(
    ({ listener, takesRoutes }) => takesRoutes && allowsNamespace(listener, gateway, route, context),
  );
  if (allowing.length === 0) {
    const message = `No listener of ${parent} allows HTTPRoutes from namespace ${route.metadata.namespace}`;
    return { reason: "NotAllowedByListeners", message, change: "Set the listener's allowedRoutes." };
  }
  const matching = allowing.filter(({ listener }) => sharedHosts(listener, route).length > 0);
  if (matching.length === 0) {
    const hosts = allowing.map(({ listener }) => listener.hostname).join(", ");
    const message = `None of its hostnames is one that ${parent} listens for: ${hosts}`;
    return { reason: "NoMatchingListenerHostname", message, change: "Correct spec.hostnames." };
  }
  for (const each of matching.filter(({ routes }) => !routes.has(route))) {
    each.routes.add(route);
    for (const host of sharedHosts(each.listener, route))
      each.rules.push(...rules.map((rule) => ({ ...rule, host: patternOf(host) })));
  }
  return undefined;
}

const frontendsOf = (gateway: Gateway, listeners: readonly ListenerOutcome[]): Frontend[] =>
  [...groupBy(listeners.filter(isServing), ({ listener }) => listener.port)].map(([port, sharing]) => ({
    owner: gateway,
    port,
    isTls: sharing[0].listener.protocol === "HTTPS",
    virtualHosts: mostSpecificFirst(
      sharing.map(({ listener, rules }) => ({
        host: patternOf(listener.hostname),
        rules: inPrecedence(rules),
      })),
    ),
    certificates: sharing.flatMap(({ certificates }) => certificates),
  }));

export function planGateways(
  gateways: readonly Gateway[],
  httpRoutes: readonly HttpRoute[],
  context: RoutingContext,
): { readonly gateways: GatewayOutcome[]; readonly routes: RouteOutcome[] } {
  const byKey = new Map(
    gateways.map((gateway) => [
      keyOf(gateway),
      {
        gateway,
        listeners: gateway.spec.listeners.map((listener) => listenerOf(listener, gateway, context)),
      },
    ]),
  );
  const routes = oldestFirst(httpRoutes).map((route) => {
    const parsed = parseRoute(route, context);
    const parents = (route.spec.parentRefs ?? []).flatMap((parentRef) => {
      const parent = byKey.get(gatewayKeyOf(route, parentRef) ?? "");
      if (!parent) return [];
      const refusal = parsed.unsupported ?? attach(route, parsed, parentRef, parent, context);
      return [{ parentRef, gateway: parent.gateway, refusal }];
    });
    return { ...parsed, route, parents };
  });
  return {
    routes,
    gateways: [...byKey.values()].map((each) => ({
      ...each,
      frontends: frontendsOf(each.gateway, each.listeners),
    })),
  };
}
