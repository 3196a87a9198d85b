// Upstream: pkg/controller/podautoscaler/horizontal.go.
import { formatGoSelector } from "#kube/selectors";
import type {
  ExternalMetricSource,
  LabelSelector,
  MetricSpec,
  MetricStatus,
  MetricValueStatus,
  ObjectMetricSource,
  PodsMetricSource,
  ResourceMetricSource,
} from "#kube/types";
import type { PerPodMetric } from "./per-pod.ts";

/** The differences between the five types of metric, which are mostly in Kubernetes' wording. */
export interface MetricKind extends PerPodMetric {
  /** The metric's name in conditions and events. */
  readonly name: string;
  readonly status: (current: MetricValueStatus) => MetricStatus;
  /** Formats the error for a failure of the metric's API. */
  readonly unreadable: (cause: string) => string;
  /** The text before any error in the metric's own event. */
  readonly eventPrefix: string;
  /** The text before that event's message when the metric fails the whole pass. */
  readonly summaryPrefix: string;
}

const printSelector = (selector: LabelSelector | undefined): string =>
  selector ? formatGoSelector(selector) : "nil";

function resourceKind({ name, target }: ResourceMetricSource, container?: string): MetricKind {
  const byValue = target.averageValue !== undefined;
  return {
    target,
    resource: name,
    container,
    name: `${name} ${container ? "container " : ""}resource${byValue ? "" : " utilization (percentage of request)"}`,
    status: (current) =>
      container
        ? { type: "ContainerResource", containerResource: { name, current, container } }
        : { type: "Resource", resource: { name, current } },
    unreadable: (cause) => `unable to get metrics for resource ${name}: ${cause}`,
    eventPrefix: `failed to get ${name} ${byValue ? "usage" : "utilization"}: `,
    summaryPrefix: `failed to get ${container ? `${container} container` : `${name} resource`} metric value: `,
  };
}

function podsKind({ metric, target }: PodsMetricSource): MetricKind {
  return {
    target,
    name: `pods metric ${metric.name}`,
    status: (current) => ({ type: "Pods", pods: { metric, current } }),
    unreadable: (cause) => `unable to get metric ${metric.name}: ${cause}`,
    eventPrefix: "",
    summaryPrefix: "failed to get pods metric value: ",
  };
}

function objectKind({ metric, target, describedObject }: ObjectMetricSource, namespace: string): MetricKind {
  const { kind, name } = describedObject;
  const shared = target.type === "AverageValue";
  return {
    target,
    name: shared
      ? `external metric ${metric.name}(${printSelector(metric.selector)})`
      : `${kind} metric ${metric.name}`,
    status: (current) => ({ type: "Object", object: { metric, current, describedObject } }),
    unreadable: (cause) => `unable to get metric ${metric.name}: ${kind} on ${namespace} ${name}/${cause}`,
    eventPrefix: "",
    summaryPrefix: `failed to get object metric value: ${shared ? `failed to get ${metric.name} object metric: ` : ""}`,
  };
}

function externalKind({ metric, target }: ExternalMetricSource, namespace: string): MetricKind {
  const { name } = metric;
  const selector = printSelector(metric.selector);
  const what = target.type === "AverageValue" ? `${name} external metric` : `external metric ${name}`;
  return {
    target,
    name: `external metric ${name}(${selector})`,
    status: (current) => ({ type: "External", external: { metric, current } }),
    unreadable: (cause) => `unable to get external metric ${namespace}/${name}/${selector}: ${cause}`,
    eventPrefix: "",
    summaryPrefix: `failed to get ${name} external metric value: failed to get ${what}: `,
  };
}

/** Describes a metric of the spec. The API server admits only a spec with exactly one source. */
export function kindOf(spec: MetricSpec, namespace: string): MetricKind {
  if (spec.resource) return resourceKind(spec.resource);
  if (spec.containerResource) return resourceKind(spec.containerResource, spec.containerResource.container);
  if (spec.pods) return podsKind(spec.pods);
  if (spec.object) return objectKind(spec.object, namespace);
  if (spec.external) return externalKind(spec.external, namespace);
  throw new Error(`a metric of type "${spec.type}" has no source`);
}
