// Finds the Ingresses and HTTPRoutes through which a workload's Service gets its requests.
import { controllerFinding } from "#diagnosis/network-policies";
import type { NetworkView } from "#diagnosis/network-view";
import { ignoredOnRequests } from "#ingress/ignored-fields";
import { redirects, sampleRequests } from "#ingress/sample-request";
import { keyFor } from "#kube/meta";
import type { Route } from "./routes.ts";

/** Matches the annotations of an Ingress whose pods expect another protocol than the controller speaks. */
const OTHER_PROTOCOL = /backend-protocol(-version)?=(?!https?1?$)|serversscheme=h/i;

export interface Entry {
  /** The load's target, such as `ingress/shop:443/cart`. */
  readonly target: string;
  readonly host: string;
  /** Its annotations or fields that bear on requests, and that the built-in controller ignores. */
  readonly ignored: readonly string[];
}

/**
 * The entry whose rule leads to a route's Service port and to nothing else, since a failure at another backend would
 * not be this workload's. A route's path of `/` stands for the rule's own.
 */
export function entryFor(network: NetworkView, namespace: string, route: Route): Entry | undefined {
  const key = keyFor({ namespace, name: route.service ?? "" });
  const service = network.services.get(key);
  const port = service?.spec.ports?.find((each) => each.port === route.port);
  if (!service || !port || controllerFinding(network, service, port)) return undefined;
  const { ingresses, httpRoutes } = network.snapshot;
  const speaksHttp = (annotations: object = {}): boolean =>
    !Object.entries(annotations).some(([name, value]) => OTHER_PROTOCOL.test(`${name}=${value}`));
  const path = route.path === "/" && !route.isNamed ? undefined : route.path;
  for (const { kind, metadata } of [...ingresses, ...httpRoutes]) {
    if (metadata.namespace !== namespace || !speaksHttp(metadata.annotations)) continue;
    const query = {
      kind: kind === "Ingress" ? "Ingress" : "HTTPRoute",
      namespace,
      name: metadata.name,
      path,
    } as const;
    const sample = sampleRequests(network.routing, query).find((each) => {
      const used = each.rule.backends.filter(({ weight }) => weight > 0);
      const isOurs = used.every((backend) => backend.service === key && backend.port?.number === route.port);
      return used.length > 0 && isOurs && !redirects(each) && /^\/[!-~]*$/.test(each.path);
    });
    if (sample)
      return {
        target: `${kind.toLowerCase()}/${metadata.name}:${sample.frontend.port}${sample.path}`,
        host: sample.host,
        ignored: ignoredOnRequests(sample.rule.source, network.snapshot.ingressClasses),
      };
  }
  return undefined;
}
