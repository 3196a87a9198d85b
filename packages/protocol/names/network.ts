// The cluster's address plan. Without namespaces these addresses still name things, but nothing listens on them.

/** The control plane's address, on the bridge that joins the nodes. */
export const CONTROL_PLANE_IP = "10.200.0.1";
/** The address at which pods reach the host's ports that the cluster file names. */
export const HOST_IP = "10.200.0.2";
/** The source addresses of the clients that run beside the control plane, by which pods and rules tell them apart. */
export const INGRESS_IP = "10.200.0.3";
export const LOAD_IP = "10.200.0.4";
/** The source address of a connection that came through a Service's port on the host. */
export const OUTSIDE_CLIENT_IP = "10.200.0.5";
export const HOST_NAME = "host.kubedrill.internal";
export const CONTROL_PLANE_ADDRESSES = [CONTROL_PLANE_IP, HOST_IP, INGRESS_IP, LOAD_IP, OUTSIDE_CLIENT_IP];
export const LOOPBACK_IP = "127.0.0.1";
export const NODE_PREFIX_LENGTH = 16;
export const NODE_CIDR = `10.200.0.0/${NODE_PREFIX_LENGTH}`;
export const KUBELET_PORT = 10250;
export const NODE_PORTS = { first: 30000, last: 32767 };
export const SERVICE_CIDR = "10.96.0.0/16";
export const isServiceIp = (ip: string): boolean => ip.startsWith("10.96.");
/** With kernel rules, a Service's ports on the host lead to its address in this range, as to a load balancer's. */
export const BALANCER_CIDR = "10.97.0.0/16";
export const balancerIpOf = (clusterIp: string): string => clusterIp.replace("10.96.", "10.97.");
/** With kernel rules, the proxy answers each node's health-check node ports at the node's address in this range. */
export const HEALTH_CHECK_CIDR = "10.202.0.0/24";
export const healthCheckIp = (nodeIndex: number): string => `10.202.0.${nodeIndex}`;
export const KUBERNETES_SERVICE_IP = "10.96.0.1";
export const CLUSTER_DNS_IP = "10.96.0.10";
export const DNS_PORT = 53;
export const CLUSTER_DOMAIN = "cluster.local";
export const MAX_NODES = 200;

/** The largest cluster that Kubernetes supports. */
export const MAX_HOLLOW_NODES = 5000;
/** Nodes from this index on have addresses that no route leads to. */
export const FIRST_HOLLOW_INDEX = 256;

export const nodeIp = (index: number): string =>
  index < FIRST_HOLLOW_INDEX ? `10.200.0.${10 + index}` : `10.201.${index >> 8}.${index & 255}`;

/** The address on the host's loopback that stands for a real node's. */
export const loopbackIpOf = (ofNode: string): string => ofNode.replace(/^10\./, "127.");

/** Returns the first three parts of the node's /24 of pod addresses. `.1` is the node's own. */
export const podSubnet = (index: number): string =>
  index < FIRST_HOLLOW_INDEX ? `10.244.${index}` : `10.${127 + (index >> 8)}.${index & 255}`;
export const podCidr = (index: number): string => `${podSubnet(index)}.0/24`;
/** The node's address on the link to each of its pods, which is the source of its probes. */
export const podGatewayIp = (index: number): string => `${podSubnet(index)}.1`;

/** The address of the real node that an address is on, as its own or one of its pods'. */
export function nodeIpOwning(ip: string): string | undefined {
  const [, ofPod, ofNode] = /^10\.(?:244\.(\d+)\.\d+|200\.0\.(\d+))$/.exec(ip) ?? [];
  const index = ofPod ? Number(ofPod) : Number(ofNode) - 10;
  return index >= 1 && index <= MAX_NODES ? nodeIp(index) : undefined;
}

/** Tells whether an address could be that of a node that is not hollow. */
export const isNodeIp = (ip: string): boolean => /^10\.200\.0\.[1-9]\d\d?$/.test(ip);

/** Tells whether an address could be that of a pod on such a node. A pod with `hostNetwork` has its node's. */
export const isPodIp = (ip: string): boolean => /^10\.244\.\d{1,3}\.\d{1,3}$/.test(ip) || isNodeIp(ip);

/** Tells whether an address is in 10.128.0.0/11, from which hollow nodes take their pod ranges. */
export const isHollowPodIp = (ip: string): boolean => /^10\.1(2[89]|[345]\d)\./.test(ip);

export interface Address {
  readonly host: string;
  readonly port: number;
}

/** Where the API server listens in the cluster's network: the endpoint of the `kubernetes` Service. */
export const IN_CLUSTER_API_ADDRESS: Address = { host: CONTROL_PLANE_IP, port: 6443 };

/**
 * The address that the relay forwards to the cluster file's Prometheus. It is on the control plane's loopback,
 * which pods cannot reach.
 */
export const PROMETHEUS_RELAY_ADDRESS: Address = { host: "127.0.0.2", port: 9090 };

export const formatAddress = ({ host, port }: Address): string =>
  host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;

/** Returns the port of an HTTP or HTTPS URL. */
export const portOfUrl = ({ port, protocol }: URL): number =>
  Number(port) || (protocol === "https:" ? 443 : 80);
