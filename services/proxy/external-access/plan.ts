import { keyOf, sameJson } from "#kube/meta";
import type { Service } from "#kube/types";
import { hostReachablePorts, loopbackPortsOf } from "#pod-network/loopback-ports";
import type { PodNetwork } from "#pod-network/pod-network";
import type { HostPort } from "#protocol/messages/supervision";
import { LOOPBACK_IP, nodeIp } from "#protocol/names/network";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import { clusterIpOf } from "../service-lookup.ts";

/** Under the `Local` policy each node answers differently, so the host gets a way to each one's node port. */
function nodeTargetsOf(
  { spec }: Service,
  port: number,
  nodes: readonly NodeConfig[],
): Pick<HostPort, "node" | "target">[] {
  const { nodePort } =
    spec.ports?.find((each) => each.port === port && (each.protocol ?? "TCP") === "TCP") ?? {};
  if (spec.externalTrafficPolicy !== "Local" || !nodePort) return [];
  return nodes.map(({ name, index }) => ({ node: name, target: { host: nodeIp(index), port: nodePort } }));
}

/** The ports of a Service that the supervisor must open on the host. `nodes` are those that have node ports. */
export function hostPortsOf(
  service: Service,
  podNetwork: PodNetwork,
  nodes: readonly NodeConfig[],
): HostPort[] {
  const clusterIp = clusterIpOf(service);
  const loopbackPorts = loopbackPortsOf(service.metadata);
  return hostReachablePorts(service).flatMap((port) => {
    const loopback = loopbackPorts.get(port);
    if (!clusterIp || !loopback) return [];
    const targets = [
      { target: podNetwork.forwardingTarget({ clusterIp, port }) },
      ...nodeTargetsOf(service, port, nodes),
    ];
    return targets.map((each) => ({ service: `${keyOf(service)}:${port}`, port: loopback, ...each }));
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
