import type { StoreAccessInit } from "#proto/supervisor";
import type { HostPortOpener, PortReserver } from "#protocol/messages/supervision";
import type { ClusterEndpoints, ExternalServers } from "../components/cluster-endpoints.ts";
import type { ComponentSpecs } from "../components/component-specs.ts";
import type { Components } from "../components/components.ts";
import type { OpenPort } from "./port-forward.ts";

/** A cluster whose components have been added, and not started yet. */
export interface AssembledCluster {
  readonly components: Components;
  readonly specs: ComponentSpecs;
  readonly endpoints: ClusterEndpoints;
}

/** The ports on the host through which the user reaches a cluster. */
export interface ExposedPorts extends PortReserver, HostPortOpener {
  readonly apiUrl: string;
  readonly dashboardUrl: string;
  readonly metricsUrl: string;
  /** Lists the Service ports that are open on the host. */
  readonly servicePorts: () => OpenPort[];
  /** Opens a port that leads to etcd-store, which has none until the user asks. */
  readonly openStore: () => Promise<StoreAccessInit>;
}

/** The connections between a cluster and the user's machine, in either direction. */
export interface HostAccess {
  /** Checks the user's own etcd and NATS, if the cluster file names any, and plans the routes to them. */
  prepareExternalServers(): Promise<ExternalServers>;
  /** Opens the cluster's ports on the host, and writes the files that describe them. */
  expose(cluster: AssembledCluster): Promise<ExposedPorts>;
}
