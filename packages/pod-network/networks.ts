import { isolationModeOf, type Isolation, type IsolationMode } from "#protocol/settings/isolation";
import { loopbackNetwork } from "./loopback-network.ts";
import type { PodNetwork } from "./pod-network.ts";
import { routedNetwork } from "./routed-network.ts";

const POD_NETWORKS: Readonly<Record<IsolationMode["podNetwork"], PodNetwork>> = {
  routed: routedNetwork,
  loopback: loopbackNetwork,
};

/** Chooses a cluster's pod network. A process calls this as it starts, and passes the result on. */
export const podNetworkOf = (cluster: { readonly isolation: Isolation }): PodNetwork =>
  POD_NETWORKS[isolationModeOf(cluster).podNetwork];
