// The shell scripts that set up the cluster's network: a bridge, and on it the uplink of each node.
import * as network from "#protocol/names/network";
import type { Capabilities } from "#protocol/settings/isolation";

export const BRIDGE = "br0";

export const uplinkOf = (index: number): string => `node${index}`;
const macOf = (index: number): string => `02:6b:64:00:00:${index.toString(16).padStart(2, "0")}`;

const batch = (commands: readonly string[], ip = "ip"): string =>
  `${ip} -batch - <<END\n${commands.join("\n")}\nEND`;

/** Sets a sysctl that only some kernels have, or have only while a module is loaded. */
const setIfPresent = (path: string, value: number): string =>
  `echo ${value} 2>/dev/null >/proc/sys/net/${path} || true`;

const FORWARDING = [
  "echo 1 >/proc/sys/net/ipv4/ip_forward",
  // A packet outside the TCP window would skip NAT, and its receiver would reset the connection.
  setIfPresent("netfilter/nf_conntrack_tcp_be_liberal", 1),
  // Only root can enlarge the table of tracked connections, so closed ones leave it early.
  setIfPresent("netfilter/nf_conntrack_tcp_timeout_time_wait", 5),
].join("\n");

const CLIENT_IPS = [network.INGRESS_IP, network.LOAD_IP, network.OUTSIDE_CLIENT_IP];

/**
 * A connection to a Service needs a route before the rules can give it another destination. Its source is that of
 * load, so that policies and faults treat a drill's own command as they treat load.
 */
const ROUTES_FOR_KERNEL_RULES = [
  `route add ${network.SERVICE_CIDR} dev ${BRIDGE} src ${network.LOAD_IP}`,
  `route add ${network.BALANCER_CIDR} dev ${BRIDGE} src ${network.OUTSIDE_CLIENT_IP}`,
  `route add local ${network.HEALTH_CHECK_CIDR} dev lo`,
  `address add ${network.CLUSTER_DNS_IP}/32 dev lo`,
];
/** Lets the proxy bind any ClusterIP. */
const ROUTES_FOR_PROXY_SOCKETS = [`route add local ${network.SERVICE_CIDR} dev lo`];

/** Returns the script that runs in the cluster's new namespaces. */
export const clusterScript = ({ hasKernelRules }: Capabilities): string =>
  [
    FORWARDING,
    // Nodes reach each other through the control plane, and must not learn a shorter way.
    "for link in all default; do echo 0 >/proc/sys/net/ipv4/conf/$link/send_redirects; done",
    // Rules see what is routed, and nothing more where br_netfilter happens to be loaded.
    setIfPresent("bridge/bridge-nf-call-iptables", 0),
    // A client that binds its source address cannot share a port with a closed connection, and would run out of them.
    // The kernel prefers a quarter of the ports, about 7,000, and searches all of those for each bind once they are taken.
    setIfPresent("ipv4/tcp_max_tw_buckets", 2048),
    batch([
      "link set lo up",
      `link add ${BRIDGE} address ${macOf(0)} type bridge`,
      `address add ${network.CONTROL_PLANE_IP}/${network.NODE_PREFIX_LENGTH} dev ${BRIDGE}`,
      ...[network.HOST_IP, ...CLIENT_IPS].map((ip) => `address add ${ip}/32 dev lo`),
      `link set ${BRIDGE} up`,
      ...(hasKernelRules ? ROUTES_FOR_KERNEL_RULES : ROUTES_FOR_PROXY_SOCKETS),
    ]),
  ].join("\n");

/** Returns the script that runs in a node's new namespaces, with the cluster's network namespace as descriptor 5. */
export function nodeScript(index: number): string {
  const uplink = uplinkOf(index);
  const ip = network.nodeIp(index);
  const clusterIp = "nsenter --net=/proc/self/fd/5 ip";
  return [
    "mount -n -t tmpfs tmpfs /run",
    FORWARDING,
    // Each pod's link checks its source address strictly, which the host's looser setting would override.
    "for link in all default; do echo 0 >/proc/sys/net/ipv4/conf/$link/rp_filter; done",
    // The kernel is slow to remove the links of a node that died.
    `${clusterIp} link delete ${uplink} 2>/dev/null || true`,
    batch([
      "link set lo up",
      `link add eth0 address ${macOf(index)} type veth peer name ${uplink} netns /proc/self/fd/5`,
      `address add ${ip}/32 dev eth0`,
      "link set eth0 up",
      `route add default via ${network.CONTROL_PLANE_IP} dev eth0 onlink`,
      `neighbour add ${network.CONTROL_PLANE_IP} lladdr ${macOf(0)} dev eth0 nud permanent`,
      // A packet for a pod that is gone is dropped. By the default route it would come straight back.
      `route add blackhole ${network.podCidr(index)}`,
    ]),
    batch(
      [
        `link set ${uplink} master ${BRIDGE} up`,
        // With no address to resolve, packets for a dead node vanish instead of failing at once.
        `neighbour replace ${ip} lladdr ${macOf(index)} dev ${BRIDGE} nud permanent`,
        `route replace ${network.podCidr(index)} via ${ip} dev ${BRIDGE}`,
      ],
      clusterIp,
    ),
    "exec 5<&-",
  ].join("\n");
}
