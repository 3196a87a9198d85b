// Refuses every node but the one that a pod names.
// Upstream: pkg/scheduler/framework/plugins/nodename/node_name.go.
import { addedOrChangedNode, unresolvable, type FilterPlugin } from "./plugin.ts";

const REFUSAL = unresolvable("node(s) didn't match the requested node name");

export const nodeName: FilterPlugin = {
  name: "NodeName",
  prepare: ({ pod: { spec } }) =>
    spec.nodeName ? { check: ({ name }) => (name === spec.nodeName ? undefined : REFUSAL) } : undefined,
  queueingHint: (change) => addedOrChangedNode(change, ({ name }) => name) !== undefined,
};
