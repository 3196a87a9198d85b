// Diagnoses PodDisruptionBudgets by the rules of eviction in pkg/registry/core/pod/storage/eviction.go.
import { plural } from "#base/words";
import { findCondition } from "#kube/conditions";
import { isPodActive, isPodReady } from "#kube/pods";
import { formatSelector, matchesSelector } from "#kube/selectors";
import type { Pod, PodDisruptionBudget } from "#kube/types";
import { pathStepOf, stuck, withPathPrefix, warning, type Assessment, type Finding } from "./finding.ts";
import { controllerFindings } from "./owners.ts";
import { quoteCondition, firstNames } from "./phrases.ts";
import { podFindings } from "./pods.ts";
import type { SnapshotView } from "./snapshot-view.ts";

const covers = ({ spec }: PodDisruptionBudget, pod: Pod): boolean =>
  isPodActive(pod) && matchesSelector(spec.selector, pod.metadata.labels);

/**
 * The findings on a budget that allows no eviction. They are `stuck` only while one of `pods` is on a cordoned node,
 * as in a drain.
 */
function blockedEvictionFindings(
  view: SnapshotView,
  budget: PodDisruptionBudget,
  pods: readonly Pod[],
): Finding[] {
  const { metadata, spec, status } = budget;
  const draining = pods.filter(
    ({ spec: { nodeName = "" } }) => view.named("nodes", { name: nodeName })?.spec.unschedulable,
  );
  const report = draining.length > 0 ? stuck : warning;
  const drain =
    draining.length > 0 &&
    `on a cordoned node: ${firstNames(draining.map((pod) => `${pod.metadata.name} (${pod.spec.nodeName})`))}`;
  const overlapping = view
    .inNamespaceOf("budgets", budget)
    .find((other) => other !== budget && pods.some((pod) => covers(other, pod)));
  if (overlapping) {
    const names = [metadata.name, overlapping.metadata.name].sort().join(" and ");
    const summary = `Budgets ${names} cover the same pod, so it cannot be evicted`;
    return [report("budget", summary, [drain], ["Keep one PodDisruptionBudget for each pod."])];
  }
  if (status.disruptionsAllowed > 0 || !status.observedGeneration) return [];
  const { currentHealthy, desiredHealthy, expectedPods } = status;
  const condition = findCondition(status.conditions, "DisruptionAllowed");
  const setting =
    spec.minAvailable === undefined
      ? `maxUnavailable: ${spec.maxUnavailable}`
      : `minAvailable: ${spec.minAvailable}`;
  const allowsNoneWhenHealthy = desiredHealthy >= expectedPods;
  return [
    report(
      "budget",
      `PodDisruptionBudget ${metadata.name} allows no eviction, which blocks a drain`,
      [
        `${setting} needs ${desiredHealthy} healthy of ${plural(expectedPods, "pod")}, and ${currentHealthy} ${currentHealthy === 1 ? "is" : "are"}`,
        condition?.reason === "SyncFailed" && quoteCondition(condition),
        drain,
      ],
      [
        allowsNoneWhenHealthy
          ? `Replace ${setting} by maxUnavailable: 1.`
          : "Get its other pods ready. With unhealthyPodEvictionPolicy: AlwaysAllow, unready ones can go meanwhile.",
      ],
    ),
  ];
}

/** The budgets that keep any of these pods from being evicted. */
export function budgetFindings(view: SnapshotView, pods: readonly Pod[]): Finding[] {
  const budgets = new Set(pods.flatMap((pod) => view.inNamespaceOf("budgets", pod)));
  return [...budgets].flatMap((budget) => {
    const covered = pods.filter((pod) => covers(budget, pod));
    return covered.length > 0
      ? withPathPrefix(
          pathStepOf("poddisruptionbudget", budget),
          blockedEvictionFindings(view, budget, covered),
        )
      : [];
  });
}

export function diagnoseBudget(view: SnapshotView, budget: PodDisruptionBudget): Assessment {
  const pods = view.inNamespaceOf("pods", budget).filter((pod) => covers(budget, pod));
  const selector = `its selector is ${budget.spec.selector ? formatSelector(budget.spec.selector) : "absent"}`;
  const own =
    pods.length > 0
      ? blockedEvictionFindings(view, budget, pods)
      : [
          warning(
            "selects-nothing",
            "The budget selects no pod",
            [selector],
            ["Match spec.selector to the pods' labels."],
          ),
        ];
  const unready = own.length > 0 ? pods.filter((pod) => !isPodReady(pod)) : [];
  return {
    standing: `it allows ${plural(budget.status.disruptionsAllowed, "eviction")}`,
    findings: [...controllerFindings(view, budget), ...podFindings(view, unready), ...own],
  };
}
