import type { Labels, Taint } from "#kube/types";
import type { ImageRule } from "./image-rules.ts";
import type { Isolation } from "./isolation.ts";
import type { ResourceSettings } from "./node-resources.ts";

export const KUBERNETES_VERSION = "v1.34.3";

export const MAX_SPEED = 1000;

/** What the nodes of a pool have in common. */
export interface NodeShape {
  readonly cpuMillis: number;
  readonly memoryBytes: number;
  readonly maxPods: number;
  /** Read through node-resources.ts, which has the defaults. */
  readonly resources?: ResourceSettings;
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  /** It has no processes of its own, and its containers are scripts that run no program. */
  readonly hollow?: true;
}

export const DEFAULT_SHAPE: NodeShape = {
  cpuMillis: 2000,
  memoryBytes: 4 * 2 ** 30,
  maxPods: 110,
  labels: {},
  taints: [],
};

export interface NodeConfig extends NodeShape {
  readonly name: string;
  /** From 1. Fixes the node's address and pod range. */
  readonly index: number;
  readonly zone: string;
  readonly pool?: string;
}

export interface NodePool {
  readonly name: string;
  readonly shape: NodeShape;
  readonly zones: readonly string[];
  readonly min: number;
  readonly max: number;
  /** Cluster time. */
  readonly provisioningMs: number;
}

/** The times are cluster time. */
export interface NodeAutoscalerConfig {
  readonly scanIntervalMs: number;
  readonly utilizationThreshold: number;
  readonly unneededMs: number;
  readonly delayAfterAddMs: number;
  readonly skipNodesWithLocalStorage: boolean;
  readonly skipNodesWithSystemPods: boolean;
}

export interface PrometheusConfig {
  readonly url: string;
  /** PromQL, by the name of the external metric that it gives. */
  readonly queries: Readonly<Record<string, string>>;
}

/** The least that a VerticalPodAutoscaler recommends for a pod, shared among its containers. */
export interface VerticalMinimum {
  readonly cpuMillis: number;
  readonly memoryBytes: number;
}

/** The cluster file and the flags of `up`, checked and with every default filled in. */
export interface ClusterConfig {
  readonly name: string;
  readonly isolation: Isolation;
  /** Without namespaces: run the shell commands of manifests all the same. */
  readonly allowHostCommands: boolean;
  /** Those that it first starts with, the pools' included. */
  readonly nodes: readonly NodeConfig[];
  readonly pools: readonly NodePool[];
  readonly nodeAutoscaler: NodeAutoscalerConfig;
  readonly images: readonly ImageRule[];
  readonly unknownImages: "stand-in" | "fail";
  /** Workload time. */
  readonly imagePullTimeMs: number;
  /** The host's loopback ports that pods may reach, at `HOST_IP`. */
  readonly hostPorts: readonly number[];
  /** Workload time. */
  readonly routingDelayMs: number;
  /** Cluster time. */
  readonly metricsResolutionMs: number;
  /** Cluster time from a sample of usage to its being served. */
  readonly metricsLagMs: number;
  /** Cluster time over which a pod's counter becomes a rate. */
  readonly rateWindowMs: number;
  readonly prometheus?: PrometheusConfig;
  readonly verticalMinimum: VerticalMinimum;
  /** Fixes the scheduler's choice among equally good nodes. */
  readonly seed?: number;
}
