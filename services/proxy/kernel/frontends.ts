// The addresses at which a network namespace takes a Service's traffic, and what it does with a new connection to
// each. Upstream: pkg/proxy/nftables/proxier.go.
import { addressOf } from "#pod-network/backend-picker";
import * as network from "#protocol/names/network";
import { nodeKindOfPodIp } from "#protocol/settings/node-kinds";
import type { Backend, Protocol, Route } from "../routing/routes.ts";
import { clusterBackends, localBackends, type NodeTopology } from "../routing/topology.ts";

export interface Forwarding {
  readonly type: "forward";
  /** Each `ip:port` takes an equal share. */
  readonly addresses: readonly string[];
  /** The number of further shares that fall to hollow pods, which have nothing to connect to. */
  readonly hollowCount: number;
  /** Whether the pod sees the node as its client, so that its replies come back the same way. */
  readonly masquerades: boolean;
  /** Whether the addresses are not the Service's endpoints, so that a connection is not counted here. */
  readonly isRelayed?: boolean;
  /** Frontends with the same `id` share their clients' affinities. */
  readonly affinity?: { readonly id: string; readonly seconds: number };
}

export type Action = Forwarding | { readonly type: "refuse" } | { readonly type: "drop" };

export interface PortFrontend {
  /** An `internal` frontend is for the node and its own pods, and comes before the one for `all`. */
  readonly scope: "all" | "internal";
  readonly ip: string;
  readonly protocol: Protocol;
  readonly port: number;
  readonly action: Action;
  /** For UDP: the addresses on which a flow may stay, though they may take no new ones. */
  readonly keepsFlowsOn?: readonly string[];
}

/** A ClusterIP, which refuses every port that has no frontend. */
interface AddressFrontend {
  readonly scope: "address";
  readonly ip: string;
}

export type Frontend = PortFrontend | AddressFrontend;

export interface NodeSite extends NodeTopology {
  readonly index: number;
}

type Target = Pick<Backend, "ip" | "port">;

function actionOf(route: Route, targets: readonly Target[], masquerades = false): Action {
  // Only a Service with no endpoint at all refuses. If none is on this node, a load balancer should try another.
  if (targets.length === 0) return { type: route.serving.length === 0 ? "refuse" : "drop" };
  const addresses = targets.filter(({ ip }) => nodeKindOfPodIp(ip).isReachable).map(addressOf);
  const affinity = route.affinityMs ? { id: route.id, seconds: route.affinityMs / 1000 } : undefined;
  return {
    type: "forward",
    addresses,
    hollowCount: targets.length - addresses.length,
    masquerades,
    affinity,
  };
}

function frontendOf({ protocol, serving }: Route, { ip, port }: Target, action: Action): PortFrontend {
  const keepsFlowsOn = protocol === "UDP" ? serving.map(addressOf) : undefined;
  return { scope: "all", ip, protocol, port, action, keepsFlowsOn };
}

/** An external IP may not take over an address that the cluster's own components depend on. */
const isReserved = ({ ip, port }: Target): boolean =>
  network.isServiceIp(ip) ||
  network.CONTROL_PLANE_ADDRESSES.includes(ip) ||
  ip.startsWith("127.") ||
  (network.nodeIpOwning(ip) === ip && port === network.KUBELET_PORT);

function routeFrontendsOnNode(route: Route, node: NodeSite): Frontend[] {
  const { clusterIp, port, nodePort, externalIps, isInternalLocal, isExternalLocal } = route;
  const [cluster, local] = [clusterBackends(route, node), localBackends(route, node.name)];
  const external = [
    ...(nodePort ? [{ ip: network.nodeIp(node.index), port: nodePort }] : []),
    ...externalIps.map((ip) => ({ ip, port })).filter((target) => !isReserved(target)),
  ];
  return [
    frontendOf(route, { ip: clusterIp, port }, actionOf(route, isInternalLocal ? local : cluster)),
    ...external.flatMap((target): Frontend[] =>
      isExternalLocal
        ? [
            frontendOf(route, target, actionOf(route, local)),
            // A client on the node is treated as if it had gone out to the load balancer and come back.
            { ...frontendOf(route, target, actionOf(route, cluster)), scope: "internal" },
          ]
        : [frontendOf(route, target, actionOf(route, cluster, true))],
    ),
  ];
}

/** The one proxy process answers every node's health checks, and tells the node by the address that was called. */
function healthCheckFrontend(port: number, { index }: NodeSite): Frontend {
  const addresses = [addressOf({ ip: network.healthCheckIp(index), port })];
  const action = { type: "forward", addresses, hollowCount: 0, masquerades: true, isRelayed: true } as const;
  return { scope: "all", ip: network.nodeIp(index), protocol: "TCP", port, action };
}

/** The frontends of one Service on a node. */
export function nodeFrontends(routes: readonly Route[], node: NodeSite): Frontend[] {
  const [first] = routes;
  if (!first) return [];
  return [
    { scope: "address", ip: first.clusterIp },
    ...routes.flatMap((route) => routeFrontendsOnNode(route, node)),
    ...(first.healthCheckNodePort ? [healthCheckFrontend(first.healthCheckNodePort, node)] : []),
  ];
}

/**
 * Where the load balancer behind a Service's port on the host sends connections. With the `Local` policy, a cloud's
 * load balancer gives an equal share to each node that passes its health check, however many pods the node has.
 */
function balancerAction(route: Route): Action {
  const { isExternalLocal, nodePort, backends } = route;
  if (!isExternalLocal || !nodePort) return actionOf(route, backends);
  const targets = backends.map((backend): [string, Target] => {
    const ip = network.nodeIpOwning(backend.ip);
    return ip ? [ip, { ip, port: nodePort }] : [backend.node ?? backend.ip, backend];
  });
  const action = actionOf(route, [...new Map(targets).values()]);
  return action.type === "forward" ? { ...action, isRelayed: true } : action;
}

/** The frontends of one Service beside the control plane, which is on no node and in no zone. */
export function controlPlaneFrontends(routes: readonly Route[]): Frontend[] {
  const [first] = routes;
  if (!first) return [];
  const frontends: Frontend[] = [{ scope: "address", ip: first.clusterIp }];
  for (const route of routes) {
    const { clusterIp, port, nodePort, backends } = route;
    frontends.push(frontendOf(route, { ip: clusterIp, port }, actionOf(route, backends)));
    if (route.isExposed && route.protocol === "TCP") {
      const balancer = { ip: network.balancerIpOf(clusterIp), port };
      frontends.push(frontendOf(route, balancer, balancerAction(route)));
    }
    if (nodePort) {
      const target = { ip: network.CONTROL_PLANE_IP, port: nodePort };
      frontends.push(frontendOf(route, target, actionOf(route, backends, true)));
    }
  }
  return frontends;
}
