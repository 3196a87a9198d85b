// Turns an observation into an HPA's desired replicas, status and events.
// Upstream: `reconcileAutoscaler` in pkg/controller/podautoscaler/horizontal.go.
import type { Moment } from "#base/time";
import { normal, warning, type EventNote } from "#component/event-recorder";
import { withCondition } from "#kube/conditions";
import type {
  HorizontalPodAutoscaler,
  HorizontalPodAutoscalerCondition as Condition,
  HorizontalPodAutoscalerStatus as Status,
} from "#kube/types";
import type { ReplicaCalculation } from "#protocol/messages/hpa-decisions";
import { limit, overrulingRecommendation, prune, stabilize } from "./behavior.ts";
import { ableToScale, limitCondition, scalingActive, windowCondition, type Window } from "./conditions.ts";
import type { History } from "./history.ts";
import type { Observation, Target } from "./observation.ts";
import { recommend } from "./recommend.ts";

export interface ScalingDecision {
  readonly calculation: ReplicaCalculation;
  readonly status: Status;
  readonly events: readonly EventNote[];
  readonly history: History | undefined;
  /** The scaling to attempt, if any. `afterRescale` then completes the decision with the result. */
  readonly rescale?: Rescale;
}

export interface Rescale {
  readonly from: number;
  readonly to: number;
  readonly reason: string;
}

const GOT_SCALE = ableToScale(
  true,
  "SucceededGetScale",
  "the HPA controller was able to get the target's current scale",
);
const DISABLED = scalingActive(
  false,
  "ScalingDisabled",
  "scaling is disabled since the replica count of the target is zero",
);

const withConditions = (status: Status, conditions: readonly Condition[], now: Moment): Status => ({
  ...status,
  conditions: conditions.reduce((all, next) => withCondition(all, next, now.timestamp), status.conditions),
});

/** Decides one pass over one HPA. `remembered` is the history that its last pass returned. */
export function decide(
  { hpa, target }: Observation,
  remembered: History | undefined,
  now: Moment,
): ScalingDecision {
  if (target.type === "unreachable") {
    const message = `the HPA controller was unable to get the target's current scale: ${target.message}`;
    return {
      calculation: { limitedBy: "FailedGetScale", error: message },
      status: withConditions(hpa.status, [ableToScale(false, "FailedGetScale", message)], now),
      events: [warning("FailedGetScale", target.message)],
      history: remembered,
    };
  }
  const current = target.specReplicas;
  // The current count is the first recommendation, so a new HPA or leader never scales down at once.
  const first = { recommendations: [{ atMs: now.epochMs, replicas: current }], changes: [] };
  const history = prune(remembered ?? first, hpa.spec, now);
  const status = withConditions(
    { ...hpa.status, currentReplicas: current, currentMetrics: undefined },
    [GOT_SCALE],
    now,
  );
  const intoRange = (to: number, limitedBy: string, reason: string): ScalingDecision => ({
    calculation: { current, desired: to, limitedBy },
    status,
    events: [],
    history,
    rescale: { from: current, to, reason: `Current number of replicas ${reason}` },
  });

  const { minReplicas = 1, maxReplicas } = hpa.spec;
  if (current === 0 && minReplicas > 0) {
    const calculation = { current, desired: 0, limitedBy: DISABLED.reason };
    return {
      calculation,
      status: withConditions({ ...status, desiredReplicas: 0 }, [DISABLED], now),
      events: [],
      history,
    };
  }
  if (current > maxReplicas) return intoRange(maxReplicas, "TooManyReplicas", "above Spec.MaxReplicas");
  if (current < minReplicas) return intoRange(minReplicas, "TooFewReplicas", "below Spec.MinReplicas");
  return decideByMetrics({ ...hpa, status }, target, history, now);
}

function decideByMetrics(
  hpa: HorizontalPodAutoscaler,
  target: Target,
  history: History,
  now: Moment,
): ScalingDecision {
  const current = target.specReplicas;
  const { calculations: metrics, statuses, events, outcome } = recommend(hpa, target, now);
  const status = { ...hpa.status, currentMetrics: statuses };
  if (outcome.type === "none") {
    return {
      calculation: { current, metrics, limitedBy: outcome.reason, error: outcome.message },
      status: withConditions(status, [scalingActive(false, outcome.reason, outcome.message)], now),
      events,
      history,
    };
  }

  const { replicas: proposed, metric } = outcome;
  const stabilized = stabilize(hpa.spec, { current, proposed }, history.recommendations, now);
  const stabilizedBy = overrulingRecommendation(
    hpa.spec,
    { proposed, stabilized },
    history.recommendations,
    now,
  );
  const side: Window = stabilized < proposed ? "ScaleUpStabilized" : "ScaleDownStabilized";
  const window = stabilized === proposed ? undefined : side;
  const { replicas: desired, limitedBy } = limit(
    hpa.spec,
    { current, wanted: stabilized },
    history.changes,
    now,
  );
  const conditions = [
    scalingActive(
      true,
      "ValidMetricFound",
      `the HPA was able to successfully calculate a replica count from ${metric}`,
    ),
    windowCondition(window),
    limitCondition(limitedBy),
  ];
  const decision = {
    calculation: {
      current,
      metrics,
      proposed,
      stabilized,
      stabilizedBy,
      desired,
      limitedBy: limitedBy ?? window,
    },
    status: withConditions(status, conditions, now),
    events,
    history: {
      ...history,
      recommendations: [...history.recommendations, { atMs: now.epochMs, replicas: proposed }],
    },
  };
  if (desired === current) return { ...decision, status: { ...decision.status, desiredReplicas: desired } };
  return {
    ...decision,
    rescale: { from: current, to: desired, reason: rescaleReason(current, proposed, metric) },
  };
}

function rescaleReason(current: number, proposed: number, metric: string): string {
  if (proposed > current) return `${metric} above target`;
  if (proposed < current) return "All metrics below target";
  // Kubernetes gives no reason for a rise that only an earlier peak explains.
  return "";
}

/** Completes a decision once its scaling has been attempted. `error` says why the attempt failed, if it did. */
export function afterRescale(
  decision: ScalingDecision,
  error: string | undefined,
  now: Moment,
): ScalingDecision {
  const { rescale, calculation, status, events, history } = decision;
  if (!rescale) return decision;
  const { from, to, reason } = rescale;
  const summary = `New size: ${to}; reason: ${reason}`;
  if (error !== undefined) {
    const message = `the HPA controller was unable to update the target scale: ${error}`;
    return {
      calculation: { ...calculation, limitedBy: "FailedUpdateScale", error: message },
      status: withConditions(status, [ableToScale(false, "FailedUpdateScale", message)], now),
      events: [...events, warning("FailedRescale", `${summary}; error: ${error}`)],
      history,
    };
  }
  const done = ableToScale(
    true,
    "SucceededRescale",
    `the HPA controller was able to update the target scale to ${to}`,
  );
  return {
    calculation,
    status: withConditions({ ...status, desiredReplicas: to, lastScaleTime: now.timestamp }, [done], now),
    events: [...events, normal("SuccessfulRescale", summary)],
    history: history && {
      ...history,
      changes: [...history.changes, { atMs: now.epochMs, replicas: to - from }],
    },
  };
}
