// The PodDisruptionBudget rules that the eviction API and the disruption controller share.
// Upstream: pkg/registry/core/pod/storage/eviction.go.
import { ApiError } from "./api-error.ts";
import { withCondition } from "./conditions.ts";
import { isTerminating } from "./meta.ts";
import { isPodFinished, isPodReady } from "./pods.ts";
import { matchesSelector } from "./selectors.ts";
import type { Pod, PodDisruptionBudget, PodDisruptionBudgetStatus } from "./types.ts";

/** The most evictions that may wait for the controller to see their pods deleted. */
const MAX_DISRUPTED_PODS = 2000;

/**
 * Updates the status's DisruptionAllowed condition to match its counts. `failure` says why pods could not be
 * counted.
 */
export function withAllowedCondition(
  status: PodDisruptionBudgetStatus,
  timestamp: string,
  failure?: string,
): PodDisruptionBudgetStatus {
  const allowed = status.disruptionsAllowed > 0;
  const reason = allowed ? "SufficientPods" : "InsufficientPods";
  const condition = {
    type: "DisruptionAllowed",
    status: allowed ? "True" : "False",
    reason: failure ? "SyncFailed" : reason,
    message: failure ?? "",
    observedGeneration: status.observedGeneration,
    lastTransitionTime: timestamp,
  };
  return { ...status, conditions: withCondition(status.conditions, condition, timestamp) };
}

/** Finds the budget that must allow this pod's eviction, if any, among the budgets of its namespace. */
export function budgetForEviction(
  pod: Pod,
  budgets: readonly PodDisruptionBudget[],
): PodDisruptionBudget | undefined {
  if (isPodFinished(pod) || pod.status.phase === "Pending" || isTerminating(pod)) return undefined;
  const [budget, another] = budgets.filter(({ spec }) => matchesSelector(spec.selector, pod.metadata.labels));
  if (another) {
    const why =
      "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.";
    throw new ApiError(500, "", why);
  }
  if (!budget || isPodReady(pod)) return budget;
  const { currentHealthy, desiredHealthy } = budget.status;
  const isMet = desiredHealthy > 0 && currentHealthy >= desiredHealthy;
  return isMet || budget.spec.unhealthyPodEvictionPolicy === "AlwaysAllow" ? undefined : budget;
}

const wouldViolate = (name: string, why: string, retryAfterSeconds?: number): ApiError =>
  new ApiError(429, "TooManyRequests", "Cannot evict pod as it would violate the pod's disruption budget.", {
    causes: [{ reason: "DisruptionBudget", message: `The disruption budget ${name} ${why}` }],
    retryAfterSeconds,
  });

/** The error for a budget whose status the controller has not yet brought up to date. */
export const staleBudgetError = (name: string): ApiError =>
  wouldViolate(name, "is still being processed by the server.", 10);

/** Takes one disruption from the budget and records the pod in `disruptedPods`. Throws if the budget allows none. */
export function decrementBudget(
  budget: PodDisruptionBudget,
  podName: string,
  timestamp: string,
): PodDisruptionBudget {
  const { metadata, status } = budget;
  const { name, generation = 0 } = metadata;
  const { observedGeneration = 0, disruptionsAllowed, disruptedPods = {} } = status;
  const forbid = (why: string): never => {
    const details = { name, group: "policy", kind: "poddisruptionbudget" };
    throw new ApiError(
      403,
      "Forbidden",
      `poddisruptionbudget.policy "${name}" is forbidden: ${why}`,
      details,
    );
  };
  if (observedGeneration < generation) throw staleBudgetError(name);
  if (disruptionsAllowed < 0) forbid("pdb disruptions allowed is negative");
  if (Object.keys(disruptedPods).length > MAX_DISRUPTED_PODS) {
    forbid("DisruptedPods map too big - too many evictions not confirmed by PDB controller");
  }
  if (disruptionsAllowed === 0) {
    const { desiredHealthy, currentHealthy } = status;
    throw wouldViolate(name, `needs ${desiredHealthy} healthy pods and has ${currentHealthy} currently`);
  }
  const decremented = {
    ...status,
    disruptionsAllowed: disruptionsAllowed - 1,
    disruptedPods: { ...disruptedPods, [podName]: timestamp },
  };
  return { ...budget, status: withAllowedCondition(decremented, timestamp) };
}
