import type { Labels, Taint } from "#kube/types";
import type { ImageRule } from "./image-rules.ts";

export const KUBERNETES_VERSION = "v1.34.3";

export const MAX_SPEED = 1000;

export type Isolation = "namespaces" | "none";

export interface NodeConfig {
  readonly name: string;
  /** From 1. Fixes the node's address and pod range. */
  readonly index: number;
  readonly zone: string;
  readonly cpuMillis: number;
  readonly memoryBytes: number;
  readonly maxPods: number;
  readonly labels: Labels;
  readonly taints: readonly Taint[];
}

/** The cluster file and the flags of `up`, checked and with every default filled in. */
export interface ClusterConfig {
  readonly name: string;
  readonly isolation: Isolation;
  /** Without namespaces: run the shell commands of manifests all the same. */
  readonly allowHostCommands: boolean;
  readonly nodes: readonly NodeConfig[];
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
  /** Fixes the scheduler's choice among equally good nodes. */
  readonly seed?: number;
}
