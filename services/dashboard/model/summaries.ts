// Reduces each object to the few fields that the page needs, so that a hundred thousand pods fit in memory.
import { findCondition, isConditionTrue } from "#kube/conditions";
import { isPaused, type ScaledJob } from "#kube/keda/objects";
import { envAndArgsOf } from "#kube/mentions";
import { controllerOf, isTerminating } from "#kube/meta";
import { ZONE_LABEL } from "#kube/node-affinity";
import { amountsOf, podRequests, type Amounts } from "#kube/pod-resources";
import { readyText, statusText } from "#kube/pod-columns";
import { containerStatusesOf, isPodFinished, isPodReady, restartsOf } from "#kube/pods";
import { toMillis } from "#kube/quantity";
import { rolloutBounds } from "#kube/rollout-bounds";
import type * as kube from "#kube/types";
import { REVISION_ANNOTATION, REVISION_LABEL } from "#kube/well-known";
import { HOLLOW_LABEL } from "#protocol/settings/node-traits";
import { objectKey, type NamedObject } from "../keys.ts";
import type { PodState } from "../pod-states.ts";
import { NO_NODE, type Amount, type HpaSummary, type NodeRow, type PodRow } from "../protocol.ts";

function ownerKeyOf(object: kube.KubeObject): string | undefined {
  const owner = controllerOf(object);
  return owner && objectKey(owner.kind, object.metadata.namespace, owner.name);
}

export const amountOf = ({ cpu = 0, memory = 0 }: Amounts): Amount => ({ cpu, memory });

/** Its `state` is the one that its object alone gives. */
export interface PodSummary extends Omit<PodRow, "workload" | "revision" | "faults"> {
  /** The key of its controller or, if it has none, its own. */
  readonly owner: string;
  /** The label that names the pod's ControllerRevision. */
  readonly revisionHash?: string;
  /** Zero once the pod has finished. */
  readonly requests: Amount;
  /** Absent if it has no address of its own, or has given that back. */
  readonly ip?: string;
  /** When the last of its containers that have restarted began to run again. */
  readonly restartedAtMs?: number;
}

function stateOf(pod: kube.Pod, status: string): PodState {
  if (isPodFinished(pod)) return pod.status.phase === "Succeeded" ? "completed" : "failed";
  if (isTerminating(pod)) return "terminating";
  if (isPodReady(pod)) return "ready";
  if (!pod.spec.nodeName) {
    const { reason } = findCondition(pod.status.conditions, "PodScheduled") ?? {};
    return reason === "Unschedulable" ? "unschedulable" : "unscheduled";
  }
  if (/BackOff|Err|OOMKilled|Invalid|ExitCode|Signal|Unknown/.test(status)) return "failing";
  return pod.status.phase === "Running" ? "unready" : "starting";
}

function restartTimeOf(pod: kube.Pod): number | undefined {
  const times = containerStatusesOf(pod).flatMap(({ restartCount, state }) =>
    restartCount && state?.running?.startedAt ? Date.parse(state.running.startedAt) : [],
  );
  return times.length > 0 ? Math.max(...times) : undefined;
}

export function podSummary(pod: kube.Pod): PodSummary {
  const { uid, namespace = "", name, labels } = pod.metadata;
  const status = statusText(pod);
  return {
    uid,
    namespace,
    name,
    node: pod.spec.nodeName ?? NO_NODE,
    state: stateOf(pod, status),
    status,
    ready: readyText(pod),
    restarts: restartsOf(pod),
    owner: ownerKeyOf(pod) ?? objectKey("Pod", namespace, name),
    ip: isPodFinished(pod) || pod.spec.hostNetwork ? undefined : pod.status.podIP,
    restartedAtMs: restartTimeOf(pod),
    revisionHash: labels?.[REVISION_LABEL],
    requests: amountOf(isPodFinished(pod) ? {} : podRequests(pod.spec)),
  };
}

export type NodeSummary = Pick<NodeRow, "name" | "zone" | "hollow" | "condition" | "flags" | "allocatable">;

export function nodeSummary({ metadata: { name, labels = {} }, spec, status }: kube.Node): NodeSummary {
  const pressures = (status.conditions ?? []).filter(
    (each) => each.type !== "Ready" && each.status === "True",
  );
  return {
    name,
    zone: labels[ZONE_LABEL] ?? "",
    hollow: labels[HOLLOW_LABEL] === "true",
    condition: findCondition(status.conditions, "Ready")?.status === "True" ? "Ready" : "NotReady",
    flags: [...(spec.unschedulable ? ["cordoned"] : []), ...pressures.map(({ type }) => type)],
    allocatable: amountOf(amountsOf(status.allocatable)),
  };
}

