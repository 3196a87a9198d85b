// A failed node cannot say that its pods are down, so this says it, and Services stop using them.
import type { Moment } from "#base/time";
import { warning } from "#component/event-recorder";
import { findCondition, withCondition } from "#kube/conditions";
import { keyOf } from "#kube/meta";
import { nodes, pods } from "#kube/resources";
import type { Node, Pod } from "#kube/types";
import { event, setStatus } from "../shared/actions.ts";
import { NOTHING, reconcile, synced, type Context, type Decision } from "../shared/context.ts";
import { byNodeName } from "../shared/indexes.ts";
import { readinessOf } from "./health.ts";
import { NODE_CONTROLLER } from "./monitor.ts";

export interface PlacedPod {
  readonly pod: Pod;
  readonly node?: Node;
}

const hasFailed = (node: Node | undefined): boolean => (readinessOf(node) ?? "True") !== "True";

export function planPodReadiness({ pod, node }: PlacedPod, now: Moment): Decision {
  const ready = findCondition(pod.status.conditions, "Ready");
  if (!hasFailed(node) || !ready || ready.status === "False") return NOTHING;
  const conditions = withCondition(pod.status.conditions, { ...ready, status: "False" }, now.timestamp);
  return {
    actions: [
      ...setStatus(pods, pod, { ...pod.status, conditions }),
      event(pod, warning("NodeNotReady", "Node is not ready")),
    ],
  };
}

export async function startPodReadiness(context: Context): Promise<void> {
  const { informers } = context;
  const [allPods, allNodes] = await synced(informers.of(pods), informers.of(nodes));
  const podsOn = byNodeName(allPods);
  reconcile<PlacedPod>(context, {
    name: "node-pod-readiness",
    reportsAs: NODE_CONTROLLER,
    workers: 128,
    // Only as the node fails. An agent that later says a pod is ready is alive, and knows better.
    watch: (enqueue) =>
      allNodes.onChange(({ key, before, after, storedAtMs }) => {
        if (!hasFailed(after) || readinessOf(before) === readinessOf(after)) return;
        for (const pod of podsOn(key)) enqueue(keyOf(pod), storedAtMs);
      }),
    observe(key) {
      const pod = allPods.get(key);
      return pod && { pod, node: allNodes.get(pod.spec.nodeName ?? "") };
    },
    plan: planPodReadiness,
  });
}
