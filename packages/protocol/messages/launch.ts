// The configuration that each kind of process is launched with. It travels in the launch message.
import type { SpeedHistory } from "#base/time";
import type { Endpoint, RpcEndpoint } from "../names/endpoint.ts";
import type { Address } from "../names/network.ts";
import type { ClusterConfig, NodeConfig } from "../settings/cluster-config.ts";
import type { Servers, ServerSettings } from "../settings/servers.ts";

/** The configuration that every component is launched with. */
export interface Launch {
  /** As `status` lists it: `api-server`, `controllers/2`, `node-agent/node-1`. */
  readonly name: string;
  readonly cluster: ClusterConfig;
  readonly speedHistory: SpeedHistory;
}

export interface StoreLaunch extends Launch {
  readonly store: Endpoint;
  /** Kept by `down --keep`. */
  readonly directory: string;
}

/** For a component that works through the API server. */
export interface ClientLaunch extends Launch {
  readonly api: Endpoint;
  readonly bus: Endpoint | Servers;
}

export interface ApiServerLaunch extends ClientLaunch {
  readonly store: Endpoint | Servers;
  /** The Kubernetes API; its token is the one in the kubeconfig. */
  readonly https: Endpoint;
  readonly tls: { readonly certificatePem: string; readonly keyPem: string };
  /** What node agents ask of their callers. */
  readonly agentToken: string;
}

export interface ElectedLaunch extends ClientLaunch {
  /** Holds the cluster's provisioned volumes. */
  readonly volumesDirectory: string;
}

export interface AgentLaunch extends ClientLaunch {
  readonly node: NodeConfig;
  /** Its own address, which the Node reports as its InternalIP and kubelet port. */
  readonly agent: Endpoint;
  readonly runtime: Endpoint;
}

export interface HollowNodesLaunch extends ClientLaunch {
  /** The endpoint on which it serves the supervisor's calls to the agents and runtimes of all hollow nodes. */
  readonly hollowNodes: RpcEndpoint;
}

export interface RuntimeLaunch extends Launch {
  readonly node: NodeConfig;
  readonly runtime: Endpoint;
  /** The node's disk. It outlasts the node's death, and is removed with the cluster. */
  readonly directory: string;
  /** Holds the cluster's provisioned volumes. */
  readonly volumesDirectory: string;
  /** The folder of the built-in images' bundles. */
  readonly imagesDirectory: string;
  /** A busybox, where one could be provided. */
  readonly busybox?: string;
  /** Folders that no container may see, even inside one that it is shown: the state of all clusters. */
  readonly hidden?: readonly string[];
}

export interface ProxyLaunch extends ClientLaunch {
  /** Where the load generator asks for connections to Services. */
  readonly gateway: Endpoint;
}

export interface LoadLaunch extends ProxyLaunch {
  /** Where it serves the Load service. */
  readonly load: RpcEndpoint;
}

/** It runs on the host, as a client like the command line. The supervisor hands it its visitors' connections. */
export interface DashboardLaunch extends Launch {
  readonly token: string;
  readonly stateDirectory: string;
  /** Holds the page's script and styles. */
  readonly assetsDirectory: string;
}

/** A way out of the cluster's network. */
export interface OutwardRoute {
  readonly listen: Address;
  /** As the host reaches it. */
  readonly target: Address;
}

export interface RelayLaunch extends Launch {
  readonly routes: readonly OutwardRoute[];
}

/** What the command line tells the supervisor. */
export interface SupervisorLaunch {
  readonly cluster: ClusterConfig;
  readonly speed: number;
  /** The folder of the bundles. */
  readonly distDirectory: string;
  /** The program, unless `nats` names the user's own servers. */
  readonly natsServer?: string;
  readonly nats?: ServerSettings;
  readonly store?: ServerSettings;
  readonly busybox?: string;
  readonly tls: ApiServerLaunch["tls"];
  /** It stops, and removes its folder, when the process that started it ends. */
  readonly throwaway?: boolean;
  /** What its folder's settings file is to hold, once it has started. */
  readonly settingsFile?: string;
}
