import type { Moment } from "#base/time";
import type { Pod } from "#kube/types";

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

export const NO_PODS = "no pods returned by selector while calculating replica count";
