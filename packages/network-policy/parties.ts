// The ends of a connection, as NetworkPolicies see them. Several things that are pods or machines on Kubernetes are
// processes beside the control plane here, and each is taken for what it would be there.
import { allContainers, isPodFinished } from "#kube/pods";
import type { ContainerPort, Labels, Pod } from "#kube/types";
import * as network from "#protocol/names/network";
import { ipToNumber, rangeOfIp, rangesOfCidr, type Range } from "./ranges.ts";

/** What selectors see of a pod. */
export interface PodIdentity {
  readonly namespace: string;
  readonly labels?: Labels;
  /** Labels of its namespace besides those of the Namespace object, which need not exist. */
  readonly namespaceLabels?: Labels;
}

export interface Party {
  /** A selector matches the party if it matches any of these. */
  readonly identities: readonly PodIdentity[];
  /** An `ipBlock` matches the party if it holds any of these. */
  readonly addresses: readonly Range[];
  /** An address that it has on some clusters. Only an `ipBlock` that is itself link-local is written for that. */
  readonly linkLocalAddress?: Range;
  /**
   * Manifests name the addresses of the network that they were written for. An `ipBlock` that is outside this
   * cluster's ranges matches a `machine` if it is private, and an `outsider` always. Every peer matches `anyone`.
   */
  readonly standsFor?: "machine" | "outsider" | "anyone";
  /** The ports that a policy can name. */
  readonly ports?: readonly ContainerPort[];
}

/** A party that is no pod here, with the addresses that its packets have. */
export interface BuiltInParty extends Party {
  readonly packets: Range;
}

/** No node has the pod range with index 0, so this is a pod's address that no pod has. */
const NOMINAL_POD_ADDRESS = rangeOfIp(`${network.podSubnet(0)}.10`);
const NODE_LOCAL_DNS_IP = "169.254.20.10";
const NODE_ADDRESSES: Range = [ipToNumber(network.nodeIp(1)), ipToNumber(network.nodeIp(network.MAX_NODES))];

export const CLUSTER_RANGES = [
  network.NODE_CIDR,
  network.SERVICE_CIDR,
  `${network.podSubnet(0)}.0/16`,
].flatMap(rangesOfCidr);

/** An API server's port is 6443 with kubeadm, and 443 on managed clusters. A policy may name either. */
export const API_SERVER_PORTS = { own: 6443, managed: 443 };

const atAddress = (packets: Range, standsFor: Party["standsFor"]): BuiltInParty => ({
  packets,
  addresses: [packets],
  identities: [],
  standsFor,
});

/** CoreDNS, as kubeadm and the managed clusters install it. A policy sees a pod's address, and not the ClusterIP. */
export const DNS_SERVER: BuiltInParty = {
  packets: rangeOfIp(network.CLUSTER_DNS_IP),
  addresses: [NOMINAL_POD_ADDRESS],
  linkLocalAddress: rangeOfIp(NODE_LOCAL_DNS_IP),
  identities: [{ namespace: "kube-system", labels: { "k8s-app": "kube-dns" } }],
  ports: [
    { name: "dns", containerPort: network.DNS_PORT, protocol: "UDP" },
    { name: "dns-tcp", containerPort: network.DNS_PORT, protocol: "TCP" },
  ],
};

export const API_SERVER = atAddress(rangeOfIp(network.CONTROL_PLANE_IP), "machine");
/** The nodes, and the pods that use their network. */
export const NODES = atAddress(NODE_ADDRESSES, "machine");
/** A client of a Service's port on the host. */
export const OUTSIDE_CLIENT = atAddress(rangeOfIp(network.OUTSIDE_CLIENT_IP), "outsider");
/** The servers that the cluster file's `hostPorts` lead to. */
export const HOST = atAddress(rangeOfIp(network.HOST_IP), "outsider");
/** `load` and the metrics scraper. They stand for whichever client a port is meant for. */
export const INTENDED_CLIENT = atAddress(rangeOfIp(network.LOAD_IP), "anyone");

export const ingressParty = (identities: readonly PodIdentity[], mayBeOutside: boolean): BuiltInParty => ({
  packets: rangeOfIp(network.INGRESS_IP),
  addresses: identities.length > 0 ? [NOMINAL_POD_ADDRESS] : [],
  identities,
  standsFor: mayBeOutside ? "outsider" : undefined,
});

/** Whether policies apply to a pod. One on its node's network counts as the node. */
export const isSubjectToPolicy = (pod: Pod): boolean => !pod.spec.hostNetwork && !isPodFinished(pod);

export function partyOfPod(pod: Pod, ip = pod.status.podIP): Party {
  if (pod.spec.hostNetwork) return NODES;
  const { namespace = "", labels } = pod.metadata;
  return {
    identities: [{ namespace, labels }],
    addresses: ip ? [rangeOfIp(ip)] : [],
    ports: allContainers(pod.spec).flatMap(({ ports = [] }) => ports),
  };
}
