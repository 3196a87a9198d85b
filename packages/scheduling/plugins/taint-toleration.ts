import { tolerates } from "#kube/taints";
import type { NodeInfo } from "../state/node-info.ts";
import type { PodInfo } from "../state/pod-info.ts";
import {
  freshNode,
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
  retries(change) {
    const node = freshNode(change, ({ taints }) => taints);
    return node !== undefined && ((pod) => toleratesNode(pod, node));
  },
  score({ pod }, nodes) {
    if (nodes.every(({ taints }) => taints.length === 0)) return undefined;
    const disliked = ({ taints }: NodeInfo): number =>
      taints.filter((taint) => taint.effect === "PreferNoSchedule" && !tolerates(pod.spec.tolerations, taint))
        .length;
    return scaleToHighest(nodes.map(disliked)).map((score) => MAX_SCORE - score);
  },
};
