import { capabilitiesOf, isolationModeOf, type IsolationMode } from "#protocol/settings/isolation";
import { loopbackNetwork } from "./loopback-network.ts";
import type { PodNetwork } from "./pod-network.ts";
import { kernelNetwork, routedNetwork } from "./routed-network.ts";

const POD_NETWORKS: Readonly<Record<IsolationMode["podNetwork"], PodNetwork>> = {
  routed: routedNetwork,
  loopback: loopbackNetwork,
};

/** Chooses a cluster's pod network. A process calls this as it starts, and passes the result on. */
export const podNetworkOf = (cluster: Parameters<typeof capabilitiesOf>[0]): PodNetwork =>
  capabilitiesOf(cluster).hasKernelRules ? kernelNetwork : POD_NETWORKS[isolationModeOf(cluster).podNetwork];
