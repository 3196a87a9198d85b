// Refuses nodes with taints that the pod does not tolerate, and avoids those with PreferNoSchedule taints.
// Upstream: pkg/scheduler/framework/plugins/tainttoleration/taint_toleration.go.
import { tolerates } from "#kube/taints";
import type { NodeInfo } from "../state/node-info.ts";
import type { PodInfo } from "../state/pod-info.ts";
import {
  addedOrChangedNode,
  MAX_SCORE,
  scaleToHighest,
  unresolvable,
  type FilterPlugin,
  type ScorePlugin,
} from "./plugin.ts";

const REFUSAL = unresolvable("node(s) had untolerated taint(s)");

export const toleratesNode = ({ pod }: PodInfo, { taints }: NodeInfo): boolean =>
  taints.every((taint) => taint.effect === "PreferNoSchedule" || tolerates(pod.spec.tolerations, taint));

export const taintToleration: FilterPlugin & ScorePlugin = {
  name: "TaintToleration",
  weight: 3,
  prepare: (pod) => ({ check: (node) => (toleratesNode(pod, node) ? undefined : REFUSAL) }),
  queueingHint(change) {
    const node = addedOrChangedNode(change, ({ taints }) => taints);
    return node !== undefined && ((pod) => toleratesNode(pod, node));
  },
  score({ pod }, nodes) {
    if (nodes.every(({ taints }) => taints.length === 0)) return undefined;
    const untoleratedCount = ({ taints }: NodeInfo): number =>
      taints.filter((taint) => taint.effect === "PreferNoSchedule" && !tolerates(pod.spec.tolerations, taint))
        .length;
    return scaleToHighest(nodes.map(untoleratedCount)).map((score) => MAX_SCORE - score);
  },
};
