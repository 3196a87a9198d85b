// The arithmetic of one pass over a HorizontalPodAutoscaler, as plain data that a person can check.
import type { TriggerReading } from "#kube/keda/objects";
import type { MetricTarget, MetricValueStatus } from "#kube/types";

export interface PodCounts {
  readonly counted: number;
  /** Pods that are pending, or, for a CPU metric, still starting. */
  readonly unready: number;
  /** Pods that have no metrics. */
  readonly missing: number;
  /** Pods that have failed or are being deleted. */
  readonly ignored: number;
}

/** The replica count that one metric proposes, with the steps that led to it. */
export interface Proposal {
  readonly pods?: PodCounts;
  /** The usage as it was measured, which is what the status shows. */
  readonly usage: MetricValueStatus;
  readonly ratio: number;
  /** The ratio with conservative values assumed for unready and missing pods, if there were any. */
  readonly adjustedRatio?: number;
  /** The number of pods that the ratio was multiplied by. Absent if the count is held. */
  readonly times?: number;
  /** The reason that the count stays as it is, if the ratio did not set it. */
  readonly heldBy?: "tolerance" | "pods set aside";
  /** How far the ratio may be below and above 1 without a change. Set if that held the count. */
  readonly tolerance?: { readonly down: number; readonly up: number };
  readonly replicas: number;
}

/** The earlier recommendation by which a stabilization window overruled a proposal. Its times are cluster time. */
export interface WindowRecommendation {
  readonly windowSeconds: number;
  readonly replicas: number;
  readonly ageSeconds: number;
}

export interface Unmeasurable {
  readonly error: string;
}

export type MetricCalculation = { readonly metric: string; readonly target: MetricTarget } & (
  Proposal | Unmeasurable
);

/** What one of KEDA's polls read, and why it changed the count or left it. For a ScaledJob, the count is of unfinished Jobs. */
export interface Poll {
  readonly reason: string;
  readonly readings: readonly TriggerReading[];
}

export interface ReplicaCalculation {
  /** Set if this is a poll of KEDA, and not a pass of an HPA. */
  readonly poll?: Poll;
  /** Absent if the target's scale could not be read. */
  readonly current?: number;
  readonly metrics?: readonly MetricCalculation[];
  /** The largest of the metrics' proposals. */
  readonly proposed?: number;
  /** The proposal after the stabilization windows. */
  readonly stabilized?: number;
  /** Set if `stabilized` is not the proposal. */
  readonly stabilizedBy?: WindowRecommendation;
  /** Absent if the pass could not decide. */
  readonly desired?: number;
  /** The last rule that kept the proposal from being followed, by its reason in the conditions. */
  readonly limitedBy?: string;
  /** The reason that the pass could not decide, or could not set the scale. */
  readonly error?: string;
}

export interface DecisionRecord extends ReplicaCalculation {
  /** The time of the pass, on the wall clock. */
  readonly atMs: number;
  readonly namespace: string;
  /** An HPA's name; for a poll, `scaledobject/NAME` or `scaledjob/NAME`. */
  readonly name: string;
}

/** Selects decisions. A field that is left out matches all of them. */
export interface DecisionFilter {
  readonly namespace?: string;
  readonly name?: string;
  /** Selects only the passes after this time. */
  readonly sinceMs?: number;
  /** Selects only this many of each autoscaler's latest passes. */
  readonly last?: number;
}

/** Tells whether the pass changed the target's scale. */
export const rescaled = ({ current, desired, error }: ReplicaCalculation): boolean =>
  desired !== undefined && desired !== current && error === undefined;
