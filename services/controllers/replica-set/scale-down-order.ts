// Upstream: `ActivePodsWithRanks` in pkg/controller/controller_utils.go.
import { groupBy } from "#base/collections";
import type { Moment } from "#base/time";
import { isSidecar } from "#kube/pods";
import type { ContainerStatus, Pod } from "#kube/types";
import { DELETION_COST } from "#kube/well-known";
import { compareText } from "../shared/ordering.ts";
import { readySince } from "../shared/pod-control.ts";

const PHASE_ORDER: Readonly<Record<string, number>> = { Unknown: 1, Running: 2 };

const mostRestarts = (statuses: readonly ContainerStatus[] = []): number =>
  Math.max(0, ...statuses.map(({ restartCount }) => restartCount));

function mostSidecarRestarts({ spec, status }: Pod): number {
  const sidecars = spec.initContainers?.filter(isSidecar).map(({ name }) => name) ?? [];
  return mostRestarts(status.initContainerStatuses?.filter(({ name }) => sidecars.includes(name)));
}

/**
 * Sorts pods so that the cheapest to delete come first. `relatedPods` are the active pods of the whole
 * Deployment: the more of them share a pod's node, the sooner that pod is deleted.
 */
export function scaleDownOrder(pods: readonly Pod[], relatedPods: readonly Pod[], now: Moment): Pod[] {
  const byNode = groupBy(relatedPods, ({ spec }) => spec.nodeName ?? "");
  const ranked = pods.map((pod) => ({
    pod,
    bound: Number(Boolean(pod.spec.nodeName)),
    phase: PHASE_ORDER[pod.status.phase ?? ""] ?? 0,
    readyAt: readySince(pod),
    cost: Number(pod.metadata.annotations?.[DELETION_COST]) || 0,
    podsOnNode: byNode.get(pod.spec.nodeName ?? "")?.length ?? 0,
    restarts: mostRestarts(pod.status.containerStatuses),
    sidecarRestarts: mostSidecarRestarts(pod),
  }));

  // Ages count by their power of two in nanoseconds. Among pods of a like age the uid, which is random, decides.
  const magnitude = (time: string): number =>
    Math.floor(Math.log2(Math.max(1, (now.epochMs - Date.parse(time)) * 1e6)));
  const youngerFirst = (a: Pod, b: Pod, timeA?: string, timeB?: string): number =>
    !timeA || !timeB || timeA === timeB
      ? 0
      : magnitude(timeA) - magnitude(timeB) || compareText(a.metadata.uid, b.metadata.uid);

  return ranked
    .sort(
      (a, b) =>
        a.bound - b.bound ||
        a.phase - b.phase ||
        Number(Boolean(a.readyAt)) - Number(Boolean(b.readyAt)) ||
        a.cost - b.cost ||
        b.podsOnNode - a.podsOnNode ||
        youngerFirst(a.pod, b.pod, a.readyAt, b.readyAt) ||
        b.restarts - a.restarts ||
        b.sidecarRestarts - a.sidecarRestarts ||
        youngerFirst(a.pod, b.pod, a.pod.metadata.creationTimestamp, b.pod.metadata.creationTimestamp),
    )
    .map(({ pod }) => pod);
}
