import { keyOf } from "#kube/meta";
import type { Endpoint, EndpointSlice, Service, ServicePort } from "#kube/types";
import { SERVICE_CIDR } from "#protocol/names/network";
import { clusterIpOf } from "../service-lookup.ts";

const DEFAULT_AFFINITY_SECONDS = 10_800;
const SERVICE_IP_PREFIX = SERVICE_CIDR.replace("0.0/16", "");

export type Protocol = "TCP" | "UDP";

export interface Backend {
  readonly ip: string;
  readonly port: number;
  /** The pod's name, or the address of an endpoint that names no pod. */
  readonly pod: string;
  readonly node?: string;
}

/** Where traffic for one port of one Service goes. */
export interface Route {
  /** An identifier that stays the same for as long as the Service has this port. */
  readonly id: string;
  readonly clusterIp: string;
  readonly protocol: Protocol;
  readonly port: number;
  readonly nodePort?: number;
  readonly affinityMs?: number;
  /** The backends, by `ip:port`. */
  readonly byAddress: ReadonlyMap<string, Backend>;
  readonly backends: readonly Backend[];
}

export const addressOf = ({ ip, port }: Backend): string => `${ip}:${port}`;

/**
 * A Service's routes. Each uses the ready endpoints or, if there are none, those that are terminating and still
 * serving. See pkg/proxy/topology.go.
 */
export function routesOf(service: Service, slices: readonly EndpointSlice[]): Route[] {
  const clusterIp = clusterIpOf(service);
  if (!clusterIp) return [];
  const { ports = [], sessionAffinity, sessionAffinityConfig } = service.spec;
  const affinitySeconds = sessionAffinityConfig?.clientIP?.timeoutSeconds ?? DEFAULT_AFFINITY_SECONDS;
  const affinityMs = sessionAffinity === "ClientIP" ? affinitySeconds * 1000 : undefined;
  return ports.flatMap((servicePort) => {
    const { protocol = "TCP", port, nodePort } = servicePort;
    if (protocol === "SCTP") return [];
    const ready = backendsOf(servicePort, slices, isReady);
    const byAddress = ready.size > 0 ? ready : backendsOf(servicePort, slices, isDraining);
    const id = `${keyOf(service)}:${port}/${protocol}`;
    return {
      id,
      clusterIp,
      protocol,
      port,
      nodePort,
      affinityMs,
      byAddress,
      backends: [...byAddress.values()],
    };
  });
}

export const isReady = ({ conditions }: Endpoint): boolean => conditions?.ready ?? true;

const isDraining = ({ conditions }: Endpoint): boolean =>
  conditions?.terminating === true && (conditions.serving ?? true);

/**
 * Finds the backends of a Service port. A slice gives the pods' number for each port's name, so a named
 * `targetPort` is already resolved.
 */
function backendsOf(
  { name = "", protocol = "TCP" }: ServicePort,
  slices: readonly EndpointSlice[],
  usable: (endpoint: Endpoint) => boolean,
): Map<string, Backend> {
  const backends = new Map<string, Backend>();
  for (const { ports, endpoints } of slices) {
    const port = ports?.find(
      (own) => (own.name ?? "") === name && (own.protocol ?? "TCP") === protocol,
    )?.port;
    if (!port) continue;
    for (const endpoint of endpoints ?? []) {
      const [ip] = endpoint.addresses;
      // Kubernetes does not route from one ClusterIP to another; here it could be an endless loop.
      if (!ip || ip.startsWith(SERVICE_IP_PREFIX) || !usable(endpoint)) continue;
      const backend = { ip, port, pod: endpoint.targetRef?.name ?? ip, node: endpoint.nodeName };
      backends.set(addressOf(backend), backend);
    }
  }
  return backends;
}
