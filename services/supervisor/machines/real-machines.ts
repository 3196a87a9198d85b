import type { ClusterConfig } from "#protocol/settings/cluster-config";
import { isolationModeOf, type IsolationMode } from "#protocol/settings/isolation";
import type { PortPool } from "#transport/port-pool";
import type { RealMachines } from "./machines.ts";
import { NamespaceMachines } from "./namespace-machines.ts";
import { plainMachines } from "./plain-machines.ts";

const IMPLEMENTATIONS: Readonly<
  Record<IsolationMode["machines"], (cluster: ClusterConfig, ports: PortPool) => RealMachines>
> = {
  namespaces: (cluster) => new NamespaceMachines(cluster),
  plain: (_cluster, ports) => plainMachines(ports),
};

/** Creates the machines that the cluster's isolation mode calls for. */
export const createMachines = (cluster: ClusterConfig, ports: PortPool): RealMachines =>
  IMPLEMENTATIONS[isolationModeOf(cluster).machines](cluster, ports);
