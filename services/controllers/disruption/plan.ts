// Computes the status of a PodDisruptionBudget.
// Upstream: pkg/controller/disruption/disruption.go.
import { realSeconds, type Moment } from "#base/time";
import { normal, warning } from "#component/event-recorder";
import { withAllowedCondition } from "#kube/disruption-budget";
import { resolveCount } from "#kube/int-or-percent";
import { controllerOf, isTerminating, keyOf } from "#kube/meta";
import { isPodReady } from "#kube/pods";
import { podDisruptionBudgets } from "#kube/resources";
import { formatGoSelector } from "#kube/selectors";
import type { Pod, PodDisruptionBudget, PodDisruptionBudgetSpec } from "#kube/types";
import { event, setStatus } from "../shared/actions.ts";
import type { ActionPlan } from "../shared/context.ts";

/**
 * The time for an evicted pod to be deleted. It is real time, because it covers the gap between an eviction's
 * two writes, which no speed shortens.
 */
const DELETION_TIMEOUT = realSeconds(120);
const RECOUNT_DELAY = realSeconds(5);

/** The replicas that the pods' controllers ask for in all, or why that is not known. */
export type ExpectedScale = { readonly replicas: number } | { readonly failure: string };

export interface Observed {
  readonly budget: PodDisruptionBudget;
  /** The pods that the budget selects, from a view no older than its `disruptedPods`. */
  readonly pods: readonly Pod[];
  /** The pods' expected count. Absent unless `needsScale`. */
  readonly scale?: ExpectedScale;
}

/** Whether the budget depends on how many pods there should be. Only an integer `minAvailable` does not. */
export const needsScale = ({ minAvailable, maxUnavailable }: PodDisruptionBudgetSpec): boolean =>
  maxUnavailable !== undefined || typeof minAvailable === "string";

function desiredOf({ minAvailable = 0, maxUnavailable }: PodDisruptionBudgetSpec, expected: number): number {
  if (maxUnavailable === undefined) return resolveCount(minAvailable, expected, "up");
  return Math.max(0, expected - resolveCount(maxUnavailable, expected, "up"));
}

const unmanaged = ({ spec }: PodDisruptionBudget): string =>
  `Pods selected by this PodDisruptionBudget (selector: ${formatGoSelector(spec.selector)}) were found to be unmanaged. ` +
  "As a result, the status of the PDB cannot be calculated correctly, which may result in undefined behavior. " +
  'To account for these pods please set ".spec.minAvailable" field of the PDB to an integer value.';

function planFailure(budget: PodDisruptionBudget, failure: string, now: Moment): ActionPlan {
  const status = withAllowedCondition({ ...budget.status, disruptionsAllowed: 0 }, now.timestamp, failure);
  const writes = setStatus(podDisruptionBudgets, budget, status);
  const message = `Failed to calculate the number of expected pods: ${failure}`;
  const note = event(budget, warning("CalculateExpectedPodCountFailed", message));
  return { actions: writes.length > 0 ? [...writes, note] : [], wakeIn: RECOUNT_DELAY };
}

export function planBudget({ budget, pods, scale }: Observed, now: Moment): ActionPlan {
  if (scale && "failure" in scale) return planFailure(budget, scale.failure, now);
  const { spec, metadata } = budget;

  const evictedAt = new Map(Object.entries(budget.status.disruptedPods ?? {}));
  const staying = pods.filter((pod) => !isTerminating(pod));
  const evicted = staying.flatMap((pod) => {
    const since = evictedAt.get(pod.metadata.name);
    return since ? [{ pod, since, left: now.remaining(DELETION_TIMEOUT, { since }) }] : [];
  });
  const awaited = evicted.filter(({ left }) => left.ms > 0);
  const disrupted = new Map(awaited.map(({ pod, since }) => [pod.metadata.name, since]));

  const expectedPods = scale?.replicas ?? (spec.minAvailable === undefined ? 0 : pods.length);
  const desiredHealthy = desiredOf(spec, expectedPods);
  const currentHealthy = staying.filter((pod) => isPodReady(pod) && !disrupted.has(pod.metadata.name)).length;
  const status = {
    conditions: budget.status.conditions,
    observedGeneration: metadata.generation,
    expectedPods,
    desiredHealthy,
    currentHealthy,
    disruptionsAllowed: expectedPods > 0 ? Math.max(0, currentHealthy - desiredHealthy) : 0,
    disruptedPods: disrupted.size > 0 ? Object.fromEntries(disrupted) : undefined,
  };

  const actions = setStatus(podDisruptionBudgets, budget, withAllowedCondition(status, now.timestamp));
  if (pods.length === 0 && actions.length > 0)
    actions.push(event(budget, normal("NoPods", "No matching pods found")));
  if (scale && !pods.every(controllerOf))
    actions.push(event(budget, warning("UnmanagedPods", unmanaged(budget))));
  for (const { pod } of evicted.filter(({ left }) => left.ms === 0)) {
    const message = `Pod was expected by PDB ${keyOf(budget)} to be deleted but it wasn't`;
    actions.push(event(pod, warning("NotDeleted", message)));
  }
  return { actions, wakeIn: now.soonest(...awaited.map(({ left }) => left)) };
}
