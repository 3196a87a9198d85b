// The replica calculation for metrics that have a value for each pod.
// Upstream: pkg/controller/podautoscaler/replica_calculator.go.
import { sum } from "#base/collections";
import { podRequests } from "#kube/pod-resources";
import { longRunningContainers } from "#kube/pods";
import { fromMillis, toMillis } from "#kube/quantity";
import type { MetricTarget, MetricValueStatus, Pod } from "#kube/types";
import type { Proposal, Unmeasurable } from "#protocol/messages/hpa-decisions";
import type { PodSample } from "./observation.ts";
import { groupPods } from "./pod-groups.ts";
import { isTolerated, NO_PODS, type CalculationContext } from "./proposal.ts";

export interface PerPodMetric {
  readonly target: MetricTarget;
  /** The resource's name; absent for a custom metric. */
  readonly resource?: string;
  readonly container?: string;
}

type Usage = readonly { readonly pod: Pod; readonly millis: number }[];

/** A way to compare usage with the target: by value, or by utilization. */
interface TargetComparison {
  readonly measure: (usage: Usage) => { readonly ratio: number; readonly status: MetricValueStatus };
  /** The usage assumed for a pod without metrics when the other pods would scale down. */
  readonly busyMillis: (pod: Pod) => number;
}

const totalOf = (usage: Usage): number => sum(usage.map(({ millis }) => millis));
const averageOf = (usage: Usage): number => Math.floor(totalOf(usage) / usage.length);

function requestMillis(
  { spec, metadata }: Pod,
  { resource = "", container }: PerPodMetric,
): number | Unmeasurable {
  if (!container && Object.keys(spec.resources?.requests ?? {}).length > 0) {
    const amount = podRequests(spec)[resource];
    if (amount === undefined)
      return { error: `missing pod-level request for ${resource} in Pod ${metadata.name}` };
    return resource === "cpu" ? amount : amount * 1000;
  }
  const measured = longRunningContainers(spec).filter(({ name }) => !container || name === container);
  const lacking = measured.find(({ resources }) => resources?.requests?.[resource] === undefined);
  if (lacking)
    return { error: `missing request for ${resource} in container ${lacking.name} of Pod ${metadata.name}` };
  return sum(measured.map(({ resources }) => toMillis(resources?.requests?.[resource])));
}

function byValue(targetMillis: number): TargetComparison {
  return {
    measure: (usage) => ({
      ratio: averageOf(usage) / targetMillis,
      status: { averageValue: fromMillis(averageOf(usage)) },
    }),
    busyMillis: () => targetMillis,
  };
}

/** Compares usage with requests. A single pod without a request fails the metric, even if that pod is not counted. */
function byUtilization(metric: PerPodMetric, pods: readonly Pod[]): TargetComparison | Unmeasurable {
  const { averageUtilization: targetPercent = 0 } = metric.target;
  const requests = new Map<Pod, number>();
  for (const pod of pods) {
    const request = requestMillis(pod, metric);
    if (typeof request !== "number") return request;
    requests.set(pod, request);
  }
  return {
    measure(usage) {
      // Cut to a whole percent before the ratio is taken, as in Kubernetes.
      const percent = Math.floor(
        (totalOf(usage) * 100) / sum(usage.map(({ pod }) => requests.get(pod) ?? 0)),
      );
      return {
        ratio: percent / targetPercent,
        status: { averageValue: fromMillis(averageOf(usage)), averageUtilization: percent },
      };
    },
    busyMillis: (pod) => Math.floor(((requests.get(pod) ?? 0) * Math.max(100, targetPercent)) / 100),
  };
}

/** Proposes a replica count from a Resource, ContainerResource or Pods metric. */
export function proposePerPod(
  metric: PerPodMetric,
  samples: ReadonlyMap<string, PodSample>,
  { pods, specReplicas, tolerance, now }: CalculationContext,
): Proposal | Unmeasurable {
  if (pods.length === 0) return { error: NO_PODS };
  const { counted, unready, missing, ignored } = groupPods(pods, samples, metric.resource, now);
  if (counted.length === 0)
    return { error: "did not receive metrics for targeted pods (pods might be unready)" };
  const { averageValue } = metric.target;
  const comparison =
    averageValue === undefined ? byUtilization(metric, pods) : byValue(toMillis(averageValue));
  if ("error" in comparison) return comparison;

  const usage = counted.map((pod) => ({ pod, millis: samples.get(pod.metadata.name)?.millis ?? 0 }));
  const { ratio, status } = comparison.measure(usage);
  // Every request is zero.
  if (!Number.isFinite(ratio)) return { error: "no metrics returned matched known pods" };
  const measured = {
    pods: {
      counted: counted.length,
      unready: unready.length,
      missing: missing.length,
      ignored: ignored.length,
    },
    usage: status,
    ratio,
  };

  // For the pods that were not counted, assume the usage that works against the scaling.
  const assumed: Usage =
    ratio > 1
      ? [...missing, ...unready].map((pod) => ({ pod, millis: 0 }))
      : missing.map((pod) => ({ pod, millis: comparison.busyMillis(pod) }));
  if (assumed.length === 0 || ratio === 1) {
    return isTolerated(ratio, tolerance)
      ? { ...measured, heldBy: "tolerance", replicas: specReplicas }
      : { ...measured, times: counted.length, replicas: Math.ceil(ratio * counted.length) };
  }

  const adjustedRatio = comparison.measure([...usage, ...assumed]).ratio;
  const times = usage.length + assumed.length;
  const replicas = Math.ceil(adjustedRatio * times);
  const opposes = (change: number): boolean => change * (ratio - 1) < 0;
  // Surge pods can make the count move against the ratio.
  if (
    isTolerated(adjustedRatio, tolerance) ||
    opposes(adjustedRatio - 1) ||
    opposes(replicas - specReplicas)
  ) {
    const heldBy = isTolerated(ratio, tolerance) ? "tolerance" : "pods set aside";
    return { ...measured, adjustedRatio, heldBy, replicas: specReplicas };
  }
  return { ...measured, adjustedRatio, times, replicas };
}
