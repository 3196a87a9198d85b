// Combines the proposals of an HPA's metrics.
// Upstream: `computeReplicasForMetrics` in pkg/controller/podautoscaler/horizontal.go.
import type { Moment } from "#base/time";
import { warning, type EventNote } from "#component/event-recorder";
import { toMillis } from "#kube/quantity";
import type { HorizontalPodAutoscaler, HPAScalingRules, MetricStatus } from "#kube/types";
import type { MetricCalculation, Proposal, Unmeasurable } from "#protocol/messages/hpa-decisions";
import { kindOf, type MetricKind } from "./metric-kinds.ts";
import type { Reading, Selection, Target } from "./observation.ts";
import { proposePerPod } from "./per-pod.ts";
import type { CalculationContext } from "./proposal.ts";
import { proposeFromTotal } from "./total.ts";

const DEFAULT_TOLERANCE = "0.1";

export interface Recommendation {
  readonly calculations: readonly MetricCalculation[];
  readonly statuses?: readonly MetricStatus[];
  readonly events: readonly EventNote[];
  readonly outcome:
    | { readonly type: "replicas"; readonly replicas: number; readonly metric: string }
    /** No recommendation. The reason and message are for the ScalingActive condition. */
    | { readonly type: "none"; readonly reason: string; readonly message: string };
}

const toleranceOf = (rules: HPAScalingRules | undefined): number =>
  toMillis(rules?.tolerance ?? DEFAULT_TOLERANCE) / 1000;

const cannotCompute = (message: string): EventNote => warning("FailedComputeMetricsReplicas", message);

function badSelection(event: EventNote, reason: string, message: string): Recommendation {
  const events = [event, cannotCompute(event.message)];
  return { calculations: [], events, outcome: { type: "none", reason, message } };
}

function refuseSelection(selection: Selection): Recommendation {
  if (selection.type === "no-selector") {
    const event = warning("SelectorRequired", "selector is required");
    return badSelection(event, "InvalidSelector", "the HPA target's scale is missing a selector");
  }
  if (selection.type === "bad-selector") {
    const message = `couldn't convert selector into a corresponding internal selector object: ${selection.message}`;
    return badSelection(warning("InvalidSelector", message), "InvalidSelector", message);
  }
  const message = `pods by selector ${selection.selector} are controlled by multiple HPAs: [${selection.hpaKeys.join(" ")}]`;
  return badSelection(warning("AmbiguousSelector", message), "AmbiguousSelector", message);
}

function propose(kind: MetricKind, reading: Reading, context: CalculationContext): Proposal | Unmeasurable {
  switch (reading.type) {
    case "per-pod":
      return proposePerPod(kind, reading.samples, context);
    case "total":
      return proposeFromTotal(kind.target, reading.millis, context);
    case "failed":
      return { error: kind.unreadable(reading.message) };
  }
}

/** Recommends the largest of the metrics' proposals. While one metric fails, the others may scale up but not down. */
export function recommend(
  { spec, metadata }: HorizontalPodAutoscaler,
  target: Target,
  now: Moment,
): Recommendation {
  const { selection, specReplicas, statusReplicas } = target;
  if (selection.type !== "selected" || selection.hpaKeys.length > 1) return refuseSelection(selection);

  const tolerance = { down: toleranceOf(spec.behavior?.scaleDown), up: toleranceOf(spec.behavior?.scaleUp) };
  const context = { specReplicas, statusReplicas, pods: selection.pods, tolerance, now };
  const results = (spec.metrics ?? []).map((metric, index) => {
    const kind = kindOf(metric, metadata.namespace ?? "");
    return {
      type: metric.type,
      kind,
      result: propose(kind, selection.readings[index] as Reading, context),
    };
  });
  const calculations = results.map(({ kind, result }) => ({
    metric: kind.name,
    target: kind.target,
    ...result,
    ...("heldBy" in result && result.heldBy === "tolerance" && { tolerance }),
  }));
  const statuses = results.map(({ kind, result }) =>
    "error" in result ? { type: "" } : kind.status(result.usage),
  );
  const failures = results.flatMap(({ type, kind, result }) =>
    "error" in result
      ? [{ kind, event: warning(`FailedGet${type}Metric`, kind.eventPrefix + result.error) }]
      : [],
  );
  const events = failures.map(({ event }) => event);
  const [largest] = calculations
    .flatMap((calculation) => ("error" in calculation ? [] : [calculation]))
    .sort((a, b) => b.replicas - a.replicas);

  const [first] = failures;
  if (largest && (!first || largest.replicas >= specReplicas)) {
    const { replicas, metric } = largest;
    return { calculations, statuses, events, outcome: { type: "replicas", replicas, metric } };
  }
  if (!first) throw new Error("the autoscaler has no metrics, not even the default one");
  const { reason, message } = first.event;
  const count = `invalid metrics (${failures.length} invalid out of ${results.length})`;
  return {
    calculations,
    statuses,
    events: [...events, cannotCompute(`${count}, first error is: ${first.kind.summaryPrefix}${message}`)],
    outcome: { type: "none", reason, message: `the HPA was unable to compute the replica count: ${message}` },
  };
}
