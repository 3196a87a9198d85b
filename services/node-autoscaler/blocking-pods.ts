// The pods that keep their node from being removed.
// Upstream: cluster-autoscaler/simulator/drainability/rules/rules.go.
import { clusterSeconds, type Moment } from "#base/time";
import { controllerOf, keyOf } from "#kube/meta";
import { matchesSelector } from "#kube/selectors";
import type { Pod, PodDisruptionBudget } from "#kube/types";
import type { NodeAutoscalerConfig } from "#protocol/settings/cluster-config";
import type { Lookups } from "#scheduling/state/cluster-state";
import { annotation } from "./observation.ts";

const REPLICATED = ["ReplicaSet", "ReplicationController", "StatefulSet", "Job"];
/** The age until which a kube-system pod with no disruption budget blocks its node's removal. */
const SYSTEM_POD_PROTECTION = clusterSeconds(3600);

export const budgetsOf = ({ metadata }: Pod, lookups: Lookups): PodDisruptionBudget[] =>
  lookups
    .budgets(metadata.namespace ?? "")
    .filter(({ spec }) => matchesSelector(spec.selector, metadata.labels));

function hasLocalStorage(pod: Pod): boolean {
  const safe = annotation(pod, "safe-to-evict-local-volumes")?.split(",") ?? [];
  return (pod.spec.volumes ?? []).some(
    ({ name, hostPath, emptyDir }) =>
      (hostPath !== undefined || (emptyDir !== undefined && emptyDir.medium !== "Memory")) &&
      !safe.includes(name),
  );
}

/** The reason why the pod blocks its node's removal; undefined if it may be evicted as far as its budgets allow. */
export function whyPodBlocksRemoval(
  pod: Pod,
  settings: NodeAutoscalerConfig,
  lookups: Lookups,
  now: Moment,
): string | undefined {
  const { namespace, creationTimestamp: since } = pod.metadata;
  const subject = `pod ${keyOf(pod)}`;
  const safe = annotation(pod, "safe-to-evict");
  if (safe === "true") return undefined;
  if (safe === "false") return `${subject} is annotated as not safe to evict`;
  if (!REPLICATED.includes(controllerOf(pod)?.kind ?? "")) return `${subject} is not replicated`;
  if (settings.skipNodesWithLocalStorage && hasLocalStorage(pod)) return `${subject} has local storage`;
  const guarded =
    settings.skipNodesWithSystemPods &&
    namespace === "kube-system" &&
    budgetsOf(pod, lookups).length === 0 &&
    !now.hasElapsed(SYSTEM_POD_PROTECTION, { since });
  return guarded ? `${subject} is a system pod with no disruption budget` : undefined;
}
