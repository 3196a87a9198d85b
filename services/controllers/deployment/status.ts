// A Deployment's replica counts and conditions.
// Upstream: pkg/controller/deployment/progress.go and pkg/controller/deployment/sync.go.
import { sum } from "#base/collections";
import { epochMsOf, type Duration, type Moment } from "#base/time";
import { findCondition } from "#kube/conditions";
import { unlessZero } from "#kube/stored-form";
import type { Deployment, DeploymentCondition, DeploymentStatus } from "#kube/types";
import { progressDeadline } from "./progress-deadline.ts";
import { sizeOf, type Rollout } from "./rollout.ts";

const COMPLETE = "NewReplicaSetAvailable";
const TIMED_OUT = "ProgressDeadlineExceeded";
const PAUSED = "DeploymentPaused";

type ConditionValues = readonly [status: string, reason: string, message: string];

const progressOf = (status: DeploymentStatus): DeploymentCondition | undefined =>
  findCondition(status.conditions, "Progressing");

const without = (status: DeploymentStatus, type: string): DeploymentStatus => ({
  ...status,
  conditions: status.conditions?.filter((condition) => condition.type !== type),
});

/** Sets a condition. Nothing changes if its status and reason are the same, unless `renew` is set. */
function withDeploymentCondition(
  before: DeploymentStatus,
  type: string,
  [status, reason, message]: ConditionValues,
  now: Moment,
  { renew = false } = {},
): DeploymentStatus {
  const known = findCondition(before.conditions, type);
  if (!renew && known?.status === status && known.reason === reason) return before;
  const lastTransitionTime = known?.status === status ? known.lastTransitionTime : now.timestamp;
  const condition = { type, status, reason, message, lastUpdateTime: now.timestamp, lastTransitionTime };
  return { ...before, conditions: [...(without(before, type).conditions ?? []), condition] };
}

/** Sets Progressing and restarts the deadline. A Deployment with no deadline has no such condition. */
export const withProgress = (
  { spec, status }: Deployment,
  values: ConditionValues,
  now: Moment,
): DeploymentStatus =>
  progressDeadline(spec)
    ? withDeploymentCondition(status, "Progressing", values, now, { renew: values[0] !== "False" })
    : status;

/**
 * Records a pause or a resumption in the Progressing condition. The deadline does not run during a pause, and
 * restarts after it.
 */
export function withPauseNoted(deployment: Deployment, now: Moment): DeploymentStatus {
  const reason = progressOf(deployment.status)?.reason;
  const { paused = false } = deployment.spec;
  if (reason === TIMED_OUT || paused === (reason === PAUSED)) return deployment.status;
  const values: ConditionValues = paused
    ? ["Unknown", PAUSED, "Deployment is paused"]
    : ["Unknown", "DeploymentResumed", "Deployment is resumed"];
  return withProgress(deployment, values, now);
}

/** The status with its replica counts and Available condition up to date. */
export function countedStatus(
  { deployment, sets, current, minAvailable }: Rollout,
  now: Moment,
): DeploymentStatus {
  const available = sum(sets, ({ status }) => status.availableReplicas);
  const status = {
    ...deployment.status,
    observedGeneration: deployment.metadata.generation,
    replicas: unlessZero(sum(sets, ({ status }) => status.replicas)),
    updatedReplicas: unlessZero(current?.status.replicas ?? 0),
    readyReplicas: unlessZero(sum(sets, ({ status }) => status.readyReplicas)),
    availableReplicas: unlessZero(available),
    unavailableReplicas: unlessZero(Math.max(0, sum(sets, sizeOf) - available)),
  };
  const values: ConditionValues =
    available >= minAvailable
      ? ["True", "MinimumReplicasAvailable", "Deployment has minimum availability."]
      : ["False", "MinimumReplicasUnavailable", "Deployment does not have minimum availability."];
  return withDeploymentCondition(status, "Available", values, now);
}

export const isComplete = ({ desired }: Rollout, status: DeploymentStatus): boolean =>
  [status.replicas, status.updatedReplicas, status.availableReplicas].every((count = 0) => count === desired);

const outdatedIn = ({ replicas = 0, updatedReplicas = 0 }: DeploymentStatus): number =>
  replicas - updatedReplicas;

const hasAdvanced = (before: DeploymentStatus, after: DeploymentStatus): boolean =>
  outdatedIn(after) < outdatedIn(before) ||
  (["updatedReplicas", "readyReplicas", "availableReplicas"] as const).some(
    (count) => (after[count] ?? 0) > (before[count] ?? 0),
  );

/** The time left until the progress deadline, while the deadline runs. */
export function deadlineLeft(
  { spec, status }: Deployment,
  now: Moment,
  lastInitMs: number,
): Duration | undefined {
  const { reason, lastUpdateTime } = progressOf(status) ?? {};
  if (!lastUpdateTime || reason === COMPLETE || reason === TIMED_OUT) return undefined;
  // The timestamp is rounded down, so count from the end of its second.
  const since = epochMsOf(lastUpdateTime) + 1000;
  const deadline = progressDeadline(spec, Math.max(0, lastInitMs - since));
  return deadline && now.remaining(deadline, { since });
}

/** The status with its replica counts and every condition up to date. */
export function rolloutStatus(rollout: Rollout, now: Moment, lastInitMs: number): DeploymentStatus {
  const status = withProgressingCondition(rollout, countedStatus(rollout, now), now, lastInitMs);
  const failure = rollout.sets
    .map((set) => findCondition(set.status.conditions, "ReplicaFailure"))
    .findLast((condition) => condition !== undefined);
  if (!failure) return without(status, "ReplicaFailure");
  return withDeploymentCondition(
    status,
    "ReplicaFailure",
    [failure.status, failure.reason ?? "", failure.message ?? ""],
    now,
  );
}

function withProgressingCondition(
  rollout: Rollout,
  status: DeploymentStatus,
  now: Moment,
  lastInitMs: number,
): DeploymentStatus {
  const { deployment, current } = rollout;
  if (!progressDeadline(deployment.spec)) return without(status, "Progressing");
  // A finished rollout stays finished, whatever happens to its pods later.
  if (progressOf(status)?.reason === COMPLETE && outdatedIn(status) === 0) return status;

  const subject = current
    ? `ReplicaSet "${current.metadata.name}"`
    : `Deployment "${deployment.metadata.name}"`;
  const progressing = (values: ConditionValues): DeploymentStatus =>
    withProgress({ ...deployment, status }, values, now);
  if (isComplete(rollout, status))
    return progressing(["True", COMPLETE, `${subject} has successfully progressed.`]);
  if (hasAdvanced(deployment.status, status))
    return progressing(["True", "ReplicaSetUpdated", `${subject} is progressing.`]);
  if (deadlineLeft(deployment, now, lastInitMs)?.ms === 0)
    return progressing(["False", TIMED_OUT, `${subject} has timed out progressing.`]);
  return status;
}
