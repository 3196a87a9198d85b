import type { HorizontalPodAutoscaler, Pod } from "#kube/types";

/** The value of a metric for one pod, in thousandths of its unit. */
export interface PodSample {
  readonly millis: number;
  /** The start of the measurement's window, on the wall clock. Only CPU metrics use it. */
  readonly sinceMs?: number;
}

/** The response of a metrics API. */
export type Reading =
  | { readonly type: "per-pod"; readonly samples: ReadonlyMap<string, PodSample> }
  | { readonly type: "total"; readonly millis: number }
  | { readonly type: "failed"; readonly message: string };

export type Selection =
  | {
      readonly type: "selected";
      readonly selector: string;
      readonly pods: readonly Pod[];
      /** The keys of every HPA that selects one of these pods, this one included. */
      readonly hpaKeys: readonly string[];
      /** The readings, one for each metric of the spec. */
      readonly readings: readonly Reading[];
    }
  | { readonly type: "no-selector" }
  | { readonly type: "bad-selector"; readonly message: string };

export interface Target {
  readonly type: "found";
  readonly specReplicas: number;
  readonly statusReplicas: number;
  readonly selection: Selection;
}

/** The input of one pass: the HPA, and the state of its target. */
export interface Observation {
  readonly hpa: HorizontalPodAutoscaler;
  readonly target: Target | { readonly type: "unreachable"; readonly message: string };
}
