// Kubernetes' timings that two components must agree on. The floors are real time: at any speed a
// timeout spans several of the heartbeats that it waits for, so that a busy host does not look like a failure.
import { clusterSeconds, realSeconds, type ClusterDuration } from "#base/time";
import type { ClusterConfig } from "./cluster-config.ts";

// Leader election: see staging/src/k8s.io/client-go/tools/leaderelection/leaderelection.go.
export const LEASE_DURATION = clusterSeconds(15, { floorSeconds: 6 });
export const RENEW_DEADLINE = clusterSeconds(10, { floorSeconds: 5 });
export const RETRY_PERIOD = clusterSeconds(2, { floorSeconds: 0.5 });

// Node heartbeats. The monitor's two periods are from pkg/controller/nodelifecycle/config/v1alpha1/defaults.go.
export const NODE_LEASE_NAMESPACE = "kube-node-lease";
export const NODE_HEARTBEAT_PERIOD = clusterSeconds(10, { floorSeconds: 1 });
export const NODE_MONITOR_PERIOD = clusterSeconds(5, { floorSeconds: 0.25 });
export const NODE_GRACE_PERIOD = clusterSeconds(50, { floorSeconds: 6 });

// The change feed's bookmarks, and the silence after which informers take the bus for down and poll. The idle times
// follow the speed, so that they stay well within a node's grace period.
export const BOOKMARK_PERIOD = realSeconds(1);
export const BUS_SILENCE_TIMEOUT = realSeconds(2.5);
export const IDLE_BOOKMARK_PERIOD = clusterSeconds(5, { floorSeconds: 1 });
export const IDLE_BUS_SILENCE_TIMEOUT = clusterSeconds(7.5, { floorSeconds: 2.5 });

/**
 * Returns the period of usage samples. Below a second, a sample would hold too few throttling periods to mean
 * anything.
 */
export const metricsResolution = ({
  metricsResolutionMs,
}: Pick<ClusterConfig, "metricsResolutionMs">): ClusterDuration =>
  clusterSeconds(metricsResolutionMs / 1000, { floorSeconds: 1 });

export const metricsLag = ({ metricsLagMs }: Pick<ClusterConfig, "metricsLagMs">): ClusterDuration =>
  clusterSeconds(metricsLagMs / 1000);
