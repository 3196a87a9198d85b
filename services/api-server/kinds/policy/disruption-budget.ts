// Upstream: pkg/apis/policy/validation/validation.go.
import type { PodDisruptionBudget } from "#kube/types";
import { invalid } from "../../errors/field-errors.ts";
import { specChanged } from "../generation.ts";
import type { KindRules } from "../kind-rules.ts";
import { count, table, text } from "../printing.ts";
import { atMostAll, countOrPercent, fieldsSet, oneOf, type Errors } from "../validation/fields.ts";
import { pathSegmentName } from "../validation/formats.ts";
import { checkSelector } from "../validation/labels.ts";
import { validateSpecOrStatus } from "../workloads/shared.ts";

function* checkBudget({ spec }: PodDisruptionBudget): Errors {
  const bounds = fieldsSet(spec, ["minAvailable", "maxUnavailable"]);
  if (bounds.length > 1) yield invalid("spec", spec, "minAvailable and maxUnavailable cannot be both set");
  for (const bound of bounds) {
    yield* countOrPercent(`spec.${bound}`, spec[bound]);
    yield* atMostAll(`spec.${bound}`, spec[bound]);
  }
  yield* checkSelector("spec.selector", spec.selector);
  yield* oneOf("spec.unhealthyPodEvictionPolicy", spec.unhealthyPodEvictionPolicy, [
    "AlwaysAllow",
    "IfHealthyBudget",
  ]);
}

export const disruptionBudgetRules: KindRules<PodDisruptionBudget> = {
  requiresResourceVersion: true,
  validateName: pathSegmentName,
  prepare(budget, old) {
    if (!old)
      budget.status = { currentHealthy: 0, desiredHealthy: 0, disruptionsAllowed: 0, expectedPods: 0 };
  },
  validate: validateSpecOrStatus(checkBudget),
  changesGeneration: specChanged,
  columns: table(
    text("Min Available", ({ spec }) => String(spec.minAvailable ?? "N/A")),
    text("Max Unavailable", ({ spec }) => String(spec.maxUnavailable ?? "N/A")),
    count("Allowed Disruptions", ({ status }) => status.disruptionsAllowed),
  ),
};
