// The configuration that each kind of process is launched with. It travels in the launch message.
import type { SpeedHistory } from "#base/time";
import type { Endpoint, RpcEndpoint } from "../names/endpoint.ts";
import type { Address } from "../names/network.ts";
import type { ClusterConfig, NodeConfig } from "../settings/cluster-config.ts";
import type { Servers, ServerSettings } from "../settings/servers.ts";
import type { ClusterPki, KeyPair } from "./pki.ts";

/** The configuration that every component is launched with. */
export interface Launch {
  /** The component's name, as `status` lists it: `api-server`, `controllers/2`, `node-agent/node-1`. */
  readonly name: string;
  readonly cluster: ClusterConfig;
  readonly speedHistory: SpeedHistory;
}

export interface StoreLaunch extends Launch {
  readonly store: Endpoint;
  /** The store's data folder, which `down --keep` keeps. */
  readonly directory: string;
}

/** The configuration of a component that works through the API server. */
export interface ClientLaunch extends Launch {
  readonly api: Endpoint;
  readonly bus: Endpoint | Servers;
}

export interface ApiServerLaunch extends ClientLaunch {
  readonly store: Endpoint | Servers;
  /** The Kubernetes API; its token is the one in the kubeconfig. */
  readonly https: Endpoint;
  readonly pki: ClusterPki;
  /** The time of the last `up`, as a timestamp. A simulated cluster, which is never kept, has none. */
  readonly clusterStartedAt?: string;
  /** The token that node agents ask of their callers. */
  readonly agentToken: string;
  /** What a listener on a kubelet's port must present before it is sent that token, or any stream. */
  readonly agentCertificatePem: string;
  /** The folder of the cluster's provisioned volumes. */
  readonly volumesDirectory: string;
}

export interface ElectedLaunch extends ClientLaunch {
  /** Set for the first process of its group since `up`, which knows that no earlier one still runs. */
  readonly isFirstCandidate?: boolean;
  /** What `kube-root-ca.crt` holds in every namespace. */
  readonly caCertificatePem: string;
  /** The folder of the cluster's provisioned volumes. */
  readonly volumesDirectory: string;
}

export interface AgentLaunch extends ClientLaunch {
  readonly node: NodeConfig;
  /** The agent's own endpoint, whose address the Node reports as its InternalIP and kubelet port. */
  readonly agent: Endpoint;
  readonly agentKeyPair: KeyPair;
  readonly runtime: RpcEndpoint;
}

export interface HollowNodesLaunch extends ClientLaunch {
  /** The endpoint that serves the supervisor's calls to the agents and runtimes of all hollow nodes. */
  readonly hollowNodes: RpcEndpoint;
}

export interface RuntimeLaunch extends Launch {
  readonly node: NodeConfig;
  /** A Unix socket, since a pod with `hostNetwork` could take any port of the node. */
  readonly runtime: RpcEndpoint;
  /** The node's disk. It outlasts the node's death, and is removed with the cluster. */
  readonly directory: string;
  /** The folder of the cluster's provisioned volumes. */
  readonly volumesDirectory: string;
  /** The folder of the built-in images' bundles. */
  readonly imagesDirectory: string;
  /** The path of a busybox, if one could be provided. */
  readonly busybox?: string;
  /** The path of crun, if containers have namespaces. */
  readonly crun?: string;
  /** Folders that no container may see, even inside one that it is shown: the state of all clusters. */
  readonly hidden?: readonly string[];
}

export interface ProxyLaunch extends ClientLaunch {
  /** The endpoint at which the load generator asks the proxy for connections to Services. */
  readonly gateway: Endpoint;
  /** Where the proxy of a cluster with kernel rules keeps a copy of the routes. */
  readonly routesFile: string;
}

export interface LoadLaunch extends ProxyLaunch {
  /** The endpoint on which the generator serves the Load service. */
  readonly load: RpcEndpoint;
}

/**
 * The dashboard runs on the host, as a client like the command line. The supervisor hands it its visitors'
 * connections.
 */
export interface DashboardLaunch extends Launch {
  readonly token: string;
  readonly stateDirectory: string;
  /** The folder of the page's script and styles. */
  readonly assetsDirectory: string;
}

/** An address inside the cluster's network that the relay forwards to one outside. */
export interface OutwardRoute {
  readonly listen: Address;
  /** The destination, as the host reaches it. */
  readonly target: Address;
}

export interface RelayLaunch extends Launch {
  readonly routes: readonly OutwardRoute[];
}

/** The supervisor's launch message, which the command line sends. */
export interface SupervisorLaunch {
  readonly cluster: ClusterConfig;
  readonly speed: number;
  /** The folder of the bundles. */
  readonly distDirectory: string;
  /** The user's NODE_EXTRA_CA_CERTS, for pulls. Components are started without that variable. */
  readonly extraCaFile?: string;
  /** The path of nats-server, unless `nats` names the user's own servers. */
  readonly natsServer?: string;
  readonly nats?: ServerSettings;
  readonly store?: ServerSettings;
  readonly busybox?: string;
  readonly crun?: string;
  readonly pki: ClusterPki;
  /** Set if the cluster is to stop, and remove its folder, when the process that started it ends. */
  readonly throwaway?: boolean;
  /** The text to write to the folder's settings file, once the cluster has started. */
  readonly settingsFile?: string;
}
