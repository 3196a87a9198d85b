// The replica calculation for metrics that have one value for the whole target.
// Upstream: pkg/controller/podautoscaler/replica_calculator.go.
import { isPodReady } from "#kube/pods";
import { fromMillis, toMillis } from "#kube/quantity";
import type { MetricTarget } from "#kube/types";
import type { Proposal, Unmeasurable } from "#protocol/messages/hpa-decisions";
import { isTolerated, NO_PODS, type CalculationContext } from "./proposal.ts";

/** Proposes a count for an AverageValue target, by dividing the total among the replicas that exist. */
function proposeShare(
  shareMillis: number,
  millis: number,
  { statusReplicas, tolerance }: CalculationContext,
): Proposal {
  const replicaCount = Math.max(1, statusReplicas);
  const measured = {
    usage: { averageValue: fromMillis(Math.ceil(millis / replicaCount)) },
    ratio: millis / (shareMillis * replicaCount),
  };
  return statusReplicas > 0 && isTolerated(measured.ratio, tolerance)
    ? { ...measured, heldBy: "tolerance", replicas: statusReplicas }
    : { ...measured, times: replicaCount, replicas: Math.ceil(millis / shareMillis) };
}

/** Proposes a replica count from an Object or External metric, which gives one number for the whole target. */
export function proposeFromTotal(
  target: MetricTarget,
  millis: number,
  context: CalculationContext,
): Proposal | Unmeasurable {
  if (target.type === "AverageValue") return proposeShare(toMillis(target.averageValue), millis, context);
  const { specReplicas, pods, tolerance } = context;
  const ratio = millis / toMillis(target.value);
  const measured = { usage: { value: fromMillis(millis) }, ratio };
  if (specReplicas === 0) return { ...measured, times: 1, replicas: Math.ceil(ratio) };
  if (isTolerated(ratio, tolerance)) return { ...measured, heldBy: "tolerance", replicas: specReplicas };
  if (pods.length === 0) return { error: `unable to calculate ready pods: ${NO_PODS}` };
  const counted = pods.filter((pod) => pod.status.phase === "Running" && isPodReady(pod)).length;
  return {
    ...measured,
    pods: { counted, unready: pods.length - counted, missing: 0, ignored: 0 },
    times: counted,
    replicas: Math.ceil(ratio * counted),
  };
}
