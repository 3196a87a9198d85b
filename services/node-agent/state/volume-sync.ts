// When a change to a ConfigMap, a Secret or another source reaches a running pod's volumes: at the kubelet's next sync
// of the pod. Upstream: completeWork in pkg/kubelet/pod_workers.go, and syncLoopIteration in pkg/kubelet/kubelet.go.
import { clusterSeconds, type ClusterDuration, type Duration, type Moment } from "#base/time";
import { allContainers } from "#kube/pods";
import type { PodState } from "./pod-state.ts";

/** The period after a sync that could not start a container. */
const ERROR_PERIOD_MS = 10_000;
/** A kubelet lengthens each period by a random share of up to this. */
const MAX_JITTER = 0.5;

/**
 * Notes that a source has changed, and works out when the pod's periodic sync will find that. No timer runs for the
 * syncs that would find nothing. `jitter` is a random number from 0 to 1.
 */
export function noteSourceChange(
  state: PodState,
  frequency: ClusterDuration,
  jitter: number,
  now: Moment,
): void {
  if (state.volumes !== "current" || state.volumeSync) return;
  const hasError = allContainers(state.pod.spec).some(({ name }) => state.startStates.get(name)?.waiting);
  const periodMs =
    (hasError ? Math.min(ERROR_PERIOD_MS, frequency.ms) : frequency.ms) * (1 + MAX_JITTER * jitter);
  const waitMs = periodMs - (Math.max(0, now.clusterMsSince(state.syncedAtMs)) % periodMs);
  state.volumeSync = { sinceMs: now.epochMs, wait: clusterSeconds(waitMs / 1000) };
}

/**
 * Notes an event that makes a kubelet sync the pod at once: an edit of the pod, a container's start or exit, or a
 * probe's new verdict. The next periodic sync counts from it.
 */
export function noteSync(state: PodState, now: Moment): void {
  state.syncedAtMs = now.epochMs;
  if (state.volumeSync && state.volumes === "current") state.volumes = "stale";
}

/** The time until a changed source is due in the volumes, which is 0 once it is. Undefined if none has changed. */
export const untilVolumeSync = ({ volumeSync }: PodState, now: Moment): Duration | undefined =>
  volumeSync && now.remaining(volumeSync.wait, { since: volumeSync.sinceMs });
