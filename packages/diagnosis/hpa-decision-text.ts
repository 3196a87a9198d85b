// Describes one pass of the HorizontalPodAutoscaler, or one poll of KEDA, in words and arithmetic.
import { formatMs } from "#base/amounts";
import { groupBy } from "#base/collections";
import { plural } from "#base/words";
import type { TriggerReading } from "#kube/keda/objects";
import { parseQuantity } from "#kube/quantity";
import type { MetricValueStatus } from "#kube/types";
import {
  rescaled,
  type DecisionRecord,
  type ReplicaCalculation,
  type MetricCalculation,
  type Proposal,
} from "#protocol/messages/hpa-decisions";

export interface DecisionText {
  /** The outcome and its reason, such as `3 → 6: held back by the scale-up limit`. */
  readonly summary: string;
  /** The arithmetic, one step on each line. */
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

const HOLD_REASONS = {
  tolerance: "within the tolerance",
  "pods set aside": "the pods set aside cancel the change",
};

/** Formats a ratio with enough digits that the product shown rounds up to the count shown. */
const decimal = (value: number): string => String(Number(value.toFixed(4)));
const podCount = (count: number): string => plural(count, "pod");

/** Formats a quantity. `250m` stays, as CPU is written so, but `41250m` becomes 41.25. */
function amount(quantity = "0"): string {
  return /\d{4,}m$/.test(quantity) ? decimal(Number(parseQuantity(quantity).nanos) / 1e9) : quantity;
}

function valueText({ averageUtilization, averageValue, value }: MetricValueStatus): string {
  if (averageUtilization !== undefined) return `${averageUtilization}%`;
  return averageValue === undefined ? amount(value) : `${amount(averageValue)} a pod`;
}

function podCountsText({ pods }: Proposal): string {
  if (!pods) return "";
  const setAside = [
    [pods.unready, "unready"],
    [pods.missing, "without metrics"],
    [pods.ignored, "failed or terminating"],
  ].flatMap(([count, why]) => (count ? [`, ${count} ${why}`] : []));
  return ` (${podCount(pods.counted)} counted${setAside.join("")})`;
}

function metricText(calculation: MetricCalculation): string {
  // The name is worded as in Kubernetes' events, where a selector is printed as a Go value.
  const metric = calculation.metric.replace(/\((nil|&LabelSelector.*scaledobject\.keda\.sh.*)\)$/, "");
  if ("error" in calculation) return `${metric}: failed: ${calculation.error}`;
  const { usage, target, ratio, adjustedRatio, heldBy, tolerance, times = 1, replicas } = calculation;
  const measured = `${valueText(usage)} ÷ target ${valueText(target)} = ${decimal(ratio)}${podCountsText(calculation)}`;
  const adjusted = adjustedRatio === undefined ? "" : `, or ${decimal(adjustedRatio)} with those set aside`;
  const range = tolerance ? ` (${decimal(1 - tolerance.down)} to ${decimal(1 + tolerance.up)})` : "";
  const outcome = heldBy
    ? `${HOLD_REASONS[heldBy]}${range}, so ${replicas}`
    : `ceil(${decimal(adjustedRatio ?? ratio)} × ${times}) = ${replicas}`;
  return `${metric}: ${measured}${adjusted}; ${outcome}`;
}

function windowText({ proposed = 0, stabilized = 0, stabilizedBy }: ReplicaCalculation): string {
  const outcome = `the stabilization window makes it ${stabilized}`;
  if (!stabilizedBy) return outcome;
  const { windowSeconds, replicas, ageSeconds } = stabilizedBy;
  const age = ageSeconds > 0 ? `${formatMs(ageSeconds * 1000)} ago` : "just now";
  return `${outcome}: the ${stabilized > proposed ? "highest" : "lowest"} recommendation of the last ${formatMs(windowSeconds * 1000)} is ${replicas}, made ${age}`;
}

function reasonOf({ metrics = [], proposed, limitedBy, error }: ReplicaCalculation): string {
  if (error !== undefined) return error;
  if (limitedBy) {
    return `${proposed === undefined ? "" : `${proposed} proposed, `}${RULES[limitedBy] ?? limitedBy}`;
  }
  const winner = metrics.find((metric) => "replicas" in metric && metric.replicas === proposed);
  if (!winner || "error" in winner) return "as proposed";
  if (winner.heldBy === "pods set aside") return HOLD_REASONS[winner.heldBy];
  const reading = `${valueText(winner.usage)} against a target of ${valueText(winner.target)}`;
  return winner.heldBy ? `${reading} is within the tolerance` : reading;
}

/** Describes what a trigger of KEDA read, and where from if not from its own source. */
export function readingText(reading: TriggerReading): string {
  const { trigger, value, activation, target, isActive, givenAs, error, fallbackReplicas } = reading;
  const fallback =
    fallbackReplicas === undefined ? "" : `; falls back to ${plural(fallbackReplicas, "replica")}`;
  if (error !== undefined) return `${trigger}: failed: ${error}${fallback}`;
  const origin = givenAs === undefined ? "" : `, given as ${givenAs} in place of its source`;
  const activity = `${isActive ? "above" : "not above"} the activation threshold ${decimal(activation)}`;
  return `${trigger}: ${decimal(value ?? 0)}${origin}; ${activity}; the target is ${decimal(target)}`;
}

/** The name of the object that made a decision, such as `hpa/web` or `scaledobject/worker`. */
export const deciderOf = ({ name, poll }: DecisionRecord): string => (poll ? name : `hpa/${name}`);

export function describeDecision(calculation: ReplicaCalculation): DecisionText {
  const { current, metrics = [], proposed, stabilized, desired, limitedBy = "" } = calculation;
  const move = rescaled(calculation) ? `${current} → ${desired}` : `stays at ${current}`;
  const { poll, error } = calculation;
  if (poll) return { summary: `${move}: ${error ?? poll.reason}`, steps: poll.readings.map(readingText) };
  const steps = metrics.map(metricText);
  if (proposed !== undefined && metrics.length > 1) steps.push(`the largest proposal is ${proposed}`);
  if (stabilized !== proposed) steps.push(windowText(calculation));
  if (stabilized !== undefined && desired !== stabilized) {
    steps.push(`${RULES[limitedBy] ?? "limited"}: ${desired}`);
  }
  return { summary: `${current === undefined ? "no decision" : move}: ${reasonOf(calculation)}`, steps };
}

const outcomeOf = ({ current, proposed, desired, limitedBy, poll }: DecisionRecord): string =>
  JSON.stringify([
    ...[current, proposed, desired, limitedBy],
    poll?.readings.map(({ isActive, error }) => [isActive, error]),
  ]);

/** Groups each autoscaler's consecutive passes that left the scale as it was, for one reason. Any other pass is alone. */
export function groupRepeats(records: readonly DecisionRecord[]): [DecisionRecord, ...DecisionRecord[]][] {
  const groups: [DecisionRecord, ...DecisionRecord[]][] = [];
  for (const own of groupBy(records, (record) => `${record.namespace}/${deciderOf(record)}`).values()) {
    for (const [index, record] of own.entries()) {
      const before = own[index - 1];
      if (before && !rescaled(record) && outcomeOf(before) === outcomeOf(record)) groups.at(-1)?.push(record);
      else groups.push([record]);
    }
  }
  return groups;
}
