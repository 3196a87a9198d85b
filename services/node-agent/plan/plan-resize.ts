import type { Moment } from "#base/time";
import type { Plan } from "#component/controller";
import { longRunningContainers } from "#kube/pods";
import type { Container } from "#kube/types";
import { remainingWait } from "../state/back-off.ts";
import { runningInstanceOf, type PodState } from "../state/pod-state.ts";
import { needsRestartToResize, unappliedResources } from "../state/resize.ts";

const RETRY_SECONDS = 10;

export type ResizeAction =
  | { readonly type: "resize"; readonly containers: readonly Container[] }
  | { readonly type: "complete-resize" };

/** Plans the in-place resize of running containers. `planContainer` handles those that must restart to be resized. */
export function planResize(state: PodState, now: Moment): Plan<ResizeAction> {
  const { pod } = state;
  const { inProgress } = state.resize;
  const outdated = longRunningContainers(pod.spec).filter(
    (c) => unappliedResources(pod, c, runningInstanceOf(state, c)).length > 0,
  );
  if (outdated.length === 0) return { actions: inProgress ? [{ type: "complete-resize" }] : [] };

  const containers = outdated.filter((c) => !needsRestartToResize(pod, c, runningInstanceOf(state, c)));
  const failedAtMs = inProgress?.failedAtMs;
  const wakeIn = failedAtMs === undefined ? undefined : remainingWait(RETRY_SECONDS, failedAtMs, now);
  return { actions: containers.length > 0 && !wakeIn ? [{ type: "resize", containers }] : [], wakeIn };
}
