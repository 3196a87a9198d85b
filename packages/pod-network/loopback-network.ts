import { isPodFinished } from "#kube/pods";
import { LOOPBACK_IP, type Address } from "#protocol/names/network";
import { loopbackPortsOf, type LoopbackPorts } from "./loopback-ports.ts";
import type { PodNetwork } from "./pod-network.ts";

function loopbackAddress(ports: LoopbackPorts, port: number): Address | undefined {
  const mapped = ports.get(port);
  return mapped ? { host: LOOPBACK_IP, port: mapped } : undefined;
}

/**
 * The network in which each port of a pod or Service is mapped to a port on the host's loopback address.
 * Pod IPs and ClusterIPs only identify objects. They are never dialled, because a real host could have one.
 */
export const loopbackNetwork: PodNetwork = {
  podAddress: ({ loopbackPorts }, port) => loopbackAddress(loopbackPorts, port),

  serviceAddress: ({ metadata }, port) => loopbackAddress(loopbackPortsOf(metadata), port),

  probeAddress({ ip, loopbackPorts }, { host, port }) {
    if (![ip, "localhost", LOOPBACK_IP].includes(host)) return { errno: "ENETUNREACH" };
    return loopbackAddress(loopbackPorts, port) ?? { errno: "ECONNREFUSED" };
  },

  listensOnLoopback: ({ loopbackPorts }, port) => [...loopbackPorts.values()].includes(port),

  endpointResolver(watchPods) {
    const podsWithIp = watchPods().index((pod) => (isPodFinished(pod) ? undefined : pod.status.podIP));
    return ({ ip, port, pod: name }) => {
      const candidates = podsWithIp(ip);
      const pod = candidates.find(({ metadata }) => metadata.name === name) ?? candidates[0];
      return pod && loopbackAddress(loopbackPortsOf(pod.metadata), port);
    };
  },

  proxyAddresses({ port }, service) {
    const address = service && loopbackAddress(loopbackPortsOf(service.metadata), port);
    return address ? [address] : [];
  },

  // Pods reach a Service through its loopback ports too, so a ClusterIP Service needs them as well.
  portsNeedingLoopback({ spec: { type, clusterIP, ports = [] } }) {
    if (type === "ExternalName" || clusterIP === "None") return [];
    return [...new Set(ports.filter(({ protocol }) => protocol !== "SCTP").map(({ port }) => port))];
  },

  forwardingTarget: () => undefined,
};
