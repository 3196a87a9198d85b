import type { Moment } from "#kit/time";
import type { MetricValueStatus, Pod } from "#kube/types";
import type { PodGroups } from "./pod-groups.ts";

/** How far the ratio may be below and above 1 with no scaling. */
export interface Tolerance {
  readonly down: number;
  readonly up: number;
}

export const isTolerated = (ratio: number, { down, up }: Tolerance): boolean =>
  ratio >= 1 - down && ratio <= 1 + up;

export interface Situation {
  readonly specReplicas: number;
  readonly statusReplicas: number;
  readonly pods: readonly Pod[];
  readonly tolerance: Tolerance;
  readonly now: Moment;
}

/** One metric's arithmetic. */
export interface Proposal {
  readonly pods?: Readonly<Record<keyof PodGroups, number>>;
  /** As measured, which is what the status shows. */
  readonly usage: MetricValueStatus;
  readonly ratio: number;
  /** With cautious values assumed for the pods set aside, if any had to be. */
  readonly adjustedRatio?: number;
  /** Why the count stays as it is, if the ratio did not set it. */
  readonly heldBy?: "tolerance" | "pods set aside";
  readonly replicas: number;
}

export interface Unmeasurable {
  readonly error: string;
}

export const NO_PODS = "no pods returned by selector while calculating replica count";
