import type { ObjectCache } from "#component/object-cache";
import type { Pod, Service } from "#kube/types";
import type { Address } from "#protocol/names/network";
import type { LoopbackPorts } from "./loopback-ports.ts";

/** The facts about a pod that the network needs in order to reach it. */
export interface PodAttachment {
  readonly ip: string;
  readonly loopbackPorts: LoopbackPorts;
}

/** An address and port in an EndpointSlice, with the name of the pod behind it. */
export interface PodEndpoint {
  readonly ip: string;
  readonly port: number;
  readonly pod: string;
}

/** Finds the address that an endpoint really listens on, if there is one. */
export type EndpointResolver = (endpoint: PodEndpoint) => Address | undefined;

/** A port of a Service, as the proxy routes it. */
export interface ServiceFrontend {
  readonly clusterIp: string;
  readonly port: number;
  readonly nodePort?: number;
}

/** Why a connection cannot be attempted, as the kernel would report it. */
export interface Unreachable {
  readonly errno: "ENETUNREACH" | "ECONNREFUSED";
}

/** Translates the addresses that the API shows for pods and Services into addresses that a socket can use. */
export interface PodNetwork {
  /** Where to connect for a port of a pod. Undefined if the port cannot be reached. */
  podAddress(pod: PodAttachment, port: number): Address | undefined;
  /** Where to connect for a port of a Service that has a ClusterIP. Undefined if the port cannot be reached. */
  serviceAddress(service: Service, port: number): Address | undefined;
  /** Where to connect for a pod's probe or hook, whose manifest may name any host. */
  probeAddress(pod: PodAttachment, target: Address): Address | Unreachable;
  /** Whether the pod's own program listens on this port of the host's loopback address. */
  listensOnLoopback(pod: PodAttachment, port: number): boolean;
  /** Makes the proxy's resolver. `watchPods` starts an informer, so only a network that needs pods calls it. */
  endpointResolver(watchPods: () => ObjectCache<Pod>): EndpointResolver;
  /** Where the proxy listens for one port of a Service. The Service may have been deleted since it was routed. */
  proxyAddresses(frontend: ServiceFrontend, service: Service | undefined): Address[];
  /** The ports of a Service for which the API server must reserve a port on the host's loopback address. */
  portsNeedingLoopback(service: Service): number[];
  /** Where the supervisor forwards a Service's loopback port. Undefined if the proxy itself listens on that port. */
  forwardingTarget(frontend: ServiceFrontend): Address | undefined;
}
