// Everything that travels over the IPC channel between a parent and its child: the launch message, its outcome,
// and sockets. The channel is also a lifeline, since a component exits when it closes. All else is gRPC.
import type { RpcEndpoint } from "../names/endpoint.ts";
import type { Address } from "../names/network.ts";
import type { LinkState } from "./faults.ts";
import type { Launch } from "./launch.ts";
import type { NodeNetwork } from "./node-network.ts";

/** The first message to a component. Secrets travel in it, so that none shows in `ps`. */
export interface LaunchMessage<L extends Launch = Launch> {
  readonly type: "launch";
  readonly launch: L;
  /** Counts the component's starts, so that the supervisor can refuse calls from one that it has killed. */
  readonly instance: number;
  /** The endpoint on which the component serves the supervisor's calls. */
  readonly endpoint: RpcEndpoint;
  /** The endpoint of the supervisor's Supervision service. */
  readonly supervisor: RpcEndpoint;
  /** The faults that are in force on the component's link as it starts. */
  readonly link: LinkState;
  /** For the proxy: the nodes that are dead, paused or partitioned as it starts. */
  readonly unreachableNodes: readonly string[];
  /** For the proxy of a cluster with kernel rules: the nodes that are booted as it starts. */
  readonly nodeNetworks?: readonly NodeNetwork[];
}

interface LaunchFailure {
  readonly type: "failed";
  readonly message: string;
}

export type LaunchOutcome = { readonly type: "ready" } | LaunchFailure;

/** Accompanies a socket that is handed to another process, which is to connect it to `target` or serve it. */
export interface HandedConnection {
  readonly type: "connection";
  readonly target: Address;
}

export type ToComponent = LaunchMessage | HandedConnection;
export type ToSupervisor = LaunchOutcome | HandedConnection;

/** What `up` tells the user of a cluster that has started. */
export interface ClusterSummary {
  readonly dashboardUrl: string;
  /** The nodes that have processes. */
  readonly nodes: readonly { readonly name: string; readonly hollow?: boolean }[];
}

/** The supervisor's answer to the command that started it. `taken` means that another supervisor runs the cluster. */
export type FromSupervisor =
  ({ readonly type: "ready" } & ClusterSummary) | LaunchFailure | { readonly type: "taken" };
