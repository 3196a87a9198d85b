// Decides which pod the built-in Ingress controller is to a NetworkPolicy.
import { classOfGateway, classOfIngress, isControllerPod, type ControllerClass } from "#ingress/classes";
import { PRODUCTS, type Product } from "#ingress/products";
import type { RoutingObjects } from "#ingress/routing";
import type { Pod } from "#kube/types";
import type { IngressSettings } from "#protocol/settings/ingress";
import { ingressParty, type BuiltInParty, type PodIdentity } from "./parties.ts";

export interface IngressIdentity {
  readonly party: BuiltInParty;
  /** Whether it rests on where controllers are usually installed, and not on the cluster file or on pods. */
  readonly isAssumed: boolean;
}

export interface IdentityObjects extends Omit<RoutingObjects, "httpRoutes"> {
  readonly pods: readonly Pod[];
}

/** `helm install --create-namespace` adds the label `name`, and plain manifests often add the other. */
const usualIdentities = ({ namespaces = [], podLabels = [] }: Product): PodIdentity[] =>
  namespaces.flatMap((namespace) => {
    const namespaceLabels =
      namespace === "kube-system" ? undefined : { name: namespace, "app.kubernetes.io/name": namespace };
    return podLabels.map((labels) => ({ namespace, labels, namespaceLabels }));
  });

export function ingressIdentityOf(
  objects: IdentityObjects,
  { runsAs }: Pick<IngressSettings, "runsAs">,
): IngressIdentity {
  if (runsAs) {
    const { namespace, namespaceLabels, podLabels: labels } = runsAs;
    return { party: ingressParty([{ namespace, namespaceLabels, labels }], false), isAssumed: false };
  }
  const inUse = [
    ...objects.ingresses.map((each) => classOfIngress(each, objects.ingressClasses)),
    ...objects.gateways.map((each) => classOfGateway(each, objects.gatewayClasses)),
  ];
  const classes = new Map<string, ControllerClass>(
    inUse.map((each) => [`${each.name} ${each.controller}`, each]),
  );
  const identities: PodIdentity[] = [];
  const assumed = new Set<Product>();
  for (const each of classes.values()) {
    const pods = objects.pods.filter((pod) => isControllerPod(each, pod));
    for (const {
      metadata: { namespace = "", labels: own },
    } of pods) {
      // Some controllers send no request themselves, and would start pods beside them that do.
      for (const labels of [own, ...(each.product?.podLabels ?? [])]) identities.push({ namespace, labels });
    }
    if (pods.length === 0)
      for (const product of each.product ? [each.product] : PRODUCTS) assumed.add(product);
  }
  const mayBeOutside = [...assumed].some(({ image }) => !image);
  const party = ingressParty([...identities, ...[...assumed].flatMap(usualIdentities)], mayBeOutside);
  return { party, isAssumed: assumed.size > 0 };
}
