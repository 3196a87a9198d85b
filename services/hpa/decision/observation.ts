import type { HorizontalPodAutoscaler, Pod } from "#kube/types";

/** One pod's value. Values are in thousandths, whatever their unit. */
export interface PodSample {
  readonly millis: number;
  /** When the measurement began, on the wall clock. Only CPU is judged by it. */
  readonly sinceMs?: number;
}

/** What a metric API answered. */
export type Reading =
  | { readonly type: "per-pod"; readonly samples: ReadonlyMap<string, PodSample> }
  | { readonly type: "total"; readonly millis: number }
  | { readonly type: "failed"; readonly message: string };

export type Selection =
  | {
      readonly type: "selected";
      readonly selector: string;
      readonly pods: readonly Pod[];
      /** The keys of every autoscaler that claims one of these pods, this one included. */
      readonly claimants: readonly string[];
      /** One for each metric of the spec. */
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

/** All that one pass knows of the cluster. */
export interface Observation {
  readonly hpa: HorizontalPodAutoscaler;
  readonly target: Target | { readonly type: "unreachable"; readonly message: string };
}
