// Kubernetes' timings that two components must agree on. The floors are real time: at any speed a
// detector waits several of its subject's beats, so that a busy host fakes no failure.
import { clusterSeconds, type ClusterDuration } from "#base/time";
import type { ClusterConfig } from "./cluster-config.ts";

// Leader election.
export const LEASE_DURATION = clusterSeconds(15, { floorSeconds: 6 });
export const RENEW_DEADLINE = clusterSeconds(10, { floorSeconds: 5 });
export const RETRY_PERIOD = clusterSeconds(2, { floorSeconds: 0.5 });

export const NODE_LEASE_NAMESPACE = "kube-node-lease";
export const NODE_HEARTBEAT_PERIOD = clusterSeconds(10, { floorSeconds: 1 });
export const NODE_MONITOR_PERIOD = clusterSeconds(5, { floorSeconds: 0.25 });
export const NODE_GRACE_PERIOD = clusterSeconds(50, { floorSeconds: 6 });

/** Below a second, a sample would hold too few throttling periods to mean anything. */
export const metricsResolution = ({
  metricsResolutionMs,
}: Pick<ClusterConfig, "metricsResolutionMs">): ClusterDuration =>
  clusterSeconds(metricsResolutionMs / 1000, { floorSeconds: 1 });

export const metricsLag = ({ metricsLagMs }: Pick<ClusterConfig, "metricsLagMs">): ClusterDuration =>
  clusterSeconds(metricsLagMs / 1000);
