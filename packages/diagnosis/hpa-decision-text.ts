import { plural } from "#base/words";
import { parseQuantity } from "#kube/quantity";
import type { MetricValueStatus } from "#kube/types";
import {
  rescaled,
  type ReplicaCalculation,
  type MetricCalculation,
  type Proposal,
} from "#protocol/messages/hpa-decisions";

export interface DecisionText {
  /** Such as `3 → 6: held back by the scale-up limit`. */
  readonly summary: string;
  /** The arithmetic, a step a line. */
  readonly steps: readonly string[];
}

const RULES: Readonly<Record<string, string>> = {
  ScaleUpStabilized: "held by the scale-up stabilization window",
  ScaleDownStabilized: "held by the scale-down stabilization window",
  ScaleUpLimit: "held back by the scale-up limit",
  ScaleDownLimit: "held back by the scale-down limit",
  TooManyReplicas: "capped by maxReplicas",
  TooFewReplicas: "kept up by minReplicas",
  ScalingDisabled: "scaling is off while the target is at zero",
};

/** Enough digits that the product shown rounds up to the count shown. */
const decimal = (value: number): string => String(Number(value.toFixed(4)));
const podCount = (count: number): string => plural(count, "pod");

/** `41250m` is hard to read as 41.25 requests, but `250m` is how CPU is written. */
function amount(quantity = "0"): string {
  return /\d{4,}m$/.test(quantity) ? decimal(Number(parseQuantity(quantity).nanos) / 1e9) : quantity;
}

function valueWords({ averageUtilization, averageValue, value }: MetricValueStatus): string {
  if (averageUtilization !== undefined) return `${averageUtilization}%`;
  return averageValue === undefined ? amount(value) : `${amount(averageValue)} a pod`;
}

function podWords({ pods }: Proposal): string {
  if (!pods) return "";
  const setAside = [
    [pods.unready, "unready"],
    [pods.missing, "without metrics"],
    [pods.ignored, "failed or terminating"],
  ].flatMap(([count, why]) => (count ? [`, ${count} ${why}`] : []));
  return ` (${podCount(pods.counted)} counted${setAside.join("")})`;
}

function metricWords(calculation: MetricCalculation): string {
  // The name is worded as in Kubernetes' events, where a selector is printed as a Go value.
  const metric = calculation.metric.replace(/\(nil\)$/, "");
  if ("error" in calculation) return `${metric}: failed: ${calculation.error}`;
  const { usage, target, ratio, adjustedRatio, heldBy, times = 1, replicas } = calculation;
  const measured = `${valueWords(usage)} ÷ target ${valueWords(target)} = ${decimal(ratio)}${podWords(calculation)}`;
  const adjusted = adjustedRatio === undefined ? "" : `, or ${decimal(adjustedRatio)} with those set aside`;
  const outcome =
    heldBy === undefined
      ? `ceil(${decimal(adjustedRatio ?? ratio)} × ${times}) = ${replicas}`
      : `${heldBy === "tolerance" ? "within the tolerance" : "the pods set aside argue against a change"}, so ${replicas}`;
  return `${metric}: ${measured}${adjusted}; ${outcome}`;
}

function reasonOf({ metrics = [], proposed, limitedBy, error }: ReplicaCalculation): string {
  if (error !== undefined) return error;
  if (limitedBy) {
    return `${proposed === undefined ? "" : `${proposed} proposed, `}${RULES[limitedBy] ?? limitedBy}`;
  }
  const winner = metrics.find((metric) => "replicas" in metric && metric.replicas === proposed);
  if (!winner || "error" in winner) return "as proposed";
  if (winner.heldBy === "pods set aside") return "the pods set aside argue against a change";
  const reading = `${valueWords(winner.usage)} against a target of ${valueWords(winner.target)}`;
  return winner.heldBy ? `${reading} is within the tolerance` : reading;
}

export function describeDecision(calculation: ReplicaCalculation): DecisionText {
  const { current, metrics = [], proposed, stabilized, desired, limitedBy = "" } = calculation;
  const move = rescaled(calculation) ? `${current} → ${desired}` : `stays at ${current}`;
  const steps = metrics.map(metricWords);
  if (proposed !== undefined && metrics.length > 1) steps.push(`the largest proposal is ${proposed}`);
  if (stabilized !== proposed) steps.push(`the stabilization window makes it ${stabilized}`);
  if (stabilized !== undefined && desired !== stabilized) {
    steps.push(`${RULES[limitedBy] ?? "limited"}: ${desired}`);
  }
  return { summary: `${current === undefined ? "no decision" : move}: ${reasonOf(calculation)}`, steps };
}
