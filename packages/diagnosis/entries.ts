// Explains why an Ingress, a Gateway or an HTTPRoute does not get requests to pods.
import { plural } from "#base/words";
import { ignoredAnnotationsOf } from "#ingress/annotations";
import { classOfIngress } from "#ingress/classes";
import { gatewayKeyOf, isServing } from "#ingress/gateway-rules";
import { ignoredGatewayFields, ignoredRouteFields } from "#ingress/ignored-fields";
import { authorOfGatewayStatus, authorOfIngressStatus, type StatusAuthor } from "#ingress/ownership";
import { isSameObject, rulesOf } from "#ingress/routing";
import type { Problem } from "#ingress/rules";
import type { Gateway, HttpRoute } from "#kube/gateway";
import { keyOf, splitKey } from "#kube/meta";
import type { Ingress, KubeObject } from "#kube/types";
import { componentFindings } from "./components.ts";
import {
  isBlocking,
  stuck,
  waiting,
  warning,
  withPathPrefix,
  type Assessment,
  type Finding,
} from "./finding.ts";
import { controllerFinding } from "./network-policies.ts";
import type { NetworkView } from "./network-view.ts";
import { diagnoseService } from "./services.ts";
import type { SnapshotView } from "./snapshot-view.ts";

function findingOf({ reason, message, change, isHarmless, missing }: Problem): Finding {
  const isBeyond = missing !== undefined || reason.startsWith("Unsupported") || reason === "InvalidKind";
  const finding = (isHarmless ? warning : stuck)(
    isBeyond ? "route-unknown" : "bad-route",
    message,
    [],
    [change],
  );
  return missing === undefined ? finding : { ...finding, path: [`service/${splitKey(missing).name}`] };
}

const ignoredFindings = (parts: readonly string[]): Finding[] =>
  parts.length > 0 ? [warning("route-note", `The built-in controller ignores ${parts.join(", ")}`)] : [];

/** What keeps the requests of an object's rules from the pods of their Services. */
function backendFindings(
  view: SnapshotView,
  network: NetworkView,
  object: KubeObject,
  isBuiltIn: boolean,
): Finding[] {
  const backends = rulesOf(network.routing, object).flatMap(({ rule }) => rule.backends);
  const ports = new Map(
    backends.filter(({ weight }) => weight > 0).map((each) => [`${each.service}:${each.port?.number}`, each]),
  );
  return [...ports.values()].flatMap((backend) => {
    const service = network.services.get(backend.service);
    const port = service?.spec.ports?.find((each) => (each.name ?? "") === backend.port?.name);
    if (!service || !port) return [];
    const blocked = isBuiltIn ? controllerFinding(network, service, port) : undefined;
    // The controller goes straight to pods, so neither the proxy nor the Service's other clients matter.
    const own = view.named("services", service.metadata) ? diagnoseService(view, service).findings : [];
    const causes = own.filter(
      (each) => isBlocking(each) && !each.cause.startsWith("policy-") && each.path[0] !== "component/proxy",
    );
    return withPathPrefix(`service/${service.metadata.name}`, [...(blocked ? [blocked] : []), ...causes]);
  });
}

function assess(
  view: SnapshotView,
  network: NetworkView,
  object: KubeObject,
  author: StatusAuthor,
  own: readonly Finding[],
): Assessment {
  const places = new Set(
    rulesOf(network.routing, object).map(({ rule: { host, path } }) => `${host?.name}${path.value}`),
  );
  const components = author === "other" ? [] : componentFindings(view, "ingress");
  const change = "If a pod of its class's controller runs here, read that pod's log.";
  const unserved =
    author === undefined && components.length === 0
      ? [waiting("not-reconciled", "No controller has given it a status yet", [], [change])]
      : [];
  const server = {
    "built-in": "the built-in controller",
    other: "your own controller",
    none: "no controller",
  }[author ?? "none"];
  return {
    standing: `it routes ${plural(places.size, "path")}, and ${server} serves it`,
    findings: [
      ...components,
      ...own.filter(({ cause }) => author !== "other" || cause !== "route-note"),
      ...(own.some(isBlocking) ? [] : unserved),
      ...backendFindings(view, network, object, author !== "other"),
    ],
  };
}

export function diagnoseIngress(view: SnapshotView, network: NetworkView, ingress: Ingress): Assessment {
  const { problems = [] } =
    network.routing.ingresses.find((each) => isSameObject(each.ingress, ingress)) ?? {};
  const ignored = ignoredAnnotationsOf(ingress, classOfIngress(ingress, network.snapshot.ingressClasses));
  const own = [...problems.map(findingOf), ...ignoredFindings(ignored)];
  return assess(view, network, ingress, authorOfIngressStatus(ingress), own);
}

export function diagnoseGateway(view: SnapshotView, network: NetworkView, gateway: Gateway): Assessment {
  const { listeners = [] } =
    network.routing.gateways.find((each) => isSameObject(each.gateway, gateway)) ?? {};
  const isEmpty = listeners.some(isServing) && listeners.every(({ routes }) => routes.size === 0);
  const refusals = network.routing.routes.flatMap(({ route, parents }) =>
    parents.flatMap(({ gateway: parent, refusal }) =>
      refusal && isSameObject(parent, gateway)
        ? [`httproute/${route.metadata.name}: ${refusal.message}`]
        : [],
    ),
  );
  const own = [
    ...listeners.flatMap(({ refusal, unresolved }) => refusal ?? unresolved ?? []).map(findingOf),
    ...(isEmpty
      ? [
          stuck("route-unknown", "No HTTPRoute is attached to it, so it answers 404", refusals, [
            "Name it in a route's parentRefs.",
          ]),
        ]
      : []),
    ...ignoredFindings(ignoredGatewayFields(gateway)),
  ];
  return assess(view, network, gateway, authorOfGatewayStatus(gateway), own);
}

export function diagnoseHttpRoute(view: SnapshotView, network: NetworkView, route: HttpRoute): Assessment {
  const { parents = [], unresolved = [] } =
    network.routing.routes.find((each) => isSameObject(each.route, route)) ?? {};
  const missing = (route.spec.parentRefs ?? [])
    .flatMap((parent) => gatewayKeyOf(route, parent) ?? [])
    .filter((key) => !parents.some(({ gateway }) => keyOf(gateway) === key))
    .map((key) => ({
      ...stuck(
        "route-unknown",
        `Its Gateway ${key} does not exist`,
        [],
        ["Create it, or correct spec.parentRefs."],
      ),
      path: [`gateway/${splitKey(key).name}`],
    }));
  const isOrphan = missing.length + parents.length === 0;
  const own = [
    ...missing,
    ...(isOrphan
      ? [stuck("route-unknown", "It names no Gateway", [], ["Name one in spec.parentRefs."])]
      : []),
    ...[...parents.flatMap(({ refusal }) => refusal ?? []), ...unresolved].map(findingOf),
    ...ignoredFindings(ignoredRouteFields(route)),
  ];
  return assess(view, network, route, parents[0] && authorOfGatewayStatus(parents[0].gateway), own);
}
