// Deletes pods from nodes with NoExecute taints, once they no longer tolerate them.
// Upstream: pkg/controller/tainteviction/taint_eviction.go.
import { clusterSeconds, type Moment } from "#base/time";
import { normal } from "#component/event-recorder";
import { isTerminating, keyOf, sameJson } from "#kube/meta";
import { nodes, pods } from "#kube/resources";
import { matchesTaint } from "#kube/taints";
import type { Node, Pod, Taint } from "#kube/types";
import { counter } from "#telemetry/metrics";
import { event, remove, setStatus } from "../shared/actions.ts";
import {
  NO_ACTIONS,
  startReconciler,
  synced,
  type ControllerContext,
  type ActionPlan,
} from "../shared/context.ts";
import { byNodeName } from "../shared/indexes.ts";
import { disruptedStatus } from "../shared/pod-control.ts";

const REASON = "TaintManagerEviction";

const evictingTaints = (node: Node | undefined): Taint[] =>
  node?.spec.taints?.filter(({ effect }) => effect === "NoExecute") ?? [];

/**
 * The time for which the pod may stay on the node; Infinity if there is no limit. For each taint, the first
 * matching toleration counts.
 */
export function toleratedSeconds(pod: Pod, node: Node | undefined): number {
  const limits = evictingTaints(node).map((taint) => {
    const toleration = pod.spec.tolerations?.find((candidate) => matchesTaint(candidate, taint));
    return toleration ? Math.max(0, toleration.tolerationSeconds ?? Infinity) : 0;
  });
  return Math.min(...limits);
}

export interface Observed {
  readonly pod: Pod;
  readonly toleratedSeconds: number;
  /**
   * The moment at which this process first saw that the pod's time was limited. A new leader starts the count
   * again.
   */
  readonly since?: Moment;
}

export function planEviction({ pod, toleratedSeconds: seconds, since }: Observed, now: Moment): ActionPlan {
  if (!since || isTerminating(pod)) return NO_ACTIONS;
  if (seconds === Infinity)
    return { actions: [event(pod, normal(REASON, `Cancelling deletion of Pod ${keyOf(pod)}`))] };
  const left = now.remaining(clusterSeconds(seconds), { since });
  if (left.ms > 0) return { actions: [], wakeIn: left };
  const status = disruptedStatus(
    pod,
    "DeletionByTaintManager",
    "Taint manager: deleting due to NoExecute taint",
    now,
  );
  return {
    actions: [
      ...setStatus(pods, pod, status),
      event(pod, normal(REASON, `Marking for deletion Pod ${keyOf(pod)}`)),
      remove(pods, pod),
    ],
  };
}

export async function startTaintEviction(context: ControllerContext): Promise<void> {
  const { informers, clock } = context;
  const [allPods, allNodes] = await synced(informers.of(pods), informers.of(nodes));
  const podsOn = byNodeName(allPods);
  const nodeOf = ({ spec }: Pod): Node | undefined => allNodes.get(spec.nodeName ?? "");
  const limitedSince = new Map<string, Moment>();
  const deletions = counter(
    context.metrics,
    "taint_eviction_controller_pod_deletions_total",
    "Pods deleted for a NoExecute taint.",
  );
  startReconciler<Observed>(context, {
    name: "taint-eviction",
    kind: "Pod",
    workers: 128,
    watch(enqueue) {
      allNodes.onChange(({ key, before, after, storedAtMs }) => {
        if (sameJson(evictingTaints(before), evictingTaints(after))) return;
        for (const pod of podsOn(key)) enqueue(keyOf(pod), storedAtMs);
      });
      allPods.onChange(({ key, after, storedAtMs }) => {
        if (!after) limitedSince.delete(key);
        else if (evictingTaints(nodeOf(after)).length > 0) enqueue(key, storedAtMs);
      });
    },
    observe(key) {
      const pod = allPods.get(key);
      if (!pod) return undefined;
      const seconds = toleratedSeconds(pod, nodeOf(pod));
      if (seconds < Infinity && !limitedSince.has(key)) limitedSince.set(key, clock.now());
      const since = limitedSince.get(key);
      if (seconds === Infinity) limitedSince.delete(key);
      return { pod, toleratedSeconds: seconds, since };
    },
    plan: planEviction,
    onEffect: ({ type }) => {
      if (type === "delete") deletions.inc();
    },
  });
}