/** A rollout that has not finished. */
export interface Rollout {
  readonly oldPods: number;
  /** What keeps it from going on, if that is no pod's doing. */
  readonly heldBy?: "its deadline" | "a pause" | "its update strategy";
}

export interface JobProgress {
  readonly phase: "running" | "suspended" | "complete" | "failed";
  readonly succeeded: number;
  readonly completions: number;
  /** The number of its pods that have failed. */
  readonly failures: number;
  /** The reason of its condition Failed. */
  readonly reason?: string;
  readonly createdAt: string;
}

/** The summary of an object that owns pods, directly or through others. */
export interface OwnerSummary extends NamedObject {
  readonly key: string;
  readonly owner?: string;
  readonly desired: number;
  readonly reported: number;
  readonly revision?: number;
  readonly bounds?: string;
  /** Set while its status is about an earlier version of its spec. */
  readonly isUnobserved?: boolean;
  readonly rollout?: Rollout;
  readonly job?: JobProgress;
  /** Set if it makes Jobs, as a CronJob and a ScaledJob do. */
  readonly jobSource?: { readonly isSuspended: boolean };
  /** Its pods' labels, variables and arguments. They may hold secrets, so they never reach a page. */
  readonly template?: { readonly labels?: kube.Labels; readonly settings: readonly string[] };
}

function ownerSummary(object: kube.KubeObject, desired = 1, reported = 0): OwnerSummary {
  const { kind, metadata } = object;
  const { namespace = "", name } = metadata;
  return {
    key: objectKey(kind, namespace, name),
    kind,
    namespace,
    name,
    owner: ownerKeyOf(object),
    desired,
    reported,
  };
}

const templateOf = (template: kube.PodTemplateSpec | undefined): OwnerSummary["template"] =>
  template?.spec && { labels: template.metadata?.labels, settings: envAndArgsOf(template.spec) };

function replicatedSummary(
  object: kube.Deployment | kube.StatefulSet | kube.DaemonSet,
  desired?: number,
  reported?: number,
): OwnerSummary {
  const { metadata, spec, status } = object;
  return {
    ...ownerSummary(object, desired, reported),
    isUnobserved: (status.observedGeneration ?? 0) < (metadata.generation ?? 0),
    template: templateOf(spec.template),
  };
}

export function deploymentSummary(deployment: kube.Deployment): OwnerSummary {
  const { desired, rolling, maxPods, minAvailable } = rolloutBounds(deployment);
  const { spec, status } = deployment;
  const { replicas = 0, availableReplicas = 0, updatedReplicas: updated = 0, readyReplicas } = status;
  const rule = rolling
    ? `A rollout keeps at least ${minAvailable} available and at most ${maxPods} in all.`
    : "A rollout ends every old pod before it starts a new one.";
  const now = `Now ${availableReplicas} available of ${replicas}, ${updated} up to date.`;
  const isOverdue = findCondition(status.conditions, "Progressing")?.reason === "ProgressDeadlineExceeded";
  const unlessOverdue = spec.paused ? "a pause" : undefined;
  return {
    ...replicatedSummary(deployment, desired, readyReplicas),
    bounds: `${rule} ${now}`,
    rollout:
      isOverdue || replicas > updated
        ? { oldPods: replicas - updated, heldBy: isOverdue ? "its deadline" : unlessOverdue }
        : undefined,
  };
}

export const replicaSetSummary = (set: kube.ReplicaSet): OwnerSummary => ({
  ...ownerSummary(set, set.spec.replicas, set.status.readyReplicas),
  revision: Number(set.metadata.annotations?.[REVISION_ANNOTATION]) || undefined,
  template: controllerOf(set) ? undefined : templateOf(set.spec.template),
});

const ON_DELETE = "A pod is updated only when you delete it.";

export function statefulSetSummary(set: kube.StatefulSet): OwnerSummary {
  const { type, rollingUpdate } = set.spec.updateStrategy ?? {};
  const { replicas = 0, updatedReplicas: updated = 0, currentRevision, updateRevision } = set.status;
  const partition = rollingUpdate?.partition ?? 0;
  const rolling = `A rollout replaces pods from the highest ordinal down to ${partition}.`;
  const isHeld = type === "OnDelete" || updated >= replicas - partition;
  const isRolling = currentRevision !== updateRevision && updated < replicas;
  return {
    ...replicatedSummary(set, set.spec.replicas, set.status.readyReplicas),
    bounds: type === "OnDelete" ? ON_DELETE : rolling,
    rollout: isRolling
      ? { oldPods: replicas - updated, heldBy: isHeld ? "its update strategy" : undefined }
      : undefined,
  };
}

