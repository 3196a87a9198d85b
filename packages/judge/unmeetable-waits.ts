// Waits that can no longer be met.
import { isStuck, type Cause, type Diagnosis } from "#diagnosis/finding";
import { findCondition, isConditionTrue } from "#kube/conditions";
import { controllerOf } from "#kube/meta";
import { allContainers, isPodFinished } from "#kube/pods";
import type { Deployment, Job, KubeObject, Pod } from "#kube/types";
import type { Expectation } from "./expectations.ts";
import type { Evaluation, JudgeInput } from "./measurement.ts";
import { podsOf } from "./workload-measures.ts";

/** What neither more time nor a faster host would mend. */
export const PERMANENT_CAUSES: ReadonlySet<Cause> = new Set<Cause>([
  "bad-image",
  "bad-config",
  "volume",
  "unbound-claim",
  "no-fitting-node",
  "unscheduled",
  "scheduling-gated",
  "readiness-gate",
  "quota",
  "create-refused",
  "rollout-paused",
]);

/** Whether it names a cause that a quiet host would show too. */
export const holdsOnAnyHost = (diagnosis: Diagnosis | undefined): boolean =>
  (diagnosis?.findings ?? [])
    .filter(isStuck)
    .some(
      ({ cause, evidence }) =>
        PERMANENT_CAUSES.has(cause) ||
        ["crash", "budget", "component-down", "selects-nothing", "wrong-port"].includes(cause) ||
        (cause === "failing-probe" && evidence.some((line) => /statuscode: 4\d\d/.test(line))),
    );

/** Measures of a whole stretch, by the side that they can never come back from. */
const ONE_WAY: Partial<Record<Expectation["type"], readonly Evaluation["miss"][]>> = {
  failedRequests: ["above"],
  restarts: ["above"],
  oomKills: ["above"],
  events: ["above"],
  mostReplicas: ["above"],
  reversals: ["above"],
  leastAvailable: ["below"],
  leastReplicas: ["below"],
  replicas: ["above", "below"],
};

function endOf(object: KubeObject): string | undefined {
  if (object.kind === "Job") {
    const { conditions } = (object as Job).status;
    if (isConditionTrue(conditions, "Failed"))
      return `the Job has failed (${findCondition(conditions, "Failed")?.reason})`;
    return isConditionTrue(conditions, "Complete") ? "the Job is Complete" : undefined;
  }
  // A StatefulSet puts a new pod under the same name.
  const hasEnded =
    object.kind === "Pod" && isPodFinished(object as Pod) && controllerOf(object)?.kind !== "StatefulSet";
  return hasEnded ? `the pod has ended as ${(object as Pod).status.phase}` : undefined;
}

/** Image rules are fixed for a cluster's life, so a pull that failed never succeeds. */
function missingImageOf(input: JudgeInput): string | undefined {
  const object = input.object as Deployment | Pod;
  const spec = "template" in object.spec ? object.spec.template.spec : object.spec;
  if (!spec?.containers) return undefined;
  const wanted = new Set(allContainers(spec).map(({ image }) => image));
  const isStuckOnIt = podsOf(input).some(
    ({ states, containers }) =>
      /ImagePull|InvalidImageName|ErrImageNeverPull/.test(states.at(-1)?.reason ?? "") &&
      containers.every(({ image }) => wanted.has(image)),
  );
  return isStuckOnIt ? "its image cannot be pulled" : undefined;
}

/** Why waiting longer for a evaluation that does not hold is of no use; undefined if it may yet. */
export function whyUnmeetable(
  expectation: Expectation,
  input: JudgeInput,
  { miss }: Evaluation,
): string | undefined {
  const { type } = expectation;
  if (ONE_WAY[type]?.includes(miss) && (miss === "above" || podsOf(input).length > 0))
    return "it has passed its bound";
  // Events and pods come a moment after the status, and a finished object can still be deleted.
  if (input.object === undefined || type === "gone" || type === "events") return undefined;
  const isOfReadiness = type === "ready" || type === "settled";
  const end = endOf(input.object as KubeObject);
  if (type === "settled" && end?.endsWith("Complete")) return undefined;
  if (type === "pods" && expectation.state === undefined) return undefined;
  if (type === "field" && !/^\.?status\b/.test(expectation.path)) return undefined;
  return end ?? (isOfReadiness ? missingImageOf(input) : undefined);
}
