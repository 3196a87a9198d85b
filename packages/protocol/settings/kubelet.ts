// The settings of a node's kubelet that are not about its size, and their defaults.
import { clusterSeconds, type ClusterDuration } from "#base/time";
import { CLUSTER_CRITICAL_PRIORITY } from "#kube/well-known";

/** How long a graceful node shutdown gives the pods from this priority up to the next group's. */
export interface ShutdownGroup {
  readonly priority: number;
  readonly graceSeconds: number;
}

export interface KubeletSettings {
  /** A duration in cluster time. */
  readonly syncFrequencyMs?: number;
  /** Lowest priority first. Empty if graceful node shutdown is off. */
  readonly shutdownGroups?: readonly ShutdownGroup[];
}

interface WithKubelet {
  readonly kubelet?: KubeletSettings;
}

/** A kubelet's own default is 0, which turns the feature off. These are the figures of Kubernetes' documentation. */
export const DEFAULT_SHUTDOWN_SECONDS = { total: 30, critical: 10 } as const;

/** Divides `shutdownGracePeriod` between ordinary and critical pods. Upstream: pkg/kubelet/nodeshutdown/nodeshutdown_manager.go. */
export const twoShutdownGroups = (totalSeconds: number, criticalSeconds: number): ShutdownGroup[] =>
  totalSeconds === 0
    ? []
    : [
        { priority: 0, graceSeconds: totalSeconds - criticalSeconds },
        { priority: CLUSTER_CRITICAL_PRIORITY, graceSeconds: criticalSeconds },
      ];

export const shutdownGroupsOf = ({ kubelet }: WithKubelet): readonly ShutdownGroup[] =>
  kubelet?.shutdownGroups ??
  twoShutdownGroups(DEFAULT_SHUTDOWN_SECONDS.total, DEFAULT_SHUTDOWN_SECONDS.critical);

/** The longest that the kubelet holds up a shutdown. */
export const shutdownSecondsOf = (node: WithKubelet): number =>
  shutdownGroupsOf(node).reduce((total, { graceSeconds }) => total + graceSeconds, 0);

export const syncFrequencyOf = ({ kubelet }: WithKubelet): ClusterDuration =>
  clusterSeconds((kubelet?.syncFrequencyMs ?? 60_000) / 1000);

/** The taint of a spot node that has had its notice. The node loses it when it starts again. */
export const SPOT_RECLAIM_TAINT = "kubedrill.dev/spot-reclaim";
