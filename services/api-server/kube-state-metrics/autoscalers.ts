import { horizontalPodAutoscalers } from "#kube/resources";
import type { LabelledReading } from "#telemetry/object-series";
import { conditionsOf, GENERATION, info, kindSeries, statusCounts, toNumber } from "./shared.ts";

interface Amount {
  readonly value?: string;
  readonly averageValue?: string;
  readonly averageUtilization?: number;
}

interface Source {
  readonly name?: string;
  readonly metric?: { readonly name?: string };
  readonly target?: Amount;
  readonly current?: Amount;
}

type Metric = {
  readonly [Kind in "resource" | "containerResource" | "pods" | "object" | "external"]?: Source;
};

function amountsOf(metrics: readonly Metric[] | undefined, side: "target" | "current"): LabelledReading[] {
  return (metrics ?? []).flatMap(({ resource, containerResource, pods, object, external }) => {
    const source = resource ?? containerResource ?? pods ?? object ?? external;
    const { value, averageValue, averageUtilization } = source?.[side] ?? {};
    const byType = {
      value: value === undefined ? undefined : toNumber(value),
      average: averageValue === undefined ? undefined : toNumber(averageValue),
      utilization: averageUtilization,
    };
    return Object.entries(byType).map(([type, amount]): LabelledReading => [
      { metric_name: source?.metric?.name ?? source?.name, metric_target_type: type },
      amount,
    ]);
  });
}

export const autoscalerSeries = kindSeries(horizontalPodAutoscalers, [
  GENERATION,
  [
    "info",
    "What it scales.",
    ({ spec: { scaleTargetRef: target } }) =>
      info({
        scaletargetref_api_version: target.apiVersion,
        scaletargetref_kind: target.kind,
        scaletargetref_name: target.name,
      }),
  ],
  ["spec_min_replicas", "The fewest pods that it may ask for.", ({ spec }) => spec.minReplicas],
  ["spec_max_replicas", "The most pods that it may ask for.", ({ spec }) => spec.maxReplicas],
  ["spec_target_metric", "The target of each metric.", ({ spec }) => amountsOf(spec.metrics, "target")],
  [
    "status_target_metric",
    "The last reading of each metric.",
    ({ status }) => amountsOf(status.currentMetrics, "current"),
  ],
  ["status_condition", "Its conditions.", ({ status }) => conditionsOf(status.conditions)],
  ...statusCounts({ current_replicas: "currentReplicas", desired_replicas: "desiredReplicas" }),
]);
