// Copies the Endpoints that a user wrote for a Service with no selector into slices, which routing reads.
// Upstream: pkg/controller/endpointslicemirroring/reconciler.go.
import { isIP } from "node:net";
import { endpointSlices } from "#kube/resources";
import type { EndpointAddress, Endpoints, EndpointSlice, EndpointSubset, Service } from "#kube/types";
import { SERVICE_NAME_LABEL } from "#kube/well-known";
import { remove, together } from "../shared/actions.ts";
import type { ActionPlan } from "../shared/context.ts";
import { podSelectorOf } from "./backends.ts";
import { MANAGED_BY_LABEL, reconcileSlices, type DesiredEndpoint } from "./reconcile-slices.ts";

export const MIRROR_MANAGER = "endpointslicemirroring-controller.k8s.io";
const MAX_PER_SUBSET = 1000;

export interface ObservedMirror {
  readonly service?: Service;
  readonly source?: Endpoints;
  readonly slices: readonly EndpointSlice[];
}

const optsOut = ({ metadata: { labels, annotations } }: Endpoints): boolean =>
  labels?.["endpointslice.kubernetes.io/skip-mirror"] === "true" ||
  annotations?.["control-plane.alpha.kubernetes.io/leader"] !== undefined;

function desiredEndpointsOf({
  addresses = [],
  notReadyAddresses = [],
  ports = [],
}: EndpointSubset): DesiredEndpoint[] {
  const named = ports.map((port) => ({ ...port, name: port.name ?? "" }));
  const desiredEndpoint = ({ ip, ...backend }: EndpointAddress, ready: boolean): DesiredEndpoint => ({
    addressType: isIP(ip) === 6 ? "IPv6" : "IPv4",
    ports: named,
    endpoint: { addresses: [ip], conditions: { ready }, ...backend },
  });
  return [
    ...addresses.map((address) => desiredEndpoint(address, true)),
    ...notReadyAddresses.map((address) => desiredEndpoint(address, false)),
  ].slice(0, MAX_PER_SUBSET);
}

export function planMirror({ service, source, slices }: ObservedMirror): ActionPlan {
  if (!service || !source || podSelectorOf(service) || optsOut(source)) {
    return { actions: together(slices.map((slice) => remove(endpointSlices, slice))) };
  }
  const { name, labels: own } = source.metadata;
  const labels = { ...own, [SERVICE_NAME_LABEL]: name, [MANAGED_BY_LABEL]: MIRROR_MANAGER };
  const desiredEndpoints = (source.subsets ?? []).flatMap(desiredEndpointsOf);
  return {
    actions: reconcileSlices(
      { owner: source, labels, desiredEndpoints, maxPerSlice: MAX_PER_SUBSET },
      slices,
    ),
  };
}
