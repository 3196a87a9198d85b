// Marks the pods of a failed node as not ready, since the node cannot, so that Services stop using them.
// Upstream: pkg/controller/nodelifecycle/node_lifecycle_controller.go.
import type { Moment } from "#base/time";
import { warning } from "#component/event-recorder";
import { findCondition, withCondition } from "#kube/conditions";
import { keyOf } from "#kube/meta";
import { nodes, pods } from "#kube/resources";
import type { Node, Pod } from "#kube/types";
import { NODE_SHUTDOWN } from "#kube/well-known";
import { event, setStatus } from "../shared/actions.ts";
import {
  NO_ACTIONS,
  startReconciler,
  synced,
  type ControllerContext,
  type ActionPlan,
} from "../shared/context.ts";
import { byNodeName } from "../shared/indexes.ts";
import { readinessOf } from "./health.ts";
import { NODE_CONTROLLER } from "./monitor.ts";

export interface PlacedPod {
  readonly pod: Pod;
  readonly node?: Node;
}

/** A node that reports its own shutdown has not failed: its pods stay ready until they end. */
const hasFailed = (node: Node | undefined): boolean =>
  (readinessOf(node) ?? "True") !== "True" &&
  findCondition(node?.status.conditions, "Ready")?.message !== NODE_SHUTDOWN.notReady;

export function planPodReadiness({ pod, node }: PlacedPod, now: Moment): ActionPlan {
  const ready = findCondition(pod.status.conditions, "Ready");
  if (!hasFailed(node) || !ready || ready.status === "False") return NO_ACTIONS;
  const conditions = withCondition(pod.status.conditions, { ...ready, status: "False" }, now.timestamp);
  return {
    actions: [
      ...setStatus(pods, pod, { ...pod.status, conditions }),
      event(pod, warning("NodeNotReady", "Node is not ready")),
    ],
  };
}

export async function startPodReadiness(context: ControllerContext): Promise<void> {
  const { informers } = context;
  const [allPods, allNodes] = await synced(informers.of(pods), informers.of(nodes));
  const podsOn = byNodeName(allPods);
  startReconciler<PlacedPod>(context, {
    name: "node-pod-readiness",
    reportsAs: NODE_CONTROLLER,
    workers: 128,
    // Only when the node fails. An agent that later reports a pod as ready is alive, and knows better.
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
