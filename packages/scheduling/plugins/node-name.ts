import { freshNode, unresolvable, type FilterPlugin } from "./plugin.ts";

const REFUSAL = unresolvable("node(s) didn't match the requested node name");

export const nodeName: FilterPlugin = {
  name: "NodeName",
  prepare: ({ pod: { spec } }) =>
    spec.nodeName ? { check: ({ name }) => (name === spec.nodeName ? undefined : REFUSAL) } : undefined,
  retries: (change) => freshNode(change, ({ name }) => name) !== undefined,
};
