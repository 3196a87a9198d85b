// Deletes daemon pods that have finished, so that new ones can start. It backs off where a node keeps failing them.
// Upstream: pkg/controller/daemon/daemon_controller.go.
import { clusterSeconds, type Duration, type Moment } from "#base/time";
import { normal, warning } from "#component/event-recorder";
import { isTerminating, keyOf } from "#kube/meta";
import { isPodFinished } from "#kube/pods";
import type { DaemonSet, Pod } from "#kube/types";
import { event, type Action } from "../shared/actions.ts";
import type { ActionPlan } from "../shared/context.ts";
import { deletePods } from "../shared/pod-control.ts";
import type { DaemonNode } from "./steps.ts";

const MAX_WAIT_SECONDS = 900;
const BACKOFF_RESET = clusterSeconds(2 * MAX_WAIT_SECONDS);

/** A count of the failed pods that were deleted from one node. */
export interface FailedPodBackoff {
  readonly count: number;
  readonly lastAt: Moment;
}

export const withFailure = (before: FailedPodBackoff | undefined, now: Moment): FailedPodBackoff => ({
  count: before && !now.hasElapsed(BACKOFF_RESET, { since: before.lastAt }) ? before.count + 1 : 1,
  lastAt: now,
});

const waitAfter = ({ count, lastAt }: FailedPodBackoff, now: Moment): Duration =>
  now.remaining(clusterSeconds(Math.min(2 ** (count - 1), MAX_WAIT_SECONDS)), { since: lastAt });

function deleteFinishedPod(set: DaemonSet, pod: Pod, nodeName: string): Action[] {
  const which = `daemon pod ${keyOf(pod)} on node ${nodeName}`;
  const note =
    pod.status.phase === "Failed"
      ? warning("FailedDaemonPod", `Found failed ${which}, will try to kill it`)
      : normal("SucceededDaemonPod", `Found succeeded ${which}, will try to delete it`);
  return [event(set, note), deletePods(set, [pod])];
}

export function deleteFinishedPods(
  set: DaemonSet,
  daemonNodes: readonly DaemonNode[],
  failuresOn: (nodeName: string) => FailedPodBackoff | undefined,
  now: Moment,
): ActionPlan {
  const actions: Action[] = [];
  let wakeIn: Duration | undefined;
  for (const { nodeName, fit, pods } of daemonNodes) {
    if (fit === "unwanted") continue;
    for (const pod of pods.filter((candidate) => isPodFinished(candidate) && !isTerminating(candidate))) {
      const failures = pod.status.phase === "Failed" ? failuresOn(nodeName) : undefined;
      const left = failures && waitAfter(failures, now);
      if (left && left.ms > 0) wakeIn = now.soonest(wakeIn, left);
      else actions.push(...deleteFinishedPod(set, pod, nodeName));
    }
  }
  return { actions, wakeIn };
}
