// The pod garbage collector: deletes the pods that no node agent will ever remove.
// Upstream: pkg/controller/podgc/gc_controller.go.
import { clusterSeconds, type Moment } from "#base/time";
import { ignoreNotFound } from "#kube/api-error";
import { isTerminating } from "#kube/meta";
import { hasTaint, isNodeReady } from "#kube/nodes";
import { isPodFinished } from "#kube/pods";
import { nodes, pods } from "#kube/resources";
import { OUT_OF_SERVICE_TAINT } from "#kube/taints";
import type { Node, Pod, PodStatus } from "#kube/types";
import { inOrder, remove, setStatus, together, type Action } from "../shared/actions.ts";
import {
  NO_ACTIONS,
  startReconciler,
  synced,
  type ControllerContext,
  type ActionPlan,
} from "../shared/context.ts";
import { byNodeName } from "../shared/indexes.ts";
import { oldestFirst } from "../shared/ordering.ts";
import { disruptedStatus } from "../shared/pod-control.ts";

/** The time for a deleted node to register again and keep its pods. */
const QUARANTINE = clusterSeconds(40, { floorSeconds: 2 });
export const MAX_FINISHED_PODS = 12_500;

export interface ObservedNode {
  readonly pods: readonly Pod[];
  /** The pods' node. Both this and `missingSince` are absent for the pods that are not bound. */
  readonly node?: Node;
  readonly missingSince?: Moment;
}

function forceDelete(pod: Pod, status: PodStatus = pod.status): Action[] {
  const finished = isPodFinished(pod);
  // Only its finalizers keep it now.
  if (finished && pod.metadata.deletionGracePeriodSeconds === 0) return [];
  const failing = finished ? [] : setStatus(pods, pod, { ...status, phase: "Failed" });
  return [inOrder([...failing, remove(pods, pod, { gracePeriodSeconds: 0 })])];
}

const isOutOfService = (node: Node): boolean => !isNodeReady(node) && hasTaint(node, OUT_OF_SERVICE_TAINT);

export function planStrandedPods(
  { pods: stranded, node, missingSince }: ObservedNode,
  now: Moment,
): ActionPlan {
  if (missingSince) {
    const left = now.remaining(QUARANTINE, { since: missingSince });
    if (left.ms > 0) return { actions: [], wakeIn: left };
    const disrupted = (pod: Pod): PodStatus =>
      disruptedStatus(pod, "DeletionByPodGC", "PodGC: node no longer exists", now);
    return { actions: together(stranded.flatMap((pod) => forceDelete(pod, disrupted(pod)))) };
  }
  if (node && !isOutOfService(node)) return NO_ACTIONS;
  return { actions: together(stranded.filter(isTerminating).flatMap((pod) => forceDelete(pod))) };
}

/** Deletes the finished pods beyond the limit: evicted pods first, and then the oldest. */
export function planFinishedPods(finished: readonly Pod[]): ActionPlan {
  const evicted = ({ status }: Pod): number => Number(status.reason === "Evicted");
  const toDelete = finished
    .toSorted((a, b) => evicted(b) - evicted(a) || oldestFirst(a, b))
    .slice(0, -MAX_FINISHED_PODS);
  return { actions: together(toDelete.flatMap((pod) => forceDelete(pod))) };
}

export async function startPodCollector(context: ControllerContext): Promise<void> {
  const { api, informers, clock } = context;
  const [allPods, allNodes] = await synced(informers.of(pods), informers.of(nodes));
  const podsOn = byNodeName(allPods);
  const missing = new Map<string, Moment>();
  startReconciler<ObservedNode>(context, {
    name: "pod-garbage-collector",
    watch(enqueue) {
      allNodes.onChange(({ key, after, storedAtMs }) => {
        if (!after || missing.has(key) || isOutOfService(after)) enqueue(key, storedAtMs);
      });
      allPods.onChange(({ object: pod, storedAtMs }) => {
        const { nodeName = "" } = pod.spec;
        const node = allNodes.get(nodeName);
        const stranded = nodeName ? !node || isOutOfService(node) : isTerminating(pod);
        if (stranded) enqueue(nodeName, storedAtMs);
      });
    },
    async observe(name) {
      const inUse = name !== "" && podsOn.count(name) > 0;
      const node =
        allNodes.get(name) ?? (inUse ? await api.get(nodes, { name }).catch(ignoreNotFound) : undefined);
      if (node || !inUse) missing.delete(name);
      else if (!missing.has(name)) missing.set(name, clock.now());
      return { pods: podsOn(name), node, missingSince: missing.get(name) };
    },
    plan: planStrandedPods,
  });

  const finished = allPods.index((pod) => (isPodFinished(pod) ? "" : undefined));
  startReconciler<readonly Pod[]>(context, {
    name: "finished-pod",
    watch: (enqueue) =>
      allPods.onChange(({ after, storedAtMs }) => {
        if (after && isPodFinished(after) && finished.count("") > MAX_FINISHED_PODS) enqueue("", storedAtMs);
      }),
    observe: finished,
    plan: planFinishedPods,
  });
}
