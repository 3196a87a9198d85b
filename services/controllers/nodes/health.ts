// Marks the conditions of a silent node as Unknown.
// Upstream: pkg/controller/nodelifecycle/node_lifecycle_controller.go.
import { clusterSeconds, type Instant, type Moment } from "#base/time";
import { findCondition, withCondition } from "#kube/conditions";
import { nodes } from "#kube/resources";
import type { Node, NodeCondition } from "#kube/types";
import { NODE_GRACE_PERIOD } from "#protocol/settings/timings";
import { setStatus, type Action } from "../shared/actions.ts";

/** The grace period of a node that has never reported its status. */
const STARTUP_GRACE_PERIOD = clusterSeconds(60, { floorSeconds: NODE_GRACE_PERIOD.floorMs / 1000 });
const REPORTED_BY_AGENT = ["Ready", "MemoryPressure", "DiskPressure", "PIDPressure"];

export const readyConditionOf = (node: Node | undefined): NodeCondition | undefined =>
  findCondition(node?.status.conditions, "Ready");

/** The status of the node's Ready condition: `True`, `False`, `Unknown`, or undefined before the first report. */
export const readinessOf = (node: Node | undefined): string | undefined => readyConditionOf(node)?.status;

/** Sets a node's conditions to Unknown once it has sent no heartbeat for its grace period. */
export function planHealth(node: Node, silentSince: Instant, now: Moment): Action[] {
  const grace = readyConditionOf(node) ? NODE_GRACE_PERIOD : STARTUP_GRACE_PERIOD;
  if (!now.hasElapsed(grace, { since: silentSince })) return [];
  const conditions = REPORTED_BY_AGENT.reduce((all, type) => {
    const last = findCondition(all, type);
    if (last?.status === "Unknown") return all;
    const details = last
      ? { ...last, reason: "NodeStatusUnknown", message: "Kubelet stopped posting node status." }
      : {
          reason: "NodeStatusNeverUpdated",
          message: "Kubelet never posted node status.",
          lastHeartbeatTime: node.metadata.creationTimestamp,
        };
    return withCondition(all, { ...details, type, status: "Unknown" }, now.timestamp);
  }, node.status.conditions);
  return setStatus(nodes, node, { ...node.status, conditions });
}
