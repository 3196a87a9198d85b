// The arithmetic of one pass over a HorizontalPodAutoscaler, as plain data that a person can check.
import type { MetricTarget, MetricValueStatus } from "#kube/types";

export interface PodCounts {
  readonly counted: number;
  /** Pending, or for CPU still starting. */
  readonly unready: number;
  /** Without metrics. */
  readonly missing: number;
  /** Failed or being deleted. */
  readonly ignored: number;
}

/** One metric's arithmetic. */
export interface Proposal {
  readonly pods?: PodCounts;
  /** As measured, which is what the status shows. */
  readonly usage: MetricValueStatus;
  readonly ratio: number;
  /** With cautious values assumed for the pods set aside, if any had to be. */
  readonly adjustedRatio?: number;
  /** The number of pods that the ratio was multiplied by. Absent if the count is held. */
  readonly times?: number;
  /** Why the count stays as it is, if the ratio did not set it. */
  readonly heldBy?: "tolerance" | "pods set aside";
  readonly replicas: number;
}

export interface Unmeasurable {
  readonly error: string;
}

export type MetricCalculation = { readonly metric: string; readonly target: MetricTarget } & (
  Proposal | Unmeasurable
);

export interface ReplicaCalculation {
  /** Absent if the target's scale could not be read. */
  readonly current?: number;
  readonly metrics?: readonly MetricCalculation[];
  /** The largest of the metrics' proposals. */
  readonly proposed?: number;
  /** After the stabilization windows. */
  readonly stabilized?: number;
  /** Absent if the pass could not decide. */
  readonly desired?: number;
  /** The last rule that kept the proposal from being followed, by its reason in the conditions. */
  readonly limitedBy?: string;
  /** Why the pass could not decide, or could not set the scale. */
  readonly error?: string;
}

export interface DecisionRecord extends ReplicaCalculation {
  /** On the wall clock. */
  readonly atMs: number;
  readonly namespace: string;
  readonly name: string;
}

/** Whatever is left out matches all. */
export interface DecisionFilter {
  readonly namespace?: string;
  readonly name?: string;
  /** Only passes after this time. */
  readonly sinceMs?: number;
  /** Only so many of each autoscaler's latest. */
  readonly last?: number;
}

/** Whether the pass changed the target's scale. */
export const rescaled = ({ current, desired, error }: ReplicaCalculation): boolean =>
  desired !== undefined && desired !== current && error === undefined;
