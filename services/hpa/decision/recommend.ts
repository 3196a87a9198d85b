import type { Moment } from "#base/time";
import { warning, type EventNote } from "#component/event-recorder";
import { toMillis } from "#kube/quantity";
import type { HorizontalPodAutoscaler, HPAScalingRules, MetricStatus } from "#kube/types";
import type { MetricAccount, Proposal, Unmeasurable } from "#protocol/messages/hpa-decisions";
import { kindOf, type MetricKind } from "./metric-kinds.ts";
import type { Reading, Selection, Target } from "./observation.ts";
import { proposePerPod } from "./per-pod.ts";
import type { Situation } from "./proposal.ts";
import { proposeFromTotal } from "./total.ts";

const DEFAULT_TOLERANCE = "0.1";

export interface Recommendation {
  readonly accounts: readonly MetricAccount[];
  readonly statuses?: readonly MetricStatus[];
  readonly events: readonly EventNote[];
  readonly outcome:
    | { readonly type: "replicas"; readonly replicas: number; readonly metric: string }
    /** The reason and message are for the ScalingActive condition. */
    | { readonly type: "none"; readonly reason: string; readonly message: string };
}

const toleranceOf = (rules: HPAScalingRules | undefined): number =>
  toMillis(rules?.tolerance ?? DEFAULT_TOLERANCE) / 1000;

const cannotCompute = (message: string): EventNote => warning("FailedComputeMetricsReplicas", message);

function badSelection(event: EventNote, reason: string, message: string): Recommendation {
  const events = [event, cannotCompute(event.message)];
  return { accounts: [], events, outcome: { type: "none", reason, message } };
}

function refuseSelection(selection: Selection): Recommendation {
  if (selection.type === "no-selector") {
    const event = warning("SelectorRequired", "selector is required");
    return badSelection(event, "InvalidSelector", "the HPA target's scale is missing a selector");
  }
  const [reason, message] =
    selection.type === "bad-selector"
      ? [
          "InvalidSelector",
          `couldn't convert selector into a corresponding internal selector object: ${selection.message}`,
        ]
      : [
          "AmbiguousSelector",
          `pods by selector ${selection.selector} are controlled by multiple HPAs: [${selection.claimants.join(" ")}]`,
        ];
  return badSelection(warning(reason, message), reason, message);
}

function propose(kind: MetricKind, reading: Reading, situation: Situation): Proposal | Unmeasurable {
  switch (reading.type) {
    case "per-pod":
      return proposePerPod(kind, reading.samples, situation);
    case "total":
      return proposeFromTotal(kind.target, reading.millis, situation);
    case "failed":
      return { error: kind.unreadable(reading.message) };
  }
}

/** The largest of the metrics' proposals. While one fails, the others may scale up but not down. */
export function recommend(
  { spec, metadata }: HorizontalPodAutoscaler,
  target: Target,
  now: Moment,
): Recommendation {
  const { selection, specReplicas, statusReplicas } = target;
  if (selection.type !== "selected" || selection.claimants.length > 1) return refuseSelection(selection);

  const tolerance = { down: toleranceOf(spec.behavior?.scaleDown), up: toleranceOf(spec.behavior?.scaleUp) };
  const situation = { specReplicas, statusReplicas, pods: selection.pods, tolerance, now };
  const results = (spec.metrics ?? []).map((metric, index) => {
    const kind = kindOf(metric, metadata.namespace ?? "");
    return {
      type: metric.type,
      kind,
      result: propose(kind, selection.readings[index] as Reading, situation),
    };
  });
  const accounts = results.map(({ kind, result }) => ({ metric: kind.name, target: kind.target, ...result }));
  const statuses = results.map(({ kind, result }) =>
    "error" in result ? { type: "" } : kind.status(result.usage),
  );
  const failures = results.flatMap(({ type, kind, result }) =>
    "error" in result
      ? [{ kind, event: warning(`FailedGet${type}Metric`, kind.eventPrefix + result.error) }]
      : [],
  );
  const events = failures.map(({ event }) => event);
  const [largest] = accounts
    .flatMap((account) => ("error" in account ? [] : [account]))
    .sort((a, b) => b.replicas - a.replicas);

  const [first] = failures;
  if (largest && (!first || largest.replicas >= specReplicas)) {
    const { replicas, metric } = largest;
    return { accounts, statuses, events, outcome: { type: "replicas", replicas, metric } };
  }
  if (!first) throw new Error("the autoscaler has no metrics, not even the default one");
  const { reason, message } = first.event;
  const count = `invalid metrics (${failures.length} invalid out of ${results.length})`;
  return {
    accounts,
    statuses,
    events: [...events, cannotCompute(`${count}, first error is: ${first.kind.summaryPrefix}${message}`)],
    outcome: { type: "none", reason, message: `the HPA was unable to compute the replica count: ${message}` },
  };
}
