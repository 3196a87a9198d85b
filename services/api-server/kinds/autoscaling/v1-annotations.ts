// Reads the metrics and the behavior that Kubernetes keeps in the annotations of an autoscaling/v1 autoscaler.
// Upstream: pkg/apis/autoscaling/v1/conversion.go.
import { isJsonObject, type JsonObject } from "#kube/json";

export const METRICS_ANNOTATION = "autoscaling.alpha.kubernetes.io/metrics";
export const BEHAVIOR_ANNOTATION = "autoscaling.alpha.kubernetes.io/behavior";

/** Parses JSON as Go would into a struct: a null is absent, and a key may start with a capital. */
function parseLoosely(text: string | undefined): unknown {
  const normalize = (key: string, value: unknown): unknown => {
    if (!isJsonObject(value) || key === "matchLabels") return value ?? undefined;
    return Object.fromEntries(
      Object.entries(value).map(([name, inner]) => [name.charAt(0).toLowerCase() + name.slice(1), inner]),
    );
  };
  try {
    return text === undefined ? undefined : JSON.parse(text, normalize);
  } catch {
    // As in Kubernetes, an annotation that cannot be read counts as absent.
    return undefined;
  }
}

function targetOf(source: JsonObject): object {
  const { targetAverageUtilization: averageUtilization, targetValue: value } = source;
  const averageValue = source.targetAverageValue ?? source.averageValue;
  if (averageUtilization !== undefined) return { type: "Utilization", averageUtilization };
  return averageValue === undefined ? { type: "Value", value } : { type: "AverageValue", averageValue };
}

function sourceOf(source: unknown): object | undefined {
  if (!isJsonObject(source)) return undefined;
  const { name, container, metricName, selector, metricSelector, target: describedObject } = source;
  const metric =
    metricName === undefined ? undefined : { name: metricName, selector: selector ?? metricSelector };
  return { name, container, describedObject, metric, target: targetOf(source) };
}

/** The metrics in v2's form. Decoding and validation come later, and refuse any of the wrong shape. */
export function metricsIn(text: string | undefined): object[] | undefined {
  const list = parseLoosely(text);
  if (!Array.isArray(list) || !list.every(isJsonObject)) return undefined;
  const converted = list.map(({ type, ...sources }) => ({
    type,
    ...Object.fromEntries(Object.entries(sources).map(([key, source]) => [key, sourceOf(source)])),
  }));
  // This drops the fields that are undefined.
  return JSON.parse(JSON.stringify(converted)) as object[];
}

export function behaviorIn(text: string | undefined): object | undefined {
  const behavior = parseLoosely(text);
  return isJsonObject(behavior) && Object.keys(behavior).length > 0 ? behavior : undefined;
}
