// Refuses cordoned nodes.
// Upstream: pkg/scheduler/framework/plugins/nodeunschedulable/node_unschedulable.go.
import { tolerates, UNSCHEDULABLE_TAINT } from "#kube/taints";
import type { Taint } from "#kube/types";
import type { NodeInfo } from "../state/node-info.ts";
import { addedOrChangedNode, unresolvable, type FilterPlugin, type NodeFilter } from "./plugin.ts";

const CORDON: Taint = { key: UNSCHEDULABLE_TAINT, effect: "NoSchedule" };
const REFUSAL = unresolvable("node(s) were unschedulable");
const isCordoned = ({ node }: NodeInfo): boolean => node.spec.unschedulable ?? false;
const FILTER: NodeFilter = { check: (node) => (isCordoned(node) ? REFUSAL : undefined) };

export const nodeUnschedulable: FilterPlugin = {
  name: "NodeUnschedulable",
  // DaemonSet pods tolerate this taint, so they still land on cordoned nodes.
  prepare: ({ pod }) => (tolerates(pod.spec.tolerations, CORDON) ? undefined : FILTER),
  queueingHint(change) {
    const node = addedOrChangedNode(change, isCordoned);
    return node !== undefined && !isCordoned(node);
  },
};
