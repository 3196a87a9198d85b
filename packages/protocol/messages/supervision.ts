// What components ask of the supervisor: the Supervision service in proto/component.proto, by kind of caller.
import type { ObjectMeta } from "#kube/types";
import type { Address } from "../names/network.ts";
import type { NodeConfig } from "../settings/cluster-config.ts";
import type { ImageSupplier } from "./real-images.ts";

export interface LeaderAnnouncer {
  /** Tells the supervisor that this replica holds its Lease. */
  readonly announceLeading: () => Promise<void>;
}

export interface IdleReporter {
  /** Tells the supervisor to end this component until it is next needed. */
  readonly reportIdle: () => Promise<void>;
}

export interface PodAnnouncements {
  /** Resolves once the faults on traffic cover the pod at this address. */
  readonly announcePod: (metadata: ObjectMeta, ip: string) => Promise<void>;
}

export interface PortReservation {
  /** Every port that Services have or are about to get. The supervisor releases all others. */
  readonly held: readonly number[];
  /** The number of further ports that are wanted. */
  readonly count: number;
}

export interface ReservedPorts {
  readonly fresh: readonly number[];
  /** The ports in `held` that another program on the host has taken, as may happen while a cluster is stopped. */
  readonly lost: readonly number[];
}

export interface PortReserver {
  /** Reserves loopback ports, which the API server gives to each Service as it stores it. */
  readonly reservePorts: (request: PortReservation) => Promise<ReservedPorts>;
}

/** A Service port that the user can reach from the host. */
export interface HostPort {
  /** `namespace/name:port`, or `namespace/kind/name:port` for an Ingress or a Gateway. */
  readonly service: string;
  /** The port on the host's loopback, as the Service's annotation gives it. */
  readonly port: number;
  /** The proxy's address for it in the cluster's network. Absent if the proxy listens on `port` itself. */
  readonly target?: Address;
  /** Set if the target is this node's node port. The port is then open at the node's own loopback address. */
  readonly node?: string;
}

export interface HostPortOpener {
  /** Replaces the set of ports that are open on the host for the caller. */
  readonly setHostPorts: (ports: readonly HostPort[]) => Promise<void>;
}

export interface IngressSwitch {
  /** Tells the supervisor whether the cluster has an object for the Ingress controller to serve. */
  readonly setIngressWanted: (isWanted: boolean) => Promise<void>;
}

/** A node that the supervisor runs, or is provisioning. */
export interface ManagedNode {
  readonly node: NodeConfig;
  /** The time at which it was requested. Absent once its machine has started. */
  readonly provisioningSinceMs?: number;
}

/** The source of the node autoscaler's machines, like cluster-autoscaler's `cloudprovider/cloud_provider.go`. */
export interface CloudProvider {
  readonly listNodes: () => Promise<readonly ManagedNode[]>;
  /** Requests a node for each entry of `zones`. Each starts after the pool's provisioning time. */
  readonly provisionNodes: (pool: string, zones: readonly string[]) => Promise<void>;
  readonly removeNode: (name: string) => Promise<void>;
}

export type Supervision = LeaderAnnouncer &
  IdleReporter &
  PortReserver &
  HostPortOpener &
  IngressSwitch &
  ImageSupplier &
  PodAnnouncements &
  CloudProvider;
