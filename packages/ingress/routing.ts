// Plans all Ingresses and Gateways together. The controller serves the plan, and `why` and `check` read it.
import { groupBy } from "#base/collections";
import type { Gateway, GatewayClass, HttpRoute } from "#kube/gateway";
import { keyOf } from "#kube/meta";
import type { Ingress, IngressClass, KubeObject } from "#kube/types";
import { classOfIngress } from "./classes.ts";
import { planGateways, type GatewayOutcome, type RouteOutcome } from "./gateway-rules.ts";
import { planIngresses, type IngressOutcome } from "./ingress-rules.ts";
import type { RoutingContext } from "./references.ts";
import type { Frontend, Rule } from "./rules.ts";

export interface RoutingObjects {
  readonly ingresses: readonly Ingress[];
  readonly ingressClasses: readonly IngressClass[];
  readonly gateways: readonly Gateway[];
  readonly gatewayClasses: readonly GatewayClass[];
  readonly httpRoutes: readonly HttpRoute[];
}

export interface Routing {
  readonly ingresses: readonly IngressOutcome[];
  readonly gateways: readonly GatewayOutcome[];
  readonly routes: readonly RouteOutcome[];
}

export function planRouting(objects: RoutingObjects, context: RoutingContext): Routing {
  const classOf = (ingress: Ingress): ReturnType<typeof classOfIngress> =>
    classOfIngress(ingress, objects.ingressClasses);
  const ingresses = [...groupBy(objects.ingresses, (each) => classOf(each).name).values()].flatMap((group) =>
    planIngresses(group, classOf(group[0]), context),
  );
  return { ingresses, ...planGateways(objects.gateways, objects.httpRoutes, context) };
}

export const frontendsIn = ({ ingresses, gateways }: Routing): Frontend[] =>
  [...ingresses, ...gateways].flatMap(({ frontends }) => frontends);

type Named = Pick<KubeObject, "kind"> & { readonly metadata: { namespace?: string; name: string } };

export const isSameObject = (a: Named, b: Named): boolean => a.kind === b.kind && keyOf(a) === keyOf(b);

/** A rule, on one of the ports that serve it. */
export interface ServedRule {
  readonly frontend: Frontend;
  readonly rule: Rule;
}

/** The rules that an Ingress or an HTTPRoute has, or that are attached to a Gateway. */
export const rulesOf = (routing: Routing, object: Named): ServedRule[] =>
  frontendsIn(routing)
    .filter(({ owner }) => object.kind === "HTTPRoute" || isSameObject(owner, object))
    .flatMap((frontend) =>
      frontend.virtualHosts
        .flatMap(({ rules }) => rules)
        .filter(
          ({ source, canary }) =>
            object.kind === "Gateway" || [source, canary].some((each) => each && isSameObject(each, object)),
        )
        .map((rule) => ({ frontend, rule })),
    );
