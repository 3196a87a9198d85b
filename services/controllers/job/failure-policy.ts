// Matches a failed pod against a Job's `podFailurePolicy`.
// Upstream: pkg/controller/job/pod_failure_policy.go.
import { keyOf } from "#kube/meta";
import type { Job, Pod, PodFailurePolicyRule } from "#kube/types";

export interface PolicyMatch {
  readonly action: PodFailurePolicyRule["action"];
  /** The message for the Job's condition, if a rule matched. */
  readonly message?: string;
}

function describeMatch(
  { onExitCodes, onPodConditions = [] }: PodFailurePolicyRule,
  pod: Pod,
): string | undefined {
  const { containerStatuses = [], initContainerStatuses = [], conditions = [] } = pod.status;
  if (!onExitCodes) {
    const met = conditions.find(({ type, status }) =>
      onPodConditions.some((pattern) => pattern.type === type && pattern.status === status),
    );
    return met && `Pod ${keyOf(pod)} has condition ${met.type}`;
  }
  const { containerName, operator, values } = onExitCodes;
  for (const { name, state } of [...containerStatuses, ...initContainerStatuses]) {
    const exitCode = state?.terminated?.exitCode;
    if (exitCode && (containerName ?? name) === name && values.includes(exitCode) === (operator === "In"))
      return `Container ${name} for pod ${keyOf(pod)} failed with exit code ${exitCode}`;
  }
  return undefined;
}

/** Applies the Job's pod failure policy to a failed pod. The first rule that matches decides. */
export function matchFailurePolicy({ spec }: Job, pod: Pod): PolicyMatch {
  for (const [i, rule] of spec.podFailurePolicy?.rules.entries() ?? []) {
    const description = describeMatch(rule, pod);
    if (description)
      return { action: rule.action, message: `${description} matching ${rule.action} rule at index ${i}` };
  }
  return { action: "Count" };
}
