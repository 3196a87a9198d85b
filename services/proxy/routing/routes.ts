import { isIPv4 } from "node:net";
import { keyOf } from "#kube/meta";
import type { Endpoint, EndpointSlice, Service, ServicePort } from "#kube/types";
import { addressOf, type BackendChoice } from "#pod-network/backend-picker";
import { CLUSTER_DNS_IP, DNS_PORT, isServiceIp } from "#protocol/names/network";
import { clusterIpOf } from "../service-lookup.ts";

const DEFAULT_AFFINITY_SECONDS = 10_800;
/** A Service with this label is for another proxy to route. Upstream: pkg/proxy/apis/well_known_labels.go. */
const OTHER_PROXY_LABEL = "service.kubernetes.io/service-proxy-name";

export type Protocol = "TCP" | "UDP";

/** An endpoint that can take traffic: it is ready, or it is terminating and still serving. */
export interface Backend {
  readonly ip: string;
  readonly port: number;
  /** The pod's name, or the address of an endpoint that names no pod. */
  readonly pod: string;
  readonly node?: string;
  readonly isReady: boolean;
  readonly hints?: Endpoint["hints"];
}

/** Where traffic for one port of one Service goes. `backends` are those of a client that is on no node. */
export interface Route extends BackendChoice<Backend> {
  readonly clusterIp: string;
  readonly protocol: Protocol;
  readonly port: number;
  readonly name?: string;
  readonly nodePort?: number;
  /** The Service's `externalIPs`, and those addresses of its load balancer that nodes must route. */
  readonly externalIps: readonly string[];
  /** Whether the Service is of a type that clients outside the cluster can reach. */
  readonly isExposed: boolean;
  readonly isInternalLocal: boolean;
  readonly isExternalLocal: boolean;
  readonly healthCheckNodePort?: number;
  /** All endpoints that can take traffic, from which each node chooses its own. */
  readonly serving: readonly Backend[];
}

/** The ready ones or, if there are none, the terminating ones. Upstream: pkg/proxy/topology.go. */
export function readyOrTerminating(serving: readonly Backend[]): readonly Backend[] {
  const ready = serving.filter((backend) => backend.isReady);
  return ready.length > 0 ? ready : serving;
}

/** A load balancer in `Proxy` mode, such as kubedrill's own, sends to node ports and needs no route. */
function externalIpsOf({ spec, status }: Service): string[] {
  const ingress = spec.type === "LoadBalancer" ? (status?.loadBalancer?.ingress ?? []) : [];
  const virtualIps = ingress.flatMap(({ ip, ipMode }) => (ip && ipMode !== "Proxy" ? ip : []));
  return [...new Set([...(spec.externalIPs ?? []), ...virtualIps])].filter((ip) => isIPv4(ip));
}

/** All that a Service's routes take from it. */
export const routedPartOf = (service: Service): unknown => [
  service.spec,
  externalIpsOf(service),
  service.metadata.labels?.[OTHER_PROXY_LABEL],
];

/** A Service's routes. Upstream: pkg/proxy/serviceport.go. */
export function routesOf(service: Service, slices: readonly EndpointSlice[]): Route[] {
  const { metadata, spec } = service;
  const clusterIp = clusterIpOf(service);
  if (!clusterIp || !isIPv4(clusterIp) || metadata.labels?.[OTHER_PROXY_LABEL] !== undefined) return [];
  const affinitySeconds = spec.sessionAffinityConfig?.clientIP?.timeoutSeconds ?? DEFAULT_AFFINITY_SECONDS;
  const ofService = {
    clusterIp,
    affinityMs: spec.sessionAffinity === "ClientIP" ? affinitySeconds * 1000 : undefined,
    externalIps: externalIpsOf(service),
    isExposed: spec.type === "NodePort" || spec.type === "LoadBalancer",
    isInternalLocal: spec.internalTrafficPolicy === "Local",
    isExternalLocal: spec.externalTrafficPolicy === "Local",
    healthCheckNodePort: spec.healthCheckNodePort,
  };
  return (spec.ports ?? []).flatMap((servicePort) => {
    const { protocol = "TCP", port, name, nodePort } = servicePort;
    // The proxy itself answers at the address of cluster DNS.
    if (protocol === "SCTP" || (clusterIp === CLUSTER_DNS_IP && port === DNS_PORT)) return [];
    const serving = servingBackendsOf(servicePort, slices);
    const backends = readyOrTerminating(serving);
    const byAddress = new Map(backends.map((backend) => [addressOf(backend), backend]));
    const id = `${keyOf(service)}:${port}/${protocol}`;
    return { ...ofService, id, protocol, port, name, nodePort, serving, backends, byAddress };
  });
}

export const isReady = ({ conditions }: Endpoint): boolean => conditions?.ready ?? true;

const isDraining = ({ conditions }: Endpoint): boolean =>
  conditions?.terminating === true && (conditions.serving ?? true);

/**
 * Kubernetes does not route from one ClusterIP to another, and here that could be an endless loop. A loopback address
 * would lead to the control plane's own servers.
 */
const isRoutable = (ip: string): boolean => isIPv4(ip) && !isServiceIp(ip) && !/^(0|127)\./.test(ip);

/**
 * Finds the backends of a Service port. A slice gives the pods' number for each port's name, so a named
 * `targetPort` is already resolved.
 */
function servingBackendsOf(
  { name = "", protocol = "TCP" }: ServicePort,
  slices: readonly EndpointSlice[],
): Backend[] {
  const backends = new Map<string, Backend>();
  for (const { ports, endpoints } of slices) {
    const port = ports?.find(
      (own) => (own.name ?? "") === name && (own.protocol ?? "TCP") === protocol,
    )?.port;
    // The API does not check the range of a slice's ports.
    if (!port || port < 0 || port > 65_535) continue;
    for (const endpoint of endpoints ?? []) {
      const [ip = ""] = endpoint.addresses;
      if (!isRoutable(ip) || !(isReady(endpoint) || isDraining(endpoint))) continue;
      const { targetRef, nodeName: node, hints } = endpoint;
      const backend = { ip, port, pod: targetRef?.name ?? ip, node, isReady: isReady(endpoint), hints };
      if (!backends.get(addressOf(backend))?.isReady) backends.set(addressOf(backend), backend);
    }
  }
  return [...backends.values()];
}
