// Creating, deleting and counting pods, for every kind of workload.
// Upstream: pkg/controller/controller_utils.go.
import { realSeconds, type Duration, type Moment } from "#base/time";
import { normal, warning, type EventNote } from "#component/event-recorder";
import { findCondition, withCondition } from "#kube/conditions";
import { controlledBy } from "#kube/meta";
import { pods } from "#kube/resources";
import type { Draft, KubeObject, Pod, PodStatus, PodTemplateSpec } from "#kube/types";
import { create, event, inOrder, remove, together, type Action } from "./actions.ts";

/**
 * The most events recorded for one batch of pods, which is Kubernetes' burst for one object. An event for each
 * of a thousand pods would double the writes.
 */
const MAX_POD_EVENTS = 25;

/** The most pods that one pass creates or deletes. */
export const MAX_BURST = 500;

const eventIfWithinBurst = (owner: KubeObject, position: number, note: EventNote): Action[] =>
  position < MAX_POD_EVENTS ? [event(owner, note)] : [];

export function podFromTemplate(owner: KubeObject, { metadata = {}, spec }: PodTemplateSpec): Draft<Pod> {
  const { namespace, name } = owner.metadata;
  const { labels, annotations, finalizers } = metadata;
  const ownerReferences = [controlledBy(owner)];
  return {
    metadata: { namespace, generateName: `${name}-`, labels, annotations, finalizers, ownerReferences },
    spec,
  };
}

/** The size of a slow start's last batch, in a pass that creates `MAX_BURST` pods. */
export const FULL_BATCH = 256;

/** Runs creations in batches of 1, 2, 4 and so on, so that pods which would all be refused cost one request. */
export function slowStart(creations: readonly Action[], firstBatch = 1): Action {
  const batches: Action[] = [];
  for (let start = 0, size = firstBatch; start < creations.length; start += size, size *= 2)
    batches.push(...together(creations.slice(start, start + size)));
  return inOrder(batches);
}

export function createPods(owner: KubeObject, drafts: readonly Draft<Pod>[], firstBatch = 1): Action {
  const creations = drafts.map((draft, i): Action => ({
    ...create(pods, draft),
    onDone: ({ metadata }) =>
      eventIfWithinBurst(owner, i, normal("SuccessfulCreate", `Created pod: ${metadata.name}`)),
    onRefused: (message) => [event(owner, warning("FailedCreate", `Error creating: ${message}`))],
  }));
  return slowStart(creations, firstBatch);
}

export function deletePods(owner: KubeObject, toDelete: readonly Pod[]): Action {
  const deletions = toDelete.map((pod, i): Action => ({
    ...remove(pods, pod),
    onDone: () =>
      eventIfWithinBurst(owner, i, normal("SuccessfulDelete", `Deleted pod: ${pod.metadata.name}`)),
    onRefused: (message) => [event(owner, warning("FailedDelete", `Error deleting: ${message}`))],
  }));
  return inOrder(together(deletions));
}

/** The time at which the pod became ready; undefined if it is not ready. */
export function readySince(pod: Pod): string | undefined {
  const ready = findCondition(pod.status.conditions, "Ready");
  return ready?.status === "True" ? (ready.lastTransitionTime ?? pod.metadata.creationTimestamp) : undefined;
}

export interface Availability {
  readonly ready: number;
  readonly available: number;
  /** The time until the next ready pod has been ready for `minReadySeconds`. */
  readonly changesIn?: Duration;
}

export function availabilityOf(active: readonly Pod[], minReadySeconds: number, now: Moment): Availability {
  const readyTimes = active.flatMap((pod) => readySince(pod) ?? []);
  const waits = (minReadySeconds > 0 ? readyTimes : [])
    .map((since) => now.remaining(realSeconds(minReadySeconds), { since }))
    .filter(({ ms }) => ms > 0)
    .sort((a, b) => a.ms - b.ms);
  return { ready: readyTimes.length, available: readyTimes.length - waits.length, changesIn: waits[0] };
}

export const isAvailable = (pod: Pod, minReadySeconds: number, now: Moment): boolean =>
  availabilityOf([pod], minReadySeconds, now).available === 1;

/** The pod's status with a DisruptionTarget condition, which says that the cluster is about to terminate it and why. */
export function disruptedStatus(pod: Pod, reason: string, message: string, now: Moment): PodStatus {
  const observedGeneration = pod.metadata.generation;
  const condition = { type: "DisruptionTarget", status: "True", reason, message, observedGeneration };
  return { ...pod.status, conditions: withCondition(pod.status.conditions, condition, now.timestamp) };
}
