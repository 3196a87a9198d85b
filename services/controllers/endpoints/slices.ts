// Plans the EndpointSlices of a Service from its pods.
// Upstream: staging/src/k8s.io/endpointslice/reconciler.go.
import { isTerminating } from "#kube/meta";
import { ZONE_LABEL } from "#kube/node-affinity";
import { isPodReady } from "#kube/pods";
import type { Endpoint, EndpointHints, EndpointSlice, Node, Pod, Service } from "#kube/types";
import { SERVICE_NAME_LABEL } from "#kube/well-known";
import { NO_ACTIONS, type ActionPlan } from "../shared/context.ts";
import { backendOf, inheritedLabels, isAddressable, podSelectorOf, portsOn } from "./backends.ts";
import { MANAGED_BY_LABEL, reconcileSlices, type DesiredEndpoint } from "./reconcile-slices.ts";

export const SLICE_MANAGER = "endpointslice-controller.k8s.io";
const MAX_ENDPOINTS_PER_SLICE = 100;

export const zoneOf = (node: Node | undefined): string | undefined => node?.metadata.labels?.[ZONE_LABEL];

export interface ObservedSlices {
  readonly service: Service;
  /** The pods that the Service's selector matches. */
  readonly pods: readonly Pod[];
  readonly slices: readonly EndpointSlice[];
  readonly nodeNamed: (name: string) => Node | undefined;
}

function hintsFor({ spec }: Service, zone?: string, nodeName?: string): EndpointHints | undefined {
  const forZones = spec.trafficDistribution && zone ? [{ name: zone }] : undefined;
  const forNodes =
    spec.trafficDistribution === "PreferSameNode" && nodeName ? [{ name: nodeName }] : undefined;
  return (forZones ?? forNodes) && { forZones, forNodes };
}

function endpointOf(pod: Pod, service: Service, node: Node | undefined): Endpoint {
  const serving = isPodReady(pod);
  const terminating = isTerminating(pod);
  const ready = service.spec.publishNotReadyAddresses === true || (serving && !terminating);
  const zone = zoneOf(node);
  return {
    addresses: [pod.status.podIP ?? ""],
    conditions: { ready, serving, terminating },
    ...backendOf(pod, service),
    zone,
    hints: hintsFor(service, zone, pod.spec.nodeName),
  };
}

export function planSlices({ service, pods, slices, nodeNamed }: ObservedSlices): ActionPlan {
  if (!podSelectorOf(service) || isTerminating(service)) return NO_ACTIONS;
  const desiredEndpoints = pods.filter(isAddressable).flatMap((pod): DesiredEndpoint[] => {
    const node = nodeNamed(pod.spec.nodeName ?? "");
    if (!node && !service.spec.publishNotReadyAddresses) return [];
    const ports = portsOn(pod, service).map((port) => ({ ...port, name: port.name ?? "" }));
    return [{ addressType: "IPv4", ports, endpoint: endpointOf(pod, service, node) }];
  });
  const labels = {
    ...inheritedLabels(service),
    [SERVICE_NAME_LABEL]: service.metadata.name,
    [MANAGED_BY_LABEL]: SLICE_MANAGER,
  };
  const placeholder = { addressType: "IPv4" } as const;
  return {
    actions: reconcileSlices(
      { owner: service, labels, desiredEndpoints, maxPerSlice: MAX_ENDPOINTS_PER_SLICE, placeholder },
      slices,
    ),
  };
}
