// autoscaling/v1 has fields for CPU utilization only. The rest of the spec and status travels in annotations,
// so that a client which reads and writes v1 loses none of it.
import { isJsonObject, type JsonObject } from "#kube/json";
import type {
  AutoscalingV1HorizontalPodAutoscaler as AutoscalerV1,
  HorizontalPodAutoscaler as Autoscaler,
  HorizontalPodAutoscalerSpec as Spec,
  MetricSpec,
  MetricStatus,
} from "#kube/types";
import { badRequest } from "../../errors/api-errors.ts";
import type { Conversion } from "../kind-rules.ts";
import { BEHAVIOR_ANNOTATION, behaviorIn, METRICS_ANNOTATION, metricsIn } from "./v1-annotations.ts";

const REST_OF_SPEC = "kubedrill.dev/autoscaling-v2-spec";
const CONDITIONS = "autoscaling.alpha.kubernetes.io/conditions";
const CURRENT_METRICS = "kubedrill.dev/autoscaling-v2-current-metrics";

type Rest = Pick<Spec, "metrics" | "behavior">;

const isCpuUtilization = ({ resource }: MetricSpec): boolean =>
  resource?.name === "cpu" && resource.target.averageUtilization !== undefined;

const cpuMetric = (averageUtilization: number): MetricSpec => ({
  type: "Resource",
  resource: { name: "cpu", target: { type: "Utilization", averageUtilization } },
});

function parseRest(text = "{}"): Rest {
  try {
    const rest: unknown = JSON.parse(text);
    if (isJsonObject(rest) && Array.isArray(rest.metrics ?? [])) return rest;
  } catch {
    // Reported below, like any other wrong shape.
  }
  throw badRequest(`the annotation ${REST_OF_SPEC} must hold metrics and behavior as JSON`);
}

/** As in Kubernetes, an annotation of the status that cannot be read counts as absent. */
function parseList(text = "[]"): JsonObject[] | undefined {
  try {
    const list: unknown = JSON.parse(text);
    return Array.isArray(list) && list.length > 0 && list.every(isJsonObject) ? list : undefined;
  } catch {
    return undefined;
  }
}

function fromStored(object: JsonObject): JsonObject {
  const { metadata, spec, status } = object as unknown as Autoscaler;
  const { metrics = [], behavior, ...shared } = spec;
  const { currentMetrics = [], conditions = [], ...counts } = status;
  const cpu = metrics.find(isCpuUtilization);
  const others = metrics.filter((metric) => metric !== cpu);
  const rest = (others.length > 0 || behavior) && JSON.stringify({ metrics: others, behavior });
  const current = currentMetrics.find(({ resource }) => resource?.name === "cpu")?.resource?.current;
  const added = Object.entries({
    [REST_OF_SPEC]: rest,
    [CONDITIONS]: conditions.length > 0 && JSON.stringify(conditions),
    [CURRENT_METRICS]: currentMetrics.length > 0 && JSON.stringify(currentMetrics),
  }).filter(([, text]) => text);
  return {
    ...object,
    metadata:
      added.length > 0
        ? { ...metadata, annotations: { ...metadata.annotations, ...Object.fromEntries(added) } }
        : metadata,
    spec: { ...shared, targetCPUUtilizationPercentage: cpu?.resource?.target.averageUtilization },
    status: { ...counts, currentCPUUtilizationPercentage: current?.averageUtilization },
  };
}

/** Puts v1's own field, which its client may have changed, among the current metrics. */
function withCpuUtilization(
  metrics: readonly MetricStatus[],
  averageUtilization?: number,
): readonly MetricStatus[] {
  const cpu = metrics.find(({ resource }) => resource?.name === "cpu");
  if (cpu?.resource?.current?.averageUtilization === averageUtilization) return metrics;
  const others = metrics.filter((metric) => metric !== cpu);
  if (averageUtilization === undefined) return others;
  return [...others, { type: "Resource", resource: { name: "cpu", current: { averageUtilization } } }];
}

function toStored(object: JsonObject): JsonObject {
  const { metadata, spec, status } = object as unknown as AutoscalerV1;
  const {
    [REST_OF_SPEC]: rest,
    [METRICS_ANNOTATION]: writtenMetrics,
    [BEHAVIOR_ANNOTATION]: writtenBehavior,
    [CONDITIONS]: conditions,
    [CURRENT_METRICS]: measured,
    ...annotations
  } = metadata.annotations ?? {};
  const kept = parseRest(rest);
  const metrics = metricsIn(writtenMetrics) ?? kept.metrics;
  const behavior = behaviorIn(writtenBehavior) ?? kept.behavior;
  const { targetCPUUtilizationPercentage: target, ...shared } = spec;
  const { currentCPUUtilizationPercentage: averageUtilization, ...counts } = status;
  return {
    ...object,
    metadata: { ...metadata, annotations },
    spec: {
      ...shared,
      behavior,
      metrics: [...(metrics ?? []), ...(target === undefined ? [] : [cpuMetric(target)])],
    },
    status: {
      ...counts,
      conditions: parseList(conditions),
      currentMetrics: withCpuUtilization(
        (parseList(measured) ?? []) as unknown as MetricStatus[],
        averageUtilization,
      ),
    },
  };
}

export const autoscalingV1: Conversion = {
  toStored,
  fromStored,
};
