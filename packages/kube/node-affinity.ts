// Matches nodes against a pod's node selector and node affinity.
// Upstream: staging/src/k8s.io/component-helpers/scheduling/corev1/nodeaffinity/nodeaffinity.go.
import { hasLabels, meetsRequirement } from "./selectors.ts";
import type { Node, NodeSelector, NodeSelectorTerm, PodSpec } from "./types.ts";

export const HOSTNAME_LABEL = "kubernetes.io/hostname";
export const ZONE_LABEL = "topology.kubernetes.io/zone";
export const REGION_LABEL = "topology.kubernetes.io/region";

/** Whether the node meets every requirement of the term. An empty term matches no node. */
export function matchesNodeTerm(
  { matchExpressions = [], matchFields = [] }: NodeSelectorTerm,
  node: Node,
): boolean {
  const { labels, name } = node.metadata;
  return (
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((requirement) => meetsRequirement(requirement, labels)) &&
    matchFields.every((requirement) => meetsRequirement(requirement, { "metadata.name": name }))
  );
}

export const matchesNodeSelector = (selector: NodeSelector | undefined, node: Node): boolean =>
  selector?.nodeSelectorTerms.some((term) => matchesNodeTerm(term, node)) ?? true;

/** Whether the node satisfies both the pod's `nodeSelector` and its required node affinity. */
export const matchesRequiredNodeAffinity = ({ nodeSelector, affinity }: PodSpec, node: Node): boolean =>
  hasLabels(nodeSelector, node.metadata.labels) &&
  matchesNodeSelector(affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution, node);
