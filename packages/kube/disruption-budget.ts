// What the eviction API and the disruption controller must agree on.
import { ApiError } from "./api-error.ts";
import { withCondition } from "./conditions.ts";
import { isTerminating } from "./meta.ts";
import { isPodFinished, isPodReady } from "./pods.ts";
import { matchesSelector } from "./selectors.ts";
import type { Pod, PodDisruptionBudget, PodDisruptionBudgetStatus } from "./types.ts";

/** Evictions that the controller has yet to see carried out. */
const MAX_DISRUPTED_PODS = 2000;

/** The status with its DisruptionAllowed condition brought in line. `failure` says why pods could not be counted. */
export function withAllowedCondition(
  status: PodDisruptionBudgetStatus,
  timestamp: string,
  failure?: string,
): PodDisruptionBudgetStatus {
  const allowed = status.disruptionsAllowed > 0;
  const condition = {
    type: "DisruptionAllowed",
    status: allowed ? "True" : "False",
    reason: failure ? "SyncFailed" : allowed ? "SufficientPods" : "InsufficientPods",
    message: failure ?? "",
    observedGeneration: status.observedGeneration,
    lastTransitionTime: timestamp,
  };
  return { ...status, conditions: withCondition(status.conditions, condition, timestamp) };
}

/** The budget that evicting this pod draws on, if any. `budgets` are those of its namespace. */
export function budgetToCharge(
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

export const budgetUnsettled = (name: string): ApiError =>
  wouldViolate(name, "is still being processed by the server.", 10);

/** The budget once it has paid for evicting that pod. Throws if it cannot. */
export function chargeBudget(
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
  if (observedGeneration < generation) throw budgetUnsettled(name);
  if (disruptionsAllowed < 0) forbid("pdb disruptions allowed is negative");
  if (Object.keys(disruptedPods).length > MAX_DISRUPTED_PODS) {
    forbid("DisruptedPods map too big - too many evictions not confirmed by PDB controller");
  }
  if (disruptionsAllowed === 0) {
    const { desiredHealthy, currentHealthy } = status;
    throw wouldViolate(name, `needs ${desiredHealthy} healthy pods and has ${currentHealthy} currently`);
  }
  const charged = {
    ...status,
    disruptionsAllowed: disruptionsAllowed - 1,
    disruptedPods: { ...disruptedPods, [podName]: timestamp },
  };
  return { ...budget, status: withAllowedCondition(charged, timestamp) };
}
