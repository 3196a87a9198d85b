// Upstream: pkg/apis/batch/validation/validation.go.
import { allContainers } from "#kube/pods";
import type { JobSpec, PodFailurePolicyRule, PodSpec } from "#kube/types";
import { invalid, invalidWhole, required } from "../../errors/field-errors.ts";
import { checkPodTemplate } from "../pods/validate-spec.ts";
import { each, nonNegativeFields, oneOf, present, unique, type Errors } from "../validation/fields.ts";
import { checkSuccessPolicy } from "./success-policy.ts";

const MAX_INDEXED_PARALLELISM = 100_000;
const NEEDS_INDEXES = "requires indexed completion mode";
const NEEDS_LIMIT_PER_INDEX = "requires the backoffLimitPerIndex to be set";
const ACTIONS = ["Count", "FailIndex", "FailJob", "Ignore"];
const OPERATORS = ["In", "NotIn"];

const validValues = (values: readonly string[]): string => `valid values: ["${values.join('" "')}"]`;

function* checkIndexing(path: string, spec: JobSpec): Errors {
  const { completionMode, completions, parallelism = 0, backoffLimitPerIndex, maxFailedIndexes } = spec;
  if (maxFailedIndexes !== undefined) {
    yield* present(
      `${path}.backoffLimitPerIndex`,
      backoffLimitPerIndex,
      "when maxFailedIndexes is specified",
    );
  }
  yield* oneOf(`${path}.completionMode`, completionMode, ["NonIndexed", "Indexed"]);
  if (completionMode !== "Indexed") {
    const isKnownMode = (completionMode ?? "NonIndexed") === "NonIndexed";
    const limits = isKnownMode ? { backoffLimitPerIndex, maxFailedIndexes } : {};
    for (const [field, value] of Object.entries({ ...limits, successPolicy: spec.successPolicy })) {
      if (value !== undefined) yield invalid(`${path}.${field}`, value, NEEDS_INDEXES);
    }
    return;
  }
  yield* present(`${path}.completions`, completions, "when completion mode is Indexed");
  yield* checkSuccessPolicy(`${path}.successPolicy.rules`, spec);
  if (parallelism > MAX_INDEXED_PARALLELISM) {
    const rule = `must be less than or equal to ${MAX_INDEXED_PARALLELISM} when completion mode is Indexed`;
    yield invalid(`${path}.parallelism`, parallelism, rule);
  }
  if ((maxFailedIndexes ?? 0) > (completions ?? Infinity)) {
    yield invalid(`${path}.maxFailedIndexes`, maxFailedIndexes, "must be less than or equal to completions");
  }
}

function* checkExitCodes(
  path: string,
  rule: PodFailurePolicyRule["onExitCodes"],
  pod: PodSpec | undefined,
): Errors {
  if (!rule) return;
  const { operator, containerName, values = [] } = rule;
  yield* present(`${path}.operator`, operator, validValues(OPERATORS));
  yield* oneOf(`${path}.operator`, operator || undefined, OPERATORS);
  if (containerName !== undefined && pod && !allContainers(pod).some(({ name }) => name === containerName)) {
    const why = "must be one of the container or initContainer names in the pod template";
    yield invalid(`${path}.containerName`, containerName, why);
  }
  if (values.length === 0) yield invalid(`${path}.values`, rule.values, "at least one value is required");
  const seen = new Set();
  yield* each(`${path}.values`, values, function* (at, code) {
    if (operator === "In" && code === 0) yield invalid(at, code, "must not be 0 for the In operator");
    yield* unique(at, code, seen);
  });
  if (values.some((code, i) => code < (values[i - 1] ?? code)))
    yield invalid(`${path}.values`, values, "must be ordered");
}

const checkFailurePolicy = (path: string, spec: JobSpec): Errors =>
  each(`${path}.podFailurePolicy.rules`, spec.podFailurePolicy?.rules, function* (at, rule) {
    yield* present(`${at}.action`, rule.action, validValues(ACTIONS));
    yield* oneOf(`${at}.action`, rule.action || undefined, ACTIONS);
    if (rule.action === "FailIndex" && spec.backoffLimitPerIndex === undefined) {
      yield invalid(`${at}.action`, rule.action, NEEDS_LIMIT_PER_INDEX);
    }
    yield* checkExitCodes(`${at}.onExitCodes`, rule.onExitCodes, spec.template.spec);
    const hasConditions = Boolean(rule.onPodConditions?.length);
    if (rule.onExitCodes && hasConditions) {
      yield invalidWhole(at, "specifying both OnExitCodes and OnPodConditions is not supported");
    } else if (!rule.onExitCodes && !hasConditions) {
      yield invalidWhole(at, "specifying one of OnExitCodes and OnPodConditions is required");
    }
  });

/** Validates a Job's spec, or a CronJob's template of one. */
export function* checkJobSpec(path: string, spec: JobSpec): Errors {
  yield* nonNegativeFields(path, spec, [
    "parallelism",
    "completions",
    "activeDeadlineSeconds",
    "backoffLimit",
    "ttlSecondsAfterFinished",
    "backoffLimitPerIndex",
    "maxFailedIndexes",
  ]);
  yield* checkIndexing(path, spec);
  yield* checkFailurePolicy(path, spec);
  const replacements = spec.podFailurePolicy ? ["Failed"] : ["Failed", "TerminatingOrFailed"];
  yield* oneOf(`${path}.podReplacementPolicy`, spec.podReplacementPolicy, replacements);
  yield* checkPodTemplate(`${path}.template`, spec.template);

  const restartPolicy = spec.template.spec?.restartPolicy;
  const at = `${path}.template.spec.restartPolicy`;
  if (restartPolicy === "Always") yield required(at, 'valid values: "OnFailure", "Never"');
  else if (spec.podFailurePolicy && restartPolicy === "OnFailure") {
    yield invalid(at, restartPolicy, 'only "Never" is supported when podFailurePolicy is specified');
  } else yield* oneOf(at, restartPolicy, ["OnFailure", "Never"]);
}
