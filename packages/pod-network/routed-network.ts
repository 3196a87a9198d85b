import { balancerIpOf, CONTROL_PLANE_IP, isPodIp } from "#protocol/names/network";
import { hostReachablePorts } from "./loopback-ports.ts";
import type { PodNetwork } from "./pod-network.ts";

/** The network in which pod IPs and ClusterIPs are real addresses, routed between network namespaces. */
export const routedNetwork: PodNetwork = {
  // Whoever may write a pod's status chooses its IP, and the caller may be on the control plane's own network.
  podAddress: ({ ip }, port) => (isPodIp(ip) ? { host: ip, port } : undefined),

  serviceAddress({ spec: { clusterIP, ports = [] } }, port) {
    const hasPort = ports.some((servicePort) => servicePort.port === port);
    return clusterIP && hasPort ? { host: clusterIP, port } : undefined;
  },

  probeAddress: (_pod, target) => target,

  listensOnLoopback: () => false,

  endpointResolver() {
    return ({ ip, port }) => ({ host: ip, port });
  },

  proxyAddresses({ clusterIp, port, nodePort }) {
    const addresses = [{ host: clusterIp, port }];
    if (nodePort) addresses.push({ host: CONTROL_PLANE_IP, port: nodePort });
    return addresses;
  },

  portsNeedingLoopback: hostReachablePorts,

  forwardingTarget: ({ clusterIp, port }) => ({ host: clusterIp, port }),
};

/** The routed network with Services as rules in the kernel, so that the proxy listens for none of them. */
export const kernelNetwork: PodNetwork = {
  ...routedNetwork,
  proxyAddresses: () => [],
  forwardingTarget: ({ clusterIp, port }) => ({ host: balancerIpOf(clusterIp), port }),
};
