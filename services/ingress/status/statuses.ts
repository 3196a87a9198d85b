// The statuses that the built-in controller gives to what it serves.
// Upstream: the condition types and reasons of apis/v1/{gateway,shared}_types.go in kubernetes-sigs/gateway-api.
import { classOfGateway } from "#ingress/classes";
import {
  isServing,
  type GatewayOutcome,
  type ListenerOutcome,
  type RouteOutcome,
} from "#ingress/gateway-rules";
import { authorOfIngressStatus, OWN_CONTROLLER_NAME, SIGNATURE } from "#ingress/ownership";
import { portsOfIngress } from "#ingress/ports";
import type { Problem } from "#ingress/rules";
import { withCondition } from "#kube/conditions";
import { GATEWAY_GROUP, gatewayClasses, gateways, httpRoutes } from "#kube/gateway";
import type { Gateway, GatewayCondition, HttpRoute, ListenerStatus, ParentStatus } from "#kube/gateway";
import { sameJson } from "#kube/meta";
import { ingresses, type Resource } from "#kube/resources";
import type { Ingress, KubeObject } from "#kube/types";
import { LOOPBACK_IP } from "#protocol/names/network";
import type { ClusterPlan } from "../cluster-plan.ts";

export interface StatusChange {
  readonly resource: Resource;
  /** The object with its new status. */
  readonly object: KubeObject;
}

type Fact = Pick<GatewayCondition, "type" | "status" | "reason" | "message">;
type Fault = Pick<Problem, "reason" | "message">;

/** A condition that is true, with its type as the reason, unless there is a fault. */
const holdsUnless = (type: string, fault: Fault | undefined, message: string): Fact => ({
  type,
  status: fault ? "False" : "True",
  reason: fault?.reason ?? type,
  message: fault?.message ?? message,
});

const ALL_RESOLVED = "All references are resolved";

function stamped(
  facts: readonly Fact[],
  old: readonly GatewayCondition[] | undefined,
  { metadata }: KubeObject,
  timestamp: string,
): GatewayCondition[] {
  return facts.reduce<GatewayCondition[]>(
    (conditions, fact) =>
      withCondition(
        conditions,
        { ...fact, message: `${fact.message} ${SIGNATURE}`, observedGeneration: metadata.generation },
        timestamp,
      ),
    [...(old ?? [])],
  );
}

function listenerStatus(outcome: ListenerOutcome, gateway: Gateway, timestamp: string): ListenerStatus {
  const { listener, refusal, unresolved, takesRoutes, routes } = outcome;
  const fault = isServing(outcome) ? undefined : (refusal ?? unresolved);
  const conflict = refusal?.reason === "ProtocolConflict" ? refusal : undefined;
  const facts = [
    holdsUnless("Accepted", refusal, "The listener is valid"),
    holdsUnless("Programmed", fault && { ...fault, reason: "Invalid" }, "The listener is open"),
    holdsUnless("ResolvedRefs", unresolved, ALL_RESOLVED),
    {
      type: "Conflicted",
      status: conflict ? "True" : "False",
      reason: conflict?.reason ?? "NoConflicts",
      message: conflict?.message ?? "No other listener conflicts with it",
    },
  ];
  const old = gateway.status?.listeners?.find(({ name }) => name === listener.name);
  return {
    name: listener.name,
    attachedRoutes: routes.size,
    supportedKinds: takesRoutes ? [{ group: GATEWAY_GROUP, kind: "HTTPRoute" }] : [],
    conditions: stamped(facts, old?.conditions, gateway, timestamp),
  };
}

function gatewayStatus(
  { gateway, listeners, frontends }: GatewayOutcome,
  timestamp: string,
): Gateway["status"] {
  const isOpen = frontends.length > 0;
  const invalid = { reason: "ListenersNotValid", message: "See the conditions of its listeners" };
  const accepted = holdsUnless(
    "Accepted",
    listeners.some(({ refusal }) => refusal) ? invalid : undefined,
    "It is valid",
  );
  const facts = [
    // A Gateway is accepted as long as one of its listeners is.
    listeners.some(({ refusal }) => !refusal) ? { ...accepted, status: "True" } : accepted,
    holdsUnless("Programmed", isOpen ? undefined : { ...invalid, reason: "Invalid" }, "Its ports are open"),
  ];
  return {
    addresses: isOpen ? [{ type: "IPAddress", value: LOOPBACK_IP }] : undefined,
    conditions: stamped(facts, gateway.status?.conditions, gateway, timestamp),
    listeners: listeners.map((each) => listenerStatus(each, gateway, timestamp)),
  };
}

const isOwn = ({ conditions }: ParentStatus): boolean =>
  conditions.some(({ message }) => message.endsWith(SIGNATURE));

function routeStatus(
  { route, parents, unresolved }: RouteOutcome,
  plan: ClusterPlan,
  timestamp: string,
): HttpRoute["status"] {
  const old = route.status?.parents ?? [];
  const own = parents.map(({ parentRef, gateway, refusal }): ParentStatus => {
    const facts = [
      holdsUnless("Accepted", refusal, "The route is attached"),
      holdsUnless("ResolvedRefs", unresolved[0], ALL_RESOLVED),
    ];
    const before = old.find((each) => isOwn(each) && sameJson(each.parentRef, parentRef));
    return {
      parentRef,
      controllerName: classOfGateway(gateway, plan.objects.gatewayClasses).controller ?? OWN_CONTROLLER_NAME,
      conditions: stamped(facts, before?.conditions, route, timestamp),
    };
  });
  const others = old.filter((each) => !isOwn(each));
  // The entries keep their order if none has changed, so that two controllers do not take turns to reorder them.
  if (sameJson(own, old.filter(isOwn))) return route.status;
  return { parents: [...others, ...own] };
}

const ingressStatus = (ingress: Ingress): Ingress["status"] => ({
  loadBalancer: {
    ingress: [{ ip: LOOPBACK_IP, ports: portsOfIngress(ingress).map((port) => ({ port, protocol: "TCP" })) }],
  },
});

/** Returns the objects whose stored status differs from what the plan says. */
export function planStatuses(plan: ClusterPlan, timestamp: string): StatusChange[] {
  const { routing, servedClasses, leftAlone, objects } = plan;
  const changed = <T extends KubeObject & { readonly status?: object }>(
    resource: Resource<T>,
    object: T,
    status: T["status"],
  ): StatusChange[] => (sameJson(status, object.status) ? [] : [{ resource, object: { ...object, status } }]);
  const accepted = [holdsUnless("Accepted", undefined, "No controller of this name runs in the cluster")];
  return [
    ...routing.ingresses.flatMap(({ ingress }) => changed(ingresses, ingress, ingressStatus(ingress))),
    ...objects.ingresses
      .filter((ingress) => leftAlone.has(ingress) && authorOfIngressStatus(ingress) === "built-in")
      .flatMap((ingress) => changed(ingresses, ingress, { loadBalancer: {} })),
    ...servedClasses.flatMap((each) =>
      changed(gatewayClasses, each, {
        conditions: stamped(accepted, each.status?.conditions, each, timestamp),
      }),
    ),
    ...routing.gateways.flatMap((each) => changed(gateways, each.gateway, gatewayStatus(each, timestamp))),
    ...routing.routes.flatMap((each) => changed(httpRoutes, each.route, routeStatus(each, plan, timestamp))),
  ];
}
