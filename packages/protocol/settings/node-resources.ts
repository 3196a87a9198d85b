// A node's capacity, reservations and eviction thresholds: the cluster file's settings over a kubelet's defaults.
import { sum } from "#base/collections";
import type { Amounts } from "#kube/pod-resources";
import { fromMillis, fromUnits } from "#kube/quantity";
import type { ResourceList } from "#kube/types";
import type { NodeConfig } from "./cluster-config.ts";

/**
 * The eviction signals, in the order in which a node reclaims. A node has one disk, so `imagefs` is `nodefs` by
 * another name.
 */
export const SIGNALS = [
  "memory.available",
  "nodefs.available",
  "imagefs.available",
  "nodefs.inodesFree",
  "imagefs.inodesFree",
] as const;
export type Signal = (typeof SIGNALS)[number];
export type BySignal<T> = Readonly<Partial<Record<Signal, T>>>;

/** A threshold: a number of bytes or inodes, or a share of the capacity from 0 to 1. */
export type Level = { readonly amount: number } | { readonly share: number };

export interface EvictionSettings {
  readonly hard?: BySignal<Level>;
  readonly soft?: BySignal<Level>;
  /** Durations in real time, which the speed does not shorten. */
  readonly softGraceMs?: BySignal<number>;
  readonly minimumReclaim?: BySignal<Level>;
  readonly maxPodGraceSeconds?: number;
  /** A duration in cluster time. */
  readonly transitionMs?: number;
}

export interface ResourceSettings {
  readonly diskBytes?: number;
  readonly inodes?: number;
  /** Bytes, by resource name: `hugepages-2Mi`. */
  readonly hugePages?: Amounts;
  /** The sum of the kubelet's `systemReserved` and `kubeReserved`. */
  readonly reserved?: Amounts;
  readonly eviction?: EvictionSettings;
  readonly hostCaps?: Partial<HostCaps>;
}

/** The caps that protect the host from a node's containers. Kubernetes has none of them. */
export interface HostCaps {
  /** For each container, zombies included. */
  readonly maxProcesses: number;
  /** The free space on the host's disk that containers may not use up. */
  readonly diskReserveBytes: number;
  /** What a pod may write outside its volumes, on a host where that must be kept in memory. */
  readonly layerMemoryBytes: number;
}

export type NodeSize = Pick<NodeConfig, "cpuMillis" | "memoryBytes" | "maxPods" | "resources">;

const DEFAULT_DISK_BYTES = 100 * 2 ** 30;
/** The default ratio of ext4. */
const BYTES_PER_INODE = 16_384;
const DEFAULT_MEMORY_MARGIN = 100 * 2 ** 20;

export const hostCapsOf = ({ resources }: Pick<NodeSize, "resources">): HostCaps => ({
  maxProcesses: resources?.hostCaps?.maxProcesses ?? 10_000,
  diskReserveBytes: resources?.hostCaps?.diskReserveBytes ?? 2 * 2 ** 30,
  layerMemoryBytes: resources?.hostCaps?.layerMemoryBytes ?? 4 * 2 ** 30,
});

const diskBytesOf = ({ resources }: NodeSize): number => resources?.diskBytes ?? DEFAULT_DISK_BYTES;

export function signalCapacity(node: NodeSize, signal: Signal): number {
  if (signal === "memory.available") return node.memoryBytes;
  if (signal.endsWith(".available")) return diskBytesOf(node);
  return node.resources?.inodes ?? Math.ceil(diskBytesOf(node) / BYTES_PER_INODE);
}

export function levelOf(node: NodeSize, signal: Signal, levels: BySignal<Level> | undefined): number {
  const level = levels?.[signal] ?? { amount: 0 };
  return "amount" in level ? level.amount : Math.floor(level.share * signalCapacity(node, signal));
}

/**
 * Returns the hard eviction thresholds. The defaults are those of pkg/kubelet/eviction/defaults_linux.go, and as
 * in a kubelet, naming one threshold turns them all off.
 */
export const hardThresholds = ({ memoryBytes, resources }: NodeSize): BySignal<Level> =>
  resources?.eviction?.hard ?? {
    // A node smaller than any real one would otherwise start under memory pressure.
    "memory.available": { amount: Math.min(DEFAULT_MEMORY_MARGIN, Math.floor(memoryBytes / 10)) },
    "nodefs.available": { share: 0.1 },
    "imagefs.available": { share: 0.15 },
    "nodefs.inodesFree": { share: 0.05 },
    "imagefs.inodesFree": { share: 0.05 },
  };

/** Returns the memory that a node's pods can hold together before the kernel kills one. */
export function podMemoryBytes({ memoryBytes, resources }: NodeSize): number {
  const hugePages = sum(Object.values(resources?.hugePages ?? {}));
  return memoryBytes - hugePages - (resources?.reserved?.memory ?? 0);
}

export const capacityOf = (node: NodeSize): Amounts => ({
  cpu: node.cpuMillis,
  "ephemeral-storage": diskBytesOf(node),
  "hugepages-1Gi": 0,
  "hugepages-2Mi": 0,
  ...node.resources?.hugePages,
  memory: node.memoryBytes,
  pods: node.maxPods,
});

/**
 * Returns the capacity less reservations and hard thresholds, as pkg/kubelet/cm/node_container_manager_linux.go
 * does.
 */
export function allocatableOf(node: NodeSize): Amounts {
  const reserved = node.resources?.reserved ?? {};
  const margin = (signal: Signal): number => levelOf(node, signal, hardThresholds(node));
  return {
    ...capacityOf(node),
    cpu: node.cpuMillis - (reserved.cpu ?? 0),
    "ephemeral-storage":
      diskBytesOf(node) - (reserved["ephemeral-storage"] ?? 0) - margin("nodefs.available"),
    memory: podMemoryBytes(node) - margin("memory.available"),
  };
}

export const resourceListOf = (amounts: Amounts): ResourceList =>
  Object.fromEntries(
    Object.entries(amounts).map(([name, amount]) => [
      name,
      name === "cpu" ? fromMillis(amount) : fromUnits(amount, name === "pods" ? "decimal" : "binary"),
    ]),
  );