export function daemonSetSummary(set: kube.DaemonSet): OwnerSummary {
  const { type, rollingUpdate: { maxUnavailable = 1, maxSurge = 0 } = {} } = set.spec.updateStrategy ?? {};
  const rolling = `A rollout has at most ${maxUnavailable} unavailable and ${maxSurge} extra.`;
  const { desiredNumberScheduled = 0, currentNumberScheduled = 0, numberReady } = set.status;
  const updated = set.status.updatedNumberScheduled ?? 0;
  const heldBy = type === "OnDelete" ? "its update strategy" : undefined;
  return {
    ...replicatedSummary(set, desiredNumberScheduled, numberReady),
    bounds: type === "OnDelete" ? ON_DELETE : rolling,
    rollout:
      updated < currentNumberScheduled ? { oldPods: currentNumberScheduled - updated, heldBy } : undefined,
  };
}

function phaseOf({ spec, status: { conditions } }: kube.Job): JobProgress["phase"] {
  if (isConditionTrue(conditions, "Complete")) return "complete";
  if (isConditionTrue(conditions, "Failed") || isConditionTrue(conditions, "FailureTarget")) return "failed";
  return spec.suspend ? "suspended" : "running";
}

export function jobSummary(job: kube.Job): OwnerSummary {
  const { metadata, spec, status } = job;
  const { active = 0, ready, succeeded = 0, failed = 0, conditions } = status;
  return {
    ...ownerSummary(job, active, ready),
    job: {
      phase: phaseOf(job),
      succeeded,
      completions: spec.completions ?? Math.max(1, succeeded),
      failures: failed,
      reason: (findCondition(conditions, "Failed") ?? findCondition(conditions, "FailureTarget"))?.reason,
      createdAt: metadata.creationTimestamp,
    },
    template: templateOf(spec.template),
  };
}

export const cronJobSummary = (cronJob: kube.CronJob): OwnerSummary => ({
  ...ownerSummary(cronJob, 0),
  jobSource: { isSuspended: cronJob.spec.suspend ?? false },
  template: templateOf(cronJob.spec.jobTemplate?.spec?.template),
});

export const scaledJobSummary = (scaledJob: ScaledJob): OwnerSummary => ({
  ...ownerSummary(scaledJob, 0),
  jobSource: { isSuspended: isPaused(scaledJob) },
  template: templateOf(scaledJob.spec.jobTargetRef.template),
});

export interface RevisionSummary {
  /** The owner's key and the hash from its pods' label, with a space between. */
  readonly key: string;
  readonly owner: string;
  readonly revision: number;
}

export function revisionSummary(object: kube.ControllerRevision): RevisionSummary {
  const owner = ownerKeyOf(object) ?? "";
  const { name, labels } = object.metadata;
  return { key: `${owner} ${labels?.[REVISION_LABEL] ?? name}`, owner, revision: object.revision ?? 0 };
}

export function hpaSummary({
  metadata,
  spec,
  status,
}: kube.HorizontalPodAutoscaler): HpaSummary & { readonly key: string } {
  const target = spec.metrics?.find(({ resource }) => resource?.name === "cpu")?.resource?.target;
  const seen = status.currentMetrics?.find(({ resource }) => resource?.name === "cpu")?.resource?.current;
  const owner = controllerOf({ metadata });
  const asShare = target?.averageUtilization !== undefined;
  const valueOf = ({ averageUtilization, averageValue }: kube.MetricValueStatus): number | undefined => {
    if (asShare) return averageUtilization === undefined ? undefined : averageUtilization / 100;
    return averageValue === undefined ? undefined : toMillis(averageValue);
  };
  return {
    key: objectKey(spec.scaleTargetRef?.kind ?? "", metadata.namespace, spec.scaleTargetRef?.name),
    name: metadata.name,
    min: spec.minReplicas ?? 1,
    max: spec.maxReplicas ?? 0,
    scaledObject: owner?.kind === "ScaledObject" ? owner.name : undefined,
    cpu: target && {
      unit: asShare ? "share" : "millicores",
      target: valueOf(target) ?? 0,
      seen: seen && valueOf(seen),
    },
  };
}
