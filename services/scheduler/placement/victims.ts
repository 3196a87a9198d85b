// Chooses the pods to preempt on one node.
// Upstream: pkg/scheduler/framework/plugins/defaultpreemption/default_preemption.go.
import { addTo } from "#base/collections";
import { isEmptySelector, matchesSelector } from "#kube/selectors";
import type { PodDisruptionBudget } from "#kube/types";
import type { PodFilters } from "#scheduling/pod-filters";
import type { Lookups } from "#scheduling/state/cluster-state";
import type { NodeInfo } from "#scheduling/state/node-info";
import type { PodInfo } from "#scheduling/state/pod-info";

export interface Candidate {
  readonly nodeName: string;
  /** The pods to preempt, the most important first. */
  readonly victims: readonly PodInfo[];
  readonly budgetViolations: number;
}

/** The pod's start time. A pod that has not started counts as the youngest. */
export const startedAtMs = ({ pod: { status } }: PodInfo): number =>
  status.startTime ? Date.parse(status.startTime) : Number.MAX_SAFE_INTEGER;

const byImportance = (a: PodInfo, b: PodInfo): number =>
  b.priority - a.priority || startedAtMs(a) - startedAtMs(b);

/** The pods whose eviction would violate a disruption budget, if the pods were evicted in this order. */
function overBudget(pods: readonly PodInfo[], lookups: Lookups): Set<PodInfo> {
  const spent = new Map<PodDisruptionBudget, number>();
  const over = new Set<PodInfo>();
  for (const info of pods) {
    const { name, labels } = info.pod.metadata;
    for (const budget of labels ? lookups.budgets(info.namespace) : []) {
      const { selector = {} } = budget.spec;
      const { disruptedPods = {}, disruptionsAllowed } = budget.status;
      if (isEmptySelector(selector) || !matchesSelector(selector, labels)) continue;
      // The budget's status has already counted this pod's eviction.
      if (Object.hasOwn(disruptedPods, name)) continue;
      addTo(spent, budget, 1);
      if ((spent.get(budget) ?? 0) > disruptionsAllowed) over.add(info);
    }
  }
  return over;
}

/**
 * Chooses the victims on one node. It removes every pod of lower priority, then puts back as many as still leave
 * room, starting with those that a budget protects.
 */
export function findVictims(
  filters: PodFilters,
  node: NodeInfo,
  lookups: Lookups,
): Candidate | { readonly reasons: readonly string[] } {
  const lowerPriority = [...node.allocation.pods.values()].filter(
    ({ priority }) => priority < filters.pod.priority,
  );
  if (lowerPriority.length === 0) return { reasons: ["No preemption victims found for incoming pod"] };
  lowerPriority.sort(byImportance);

  return filters.whatIf(node, (copy, move) => {
    for (const pod of lowerPriority) move(pod, -1);
    const refusal = filters.check(copy);
    if (refusal) return refusal;

    const protectedPods = overBudget(lowerPriority, lookups);
    const victims: PodInfo[] = [];
    for (const pod of new Set([...protectedPods, ...lowerPriority])) {
      move(pod, 1);
      if (!filters.check(copy)) continue;
      move(pod, -1);
      victims.push(pod);
    }
    return {
      nodeName: node.name,
      victims: victims.sort(byImportance),
      budgetViolations: victims.filter((pod) => protectedPods.has(pod)).length,
    };
  });
}
