import type { ClusterConfig } from "#protocol/settings/cluster-config";
import { isolationModeOf, type IsolationMode } from "#protocol/settings/isolation";
import type { PortPool } from "#transport/port-pool";
import { hostSite } from "./host-site.ts";
import { NamespaceSite } from "./namespace-site.ts";
import type { Site } from "./site.ts";

const SITES: Readonly<Record<IsolationMode["site"], (ports: PortPool) => Site>> = {
  namespaces: () => new NamespaceSite(),
  host: hostSite,
};

/** Chooses where the cluster's processes run. */
export const createSite = (cluster: ClusterConfig, ports: PortPool): Site =>
  SITES[isolationModeOf(cluster).site](ports);
