// Upstream: plugin/pkg/admission/nodetaint/admission.go.
import { nodes } from "#kube/resources";
import { NOT_READY_TAINT } from "#kube/taints";
import type { Node } from "#kube/types";
import { isWriteOf, type AdmissionPlugin, type ObjectAttributes } from "../plugin.ts";

/** Taints a new Node, so that no pod is scheduled to it until the node lifecycle controller has seen it Ready. */
export const taintNodesByCondition: AdmissionPlugin<ObjectAttributes<Node>> = {
  name: "TaintNodesByCondition",
  handles: (attributes) => isWriteOf(attributes, nodes, "CREATE"),
  mutate({ object: { spec } }) {
    if (spec.taints?.some(({ key, effect }) => key === NOT_READY_TAINT && effect === "NoSchedule")) return;
    (spec.taints ??= []).push({ key: NOT_READY_TAINT, effect: "NoSchedule" });
  },
};
