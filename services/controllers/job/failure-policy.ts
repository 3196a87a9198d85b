import { keyOf } from "#kube/meta";
import type { Job, Pod, PodFailurePolicyRule } from "#kube/types";

export interface Ruling {
  readonly action: PodFailurePolicyRule["action"];
  /** Why, if a rule matched. */
  readonly message?: string;
}

function evidenceFor(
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

/** What a failed pod means for its Job: the first rule that matches decides. */
export function policyFor({ spec }: Job, pod: Pod): Ruling {
  for (const [i, rule] of spec.podFailurePolicy?.rules.entries() ?? []) {
    const evidence = evidenceFor(rule, pod);
    if (evidence)
      return { action: rule.action, message: `${evidence} matching ${rule.action} rule at index ${i}` };
  }
  return { action: "Count" };
}
