// Judges the expectations `ready`, `settled` and `gone`.
import { plural } from "#base/words";
import { isConditionTrue } from "#kube/conditions";
import type { DaemonSet, Deployment, Job, KubeObject, Pod, StatefulSet } from "#kube/types";
import type { Expectation } from "./expectations.ts";
import { availableAt, outagesOf, replicaSeries } from "./availability.ts";
import type { Evaluation, JudgeInput } from "./measurement.ts";
import { routesHaveCaughtUp } from "./routes.ts";
import { podsOf } from "./workload-measures.ts";

export const MISSING = "it does not exist";

/** Says what a rollout still waits for. Undefined once it is done. */
function whyRolloutIsIncomplete(wanted: number, updated = 0, available = 0, total = 0): string | undefined {
  if (updated < wanted) return `${updated} of ${wanted} pods are up to date`;
  if (available < wanted) return `${available} of ${wanted} pods are available`;
  return total > wanted ? `it still has ${plural(total, "pod")}, and wants ${wanted}` : undefined;
}

/**
 * The reason why an object's status is not ready, or undefined if it is. For workloads this follows `kubectl rollout
 * status`: staging/src/k8s.io/kubectl/pkg/polymorphichelpers/rollout_status.go.
 */
export function whyNotReady(object: KubeObject): string | undefined {
  const { metadata, status } = object as Deployment;
  if (object.kind === "Job") {
    const { conditions } = (object as Job).status;
    if (isConditionTrue(conditions, "Complete")) return undefined;
    return isConditionTrue(conditions, "Failed") ? "it has failed" : "it is not Complete";
  }
  if (object.kind === "Pod" || object.kind === "Node") {
    return isConditionTrue((object as Pod).status.conditions, "Ready") ? undefined : "it is not Ready";
  }
  if ((status.observedGeneration ?? 0) < (metadata.generation ?? 0))
    return "its controller has not seen its latest spec";
  if (object.kind === "DaemonSet") {
    const {
      desiredNumberScheduled = 0,
      updatedNumberScheduled,
      numberAvailable,
    } = (object as DaemonSet).status;
    return whyRolloutIsIncomplete(desiredNumberScheduled, updatedNumberScheduled, numberAvailable);
  }
  const { replicas = 1, updateStrategy } = (object as StatefulSet).spec;
  const heldBack =
    updateStrategy?.type === "OnDelete" ? replicas : (updateStrategy?.rollingUpdate?.partition ?? 0);
  return whyRolloutIsIncomplete(
    replicas,
    (status.updatedReplicas ?? 0) + heldBack,
    status.availableReplicas,
    status.replicas,
  );
}

/**
 * The reason why an object cannot serve though its status is ready. Its controller may be dead, or unaware of a lost
 * node.
 */
function whyUnavailable(input: JudgeInput): string | undefined {
  const { timeline, subject = "", window } = input;
  const { kind } = input.object as KubeObject;
  if (kind === "Pod")
    return availableAt(timeline, podsOf(input), window.toMs).length > 0 ? undefined : "it cannot serve";
  if (kind === "Node") {
    const isDown = outagesOf(timeline.faults).some(
      ({ node, toMs }) => subject === `node/${node}` && toMs >= window.toMs,
    );
    return isDown ? "it is down, though the API shows it as Ready" : undefined;
  }
  const { desired = 0, available = 0 } = replicaSeries(timeline, subject).at(-1) ?? {};
  return available < desired ? `${available} of ${desired} pods are available` : undefined;
}

function whyUnsettled(input: JudgeInput): string | undefined {
  const states = podsOf(input).flatMap((pod) => pod.states.at(-1) ?? []);
  if (states.some(({ state }) => state === "terminating")) return "a pod is still terminating";
  const changedMs = states.reduce((latest, { atMs }) => Math.max(latest, atMs), 0);
  const haveCaughtUp = routesHaveCaughtUp(input.timeline, { fromMs: changedMs, toMs: input.window.toMs });
  return haveCaughtUp ? undefined : "Service routes may not have caught up with its pods";
}

export function evaluateReady(
  { type, of }: Extract<Expectation, { type: "ready" | "settled" }>,
  input: JudgeInput,
): Evaluation {
  const problem =
    input.object === undefined
      ? MISSING
      : (whyNotReady(input.object as KubeObject) ??
        whyUnavailable(input) ??
        (type === "settled" ? whyUnsettled(input) : undefined));
  return { expected: `${of} is ${type}`, observed: problem ?? "it is", holds: problem === undefined };
}

export const evaluateGone = (of: string, object: unknown): Evaluation => ({
  expected: `${of} is gone`,
  observed: object === undefined ? "it is" : "it exists",
  holds: object === undefined,
});
