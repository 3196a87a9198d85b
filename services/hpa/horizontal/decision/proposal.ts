import type { Moment } from "#base/time";
import type { Pod } from "#kube/types";

/** The distance below and above 1 within which the usage ratio causes no scaling. */
export interface Tolerance {
  readonly down: number;
  readonly up: number;
}

export const isTolerated = (ratio: number, { down, up }: Tolerance): boolean =>
  ratio >= 1 - down && ratio <= 1 + up;

/** The facts about the target that every metric's calculation needs. */
export interface CalculationContext {
  readonly specReplicas: number;
  readonly statusReplicas: number;
  readonly pods: readonly Pod[];
  readonly tolerance: Tolerance;
  readonly now: Moment;
}

export const NO_PODS = "no pods returned by selector while calculating replica count";
