// autoscaling/v1 has fields for CPU utilization only. The rest of the spec travels in an annotation,
// so that a client which reads and writes v1 loses none of it.
import { isJsonObject, type JsonObject } from "#kube/json";
import type {
  AutoscalingV1HorizontalPodAutoscaler as AutoscalerV1,
  HorizontalPodAutoscaler as Autoscaler,
  HorizontalPodAutoscalerSpec as Spec,
  MetricSpec,
} from "#kube/types";
import { badRequest } from "../../errors/api-errors.ts";
import type { Conversion } from "../kind-rules.ts";

const REST_OF_SPEC = "kubedrill.dev/autoscaling-v2-spec";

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

function fromStored(object: JsonObject): JsonObject {
  const { metadata, spec, status } = object as unknown as Autoscaler;
  const { metrics = [], behavior, ...shared } = spec;
  const { currentMetrics = [], conditions, ...counts } = status;
  const cpu = metrics.find(isCpuUtilization);
  const others = metrics.filter((metric) => metric !== cpu);
  const rest = (others.length > 0 || behavior) && JSON.stringify({ metrics: others, behavior });
  const current = currentMetrics.find(({ resource }) => resource?.name === "cpu")?.resource?.current;
  return {
    ...object,
    metadata: rest
      ? { ...metadata, annotations: { ...metadata.annotations, [REST_OF_SPEC]: rest } }
      : metadata,
    spec: { ...shared, targetCPUUtilizationPercentage: cpu?.resource?.target.averageUtilization },
    status: { ...counts, currentCPUUtilizationPercentage: current?.averageUtilization },
  };
}

function toStored(object: JsonObject): JsonObject {
  const { metadata, spec, status } = object as unknown as AutoscalerV1;
  const { [REST_OF_SPEC]: rest, ...annotations } = metadata.annotations ?? {};
  const { metrics, behavior } = parseRest(rest);
  const { targetCPUUtilizationPercentage: target, ...shared } = spec;
  const { currentCPUUtilizationPercentage: averageUtilization, ...counts } = status;
  const current = { type: "Resource", resource: { name: "cpu", current: { averageUtilization } } };
  return {
    ...object,
    metadata: { ...metadata, annotations },
    spec: {
      ...shared,
      behavior,
      metrics: [...(metrics ?? []), ...(target === undefined ? [] : [cpuMetric(target)])],
    },
    status: { ...counts, currentMetrics: averageUtilization === undefined ? [] : [current] },
  };
}

export const autoscalingV1: Conversion = {
  toStored,
  fromStored,
};
