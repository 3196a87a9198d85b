// Resets a pod's DisruptionTarget condition when the disruption that it announced never happens.
// Upstream: pkg/controller/disruption/disruption.go.
import { clusterSeconds, type Moment } from "#base/time";
import { findCondition, withCondition } from "#kube/conditions";
import { isPodActive } from "#kube/pods";
import { pods } from "#kube/resources";
import type { Pod, PodCondition } from "#kube/types";
import { setStatus } from "../shared/actions.ts";
import {
  NO_ACTIONS,
  startReconciler,
  synced,
  type ControllerContext,
  type ActionPlan,
} from "../shared/context.ts";

const STALE_AFTER = clusterSeconds(120, { floorSeconds: 10 });

function pendingDisruption(pod: Pod): PodCondition | undefined {
  const condition = findCondition(pod.status.conditions, "DisruptionTarget");
  // A node agent terminates a pod without deleting it.
  const awaitsDeletion = condition?.status === "True" && condition.reason !== "TerminationByKubelet";
  return awaitsDeletion && isPodActive(pod) ? condition : undefined;
}

export function planStaleTarget(pod: Pod, now: Moment): ActionPlan {
  const condition = pendingDisruption(pod);
  if (!condition) return NO_ACTIONS;
  const left = now.remaining(STALE_AFTER, { since: condition.lastTransitionTime ?? 0 });
  if (left.ms > 0) return { actions: [], wakeIn: left };
  const lifted = { type: condition.type, status: "False", observedGeneration: pod.metadata.generation };
  const conditions = withCondition(pod.status.conditions, lifted, now.timestamp);
  return { actions: setStatus(pods, pod, { ...pod.status, conditions }) };
}

export async function startStaleTargets(context: ControllerContext): Promise<void> {
  const [allPods] = await synced(context.informers.of(pods));
  startReconciler<Pod>(context, {
    name: "stale-disruption",
    watch: (enqueue) =>
      allPods.onChange(({ key, after, storedAtMs }) => {
        if (after && pendingDisruption(after)) enqueue(key, storedAtMs);
      }),
    observe: (key) => allPods.get(key),
    plan: planStaleTarget,
  });
}
