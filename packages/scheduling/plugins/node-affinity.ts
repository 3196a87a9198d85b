// Filters by a pod's node selector and required node affinity, and scores by its preferred terms.
// Upstream: pkg/scheduler/framework/plugins/nodeaffinity/node_affinity.go.
import { matchesNodeTerm, matchesRequiredNodeAffinity } from "#kube/node-affinity";
import type { NodeSelectorTerm } from "#kube/types";
import {
  addedOrChangedNode,
  labelsOf,
  scaleToHighest,
  unresolvable,
  type FilterPlugin,
  type ScorePlugin,
} from "./plugin.ts";

const REFUSAL = unresolvable("node(s) didn't match Pod's node affinity/selector");

/** The nodes that the terms name, if every term names some. This is how a DaemonSet pins its pods. */
function namedNodes(terms: readonly NodeSelectorTerm[]): Set<string> | undefined {
  const names = new Set<string>();
  for (const { matchFields = [] } of terms) {
    const lists = matchFields.filter(({ operator }) => operator === "In").map(({ values = [] }) => values);
    if (lists.length === 0) return undefined;
    for (const name of lists.flat()) if (lists.every((list) => list.includes(name))) names.add(name);
  }
  return terms.length > 0 ? names : undefined;
}

export const nodeAffinity: FilterPlugin & ScorePlugin = {
  name: "NodeAffinity",
  weight: 2,
  prepare({ pod: { spec } }) {
    const required = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
    if (!required && !spec.nodeSelector) return undefined;
    const candidates = namedNodes(required?.nodeSelectorTerms ?? []);
    if (candidates?.size === 0) return { podRefusal: "pod affinity terms conflict" };
    return {
      candidates,
      check: ({ node }) => (matchesRequiredNodeAffinity(spec, node) ? undefined : REFUSAL),
    };
  },
  queueingHint(change) {
    const fresh = addedOrChangedNode(change, labelsOf);
    return fresh !== undefined && (({ pod }) => matchesRequiredNodeAffinity(pod.spec, fresh.node));
  },
  score({ pod }, nodes) {
    const terms = pod.spec.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution;
    if (!terms) return undefined;
    return scaleToHighest(
      nodes.map(({ node }) =>
        terms.reduce(
          (sum, { weight, preference }) => sum + (matchesNodeTerm(preference, node) ? weight : 0),
          0,
        ),
      ),
    );
  },
};
