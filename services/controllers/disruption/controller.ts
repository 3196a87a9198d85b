import { isTerminating, keyOf, sameJson } from "#kube/meta";
import { isPodReady } from "#kube/pods";
import { podDisruptionBudgets, pods } from "#kube/resources";
import type { Pod } from "#kube/types";
import { startReconciler, synced, type ControllerContext } from "../shared/context.ts";
import { indexByLabels, indexBySelector } from "../shared/indexes.ts";
import type { ObjectGraph } from "../shared/object-graph.ts";
import { PodChanges } from "../shared/pod-changes.ts";
import { needsScale, planBudget, type Observed } from "./plan.ts";
import { builtInReplicas, podsScaledBy, scaleOf } from "./scale.ts";

const countedAs = (pod: Pod | undefined): unknown =>
  pod && [isPodReady(pod), isTerminating(pod), pod.metadata.labels, pod.metadata.ownerReferences];

export async function startDisruptionBudgets(context: ControllerContext, graph: ObjectGraph): Promise<void> {
  const { informers, api } = context;
  const [budgets, allPods] = await synced(informers.of(podDisruptionBudgets), informers.of(pods), graph);
  const podsMatching = indexByLabels(allPods, () => true);
  const budgetsOf = indexBySelector(budgets, ({ spec }) => spec.selector);
  const scaledIn = budgets.index(({ metadata, spec }) => (needsScale(spec) ? metadata.namespace : undefined));

  startReconciler<Observed>(context, {
    name: "disruption",
    kind: "PodDisruptionBudget",
    reportsAs: "controllermanager",
    watch(enqueue) {
      budgets.onChange(({ key, storedAtMs }) => enqueue(key, storedAtMs));
      PodChanges.of(allPods, context.clock).onChange(({ before, after, storedAtMs }) => {
        if (budgets.size === 0 || sameJson(countedAs(before), countedAs(after))) return;
        for (const pod of [before, after])
          for (const budget of pod ? budgetsOf(pod) : []) enqueue(keyOf(budget), storedAtMs);
      });
      graph.onChange(({ before, after, object, storedAtMs }) => {
        if (builtInReplicas(before) === builtInReplicas(after)) return;
        if (scaledIn.count(object.metadata.namespace ?? "") === 0) return;
        for (const budget of new Set(podsScaledBy(object, graph).flatMap(budgetsOf)))
          enqueue(keyOf(budget), storedAtMs);
      });
    },
    async observe(key) {
      const budget = budgets.get(key);
      if (!budget) return undefined;
      // An older view could miss an evicted pod now, forget its eviction, and count it as healthy later.
      if (budget.status.disruptedPods) await allPods.refresh();
      const { selector } = budget.spec;
      const selected = selector ? podsMatching(budget.metadata.namespace, selector) : [];
      const scale = needsScale(budget.spec) ? await scaleOf(selected, graph, api) : undefined;
      return { budget, pods: selected, scale };
    },
    plan: planBudget,
  });
}
