import { keyOf, sameJson } from "#kube/meta";
import type { Service } from "#kube/types";
import { hostReachablePorts, loopbackPortsOf } from "#pod-network/loopback-ports";
import type { PodNetwork } from "#pod-network/pod-network";
import type { HostPort } from "#protocol/messages/supervision";
import { LOOPBACK_IP } from "#protocol/names/network";
import { clusterIpOf } from "../service-lookup.ts";

/** The ports of a Service that the supervisor must open on the host. */
export function hostPortsOf(service: Service, podNetwork: PodNetwork): HostPort[] {
  const clusterIp = clusterIpOf(service);
  const loopbackPorts = loopbackPortsOf(service.metadata);
  return hostReachablePorts(service).flatMap((port) => {
    const loopback = loopbackPorts.get(port);
    if (!clusterIp || !loopback) return [];
    const target = podNetwork.forwardingTarget({ clusterIp, port });
    return { service: `${keyOf(service)}:${port}`, port: loopback, target };
  });
}

/** The merge patch of a Service's status that a cloud's load balancer controller would send, if one is due. */
export function planStatusPatch({ metadata: { uid }, spec, status }: Service): object | undefined {
  // A `loadBalancerClass` names another controller, which then owns the status.
  if (spec.loadBalancerClass) return undefined;
  const ingress = spec.type === "LoadBalancer" ? [{ ip: LOOPBACK_IP, ipMode: "Proxy" }] : undefined;
  if (sameJson(status?.loadBalancer?.ingress ?? [], ingress ?? [])) return undefined;
  return { metadata: { uid }, status: { loadBalancer: { ingress: ingress ?? null } } };
}
