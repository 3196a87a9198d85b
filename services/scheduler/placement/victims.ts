import { addTo } from "#base/collections";
import { isEmptySelector, matchesSelector } from "#kube/selectors";
import type { PodDisruptionBudget } from "#kube/types";
import type { PodFilters } from "#scheduling/pod-filters";
import type { Lookups } from "#scheduling/state/cluster-state";
import type { NodeInfo } from "#scheduling/state/node-info";
import type { PodInfo } from "#scheduling/state/pod-info";

export interface Candidate {
  readonly nodeName: string;
  /** The most important first. */
  readonly victims: readonly PodInfo[];
  readonly budgetViolations: number;
}

/** A pod that has not started is the youngest. */
export const startedAtMs = ({ pod: { status } }: PodInfo): number =>
  status.startTime ? Date.parse(status.startTime) : Number.MAX_SAFE_INTEGER;

const byImportance = (a: PodInfo, b: PodInfo): number =>
  b.priority - a.priority || startedAtMs(a) - startedAtMs(b);

/** Those that a budget could not spare, if the pods went in this order. */
function overBudget(pods: readonly PodInfo[], lookups: Lookups): Set<PodInfo> {
  const spent = new Map<PodDisruptionBudget, number>();
  const over = new Set<PodInfo>();
  for (const info of pods) {
    const { name, labels } = info.pod.metadata;
    for (const budget of labels ? lookups.budgets(info.namespace) : []) {
      const { selector = {} } = budget.spec;
      const { disruptedPods = {}, disruptionsAllowed } = budget.status;
      if (isEmptySelector(selector) || !matchesSelector(selector, labels)) continue;
      // The budget has paid for this one already.
      if (Object.hasOwn(disruptedPods, name)) continue;
      addTo(spent, budget, 1);
      if ((spent.get(budget) ?? 0) > disruptionsAllowed) over.add(info);
    }
  }
  return over;
}

/** Takes every lesser pod off the node, then puts back as many as leave room: protected ones first. */
export function findVictims(
  filters: PodFilters,
  node: NodeInfo,
  lookups: Lookups,
): Candidate | { readonly reasons: readonly string[] } {
  const lesser = [...node.load.pods.values()].filter(({ priority }) => priority < filters.pod.priority);
  if (lesser.length === 0) return { reasons: ["No preemption victims found for incoming pod"] };
  lesser.sort(byImportance);

  return filters.whatIf(node, (copy, move) => {
    for (const pod of lesser) move(pod, -1);
    const verdict = filters.check(copy);
    if (verdict) return verdict;

    const protectedPods = overBudget(lesser, lookups);
    const victims: PodInfo[] = [];
    for (const pod of new Set([...protectedPods, ...lesser])) {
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
