// What the supervisor and a component say to each other over the channel between parent and child.
import type { SpeedHistory } from "#base/time";
import type { Address } from "../names/network.ts";
import type { ClusterConfig, NodeConfig } from "../settings/cluster-config.ts";
import type { FleetOrder, Member } from "../settings/node-pools.ts";
import type { Servers, ServerSettings } from "../settings/servers.ts";
import type { LinkState } from "./faults.ts";

/** A gRPC or NATS server and the credential that it asks for. */
export interface Endpoint extends Address {
  readonly token: string;
}

/** What every component is told. It arrives by message, so that no secret shows in `ps`. */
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

/** To the process that holds the hollow nodes. `guest` is `node-agent/NAME` or `container-runtime/NAME`. */
export type ToGuest = { readonly guest: string; readonly life: number } & (
  | { readonly type: "start"; readonly node: NodeConfig }
  | { readonly type: "kill" | "pause" | "resume" }
  | Extract<ToComponent, { type: "link" | "ask" }>
);

export type FromGuest = { readonly life: number } & (
  | { readonly type: "ready" }
  | { readonly type: "failed"; readonly message: string }
  | { readonly type: "answer"; readonly id: number; readonly answer?: unknown; readonly refusal?: string }
);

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
  readonly load: Endpoint;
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

/** `taken` means that another supervisor runs this cluster. */
export type FromSupervisor =
  { readonly type: "ready" | "taken" } | { readonly type: "failed"; readonly message: string };

/** Sent with a socket, either way between the supervisor and the relay: connect it to this address. */
export interface HandedConnection {
  readonly type: "connection";
  readonly target: Address;
}

/** A Service port that the user can reach from the host. */
export interface HostPort {
  /** `namespace/name:port` */
  readonly service: string;
  /** On the host's loopback, as the Service's annotation gives it. */
  readonly port: number;
  /** Where the proxy listens for it in the cluster's network. Without namespaces it listens on `port` itself. */
  readonly target?: Address;
}

/** From the API server, which gives each Service its loopback ports as it stores it. */
export interface PortReservation {
  /** Every port that Services have or are about to get. The supervisor lets go of all others. */
  readonly held: readonly number[];
  /** How many more are wanted. */
  readonly count: number;
}

export interface ReservedPorts {
  readonly fresh: readonly number[];
  /** Those of `held` that something else on the host has taken, as may happen while a cluster is stopped. */
  readonly lost: readonly number[];
}

export type ToComponent =
  | HandedConnection
  | { readonly type: "launch"; readonly launch: Launch }
  | { readonly type: "link"; readonly state: LinkState }
  | {
      readonly type: "fleet";
      readonly id: number;
      readonly members: readonly Member[];
      readonly refusal?: string;
    }
  | { readonly type: "guests"; readonly messages: readonly ToGuest[] }
  | { readonly type: "speed"; readonly history: SpeedHistory }
  /** To the proxy: all nodes that are dead or partitioned. Sent before they are, and to each new proxy. */
  | { readonly type: "cut-off-nodes"; readonly nodes: readonly string[] }
  | { readonly type: "ask"; readonly id: number; readonly topic: string; readonly question: unknown }
  | {
      readonly type: "reserve-ports";
      readonly id: number;
      readonly answer?: ReservedPorts;
      readonly refusal?: string;
    }
  | { readonly type: "host-ports"; readonly id: number };

export type ToSupervisor =
  | HandedConnection
  | { readonly type: "ready" }
  | { readonly type: "leading" }
  /** From the dashboard: nobody is watching, so it can be ended until the next visit. */
  | { readonly type: "idle" }
  | { readonly type: "fleet"; readonly id: number; readonly order: FleetOrder }
  | { readonly type: "guests"; readonly messages: readonly FromGuest[] }
  | { readonly type: "failed"; readonly message: string }
  | { readonly type: "answer"; readonly id: number; readonly answer?: unknown; readonly refusal?: string }
  | { readonly type: "reserve-ports"; readonly id: number; readonly request: PortReservation }
  | { readonly type: "host-ports"; readonly id: number; readonly wanted: readonly HostPort[] };
