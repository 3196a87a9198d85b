// Filters by required pod affinity and anti-affinity, both the pod's own and that of existing pods.
// Upstream: pkg/scheduler/framework/plugins/interpodaffinity/filtering.go.
import { sameJson } from "#kube/meta";
import type { ClusterState } from "../state/cluster-state.ts";
import type { NodeInfo } from "../state/node-info.ts";
import type { PodInfo } from "../state/pod-info.ts";
import type { PodCounts } from "../state/remembered-counts.ts";
import { classesMatching, DomainSums, isAffinityInPlay, requiredTerms, type Term } from "./affinity-terms.ts";
import {
  labelsOf,
  nodeChanged,
  resolvable,
  unresolvable,
  type FilterPlugin,
  type NodeFilter,
} from "./plugin.ts";

const AFFINITY_REFUSAL = unresolvable("node(s) didn't match pod affinity rules");
const ANTI_AFFINITY_REFUSAL = resolvable("node(s) didn't match pod anti-affinity rules");
const EXISTING_ANTI_AFFINITY_REFUSAL = resolvable("node(s) didn't satisfy existing pods anti-affinity rules");

const antiAffinityTermsAgainst = (pod: PodInfo, other: PodInfo, state: ClusterState): Term[] =>
  requiredTerms(other, "podAntiAffinity", state).filter((term) => term.matches(pod));

function filterFor(pod: PodInfo, state: ClusterState): NodeFilter & PodCounts {
  const affinityTerms = requiredTerms(pod, "podAffinity", state);
  const antiAffinityTerms = requiredTerms(pod, "podAntiAffinity", state);
  const affinityCounts = new DomainSums();
  const antiAffinityCounts = new DomainSums();
  const existingAntiAffinityCounts = new DomainSums();
  // An existing pod counts towards affinity only if it matches every term.
  const matchesAllAffinityTerms = (other: PodInfo): boolean =>
    affinityTerms.every((term) => term.matches(other));

  for (const term of affinityTerms) {
    const podClasses = classesMatching(term, state).filter(({ representative }) =>
      matchesAllAffinityTerms(representative),
    );
    for (const podClass of podClasses) affinityCounts.addClass(term, podClass, state);
  }
  for (const term of antiAffinityTerms) {
    for (const podClass of classesMatching(term, state)) antiAffinityCounts.addClass(term, podClass, state);
  }
  for (const podClass of state.podClasses.withPodAffinity) {
    for (const term of antiAffinityTermsAgainst(pod, podClass.representative, state))
      existingAntiAffinityCounts.addClass(term, podClass, state);
  }

  const satisfiesAffinity = (node: NodeInfo): boolean =>
    affinityTerms.every(({ topologyKey }) => affinityCounts.at(node, topologyKey) > 0) ||
    // The first pod of a group with affinity to itself may go anywhere, or none could ever start.
    (affinityTerms.every(({ topologyKey }) => node.labels.has(topologyKey)) &&
      affinityCounts.isEmpty &&
      matchesAllAffinityTerms(pod));
  return {
    check(node) {
      if (affinityTerms.length > 0 && !satisfiesAffinity(node)) return AFFINITY_REFUSAL;
      if (antiAffinityTerms.length > 0 && antiAffinityCounts.totalFor(node) > 0) return ANTI_AFFINITY_REFUSAL;
      return existingAntiAffinityCounts.totalFor(node) > 0 ? EXISTING_ANTI_AFFINITY_REFUSAL : undefined;
    },
    adjustCounts(other, node, sign) {
      if (matchesAllAffinityTerms(other))
        for (const term of affinityTerms) affinityCounts.add(term, node, sign);
      for (const term of antiAffinityTerms) if (term.matches(other)) antiAffinityCounts.add(term, node, sign);
      for (const term of antiAffinityTermsAgainst(pod, other, state))
        existingAntiAffinityCounts.add(term, node, sign);
    },
  };
}

export const podAffinityFilter: FilterPlugin = {
  name: "InterPodAffinity",
  prepare(pod, state) {
    // A nominated pod may bring terms with it.
    if (!isAffinityInPlay(pod, state) && !state.hasNominations) return undefined;
    return state.counts.get(["affinity filter", pod.classKey], () => filterFor(pod, state));
  },
  queueingHint(change, state) {
    if (change.type === "namespace-labels") return true;
    if (change.type === "node") return nodeChanged(change, labelsOf);
    if (change.type === "storage") return false;
    const { before, after } = change;
    if (before && after && sameJson(before.pod.metadata.labels, after.pod.metadata.labels)) return false;
    return (pod) =>
      requiredTerms(pod, "podAffinity", state).some((term) =>
        [before, after].some((other) => other && term.matches(other)),
      ) ||
      (before !== undefined &&
        antiAffinityTermsAgainst(pod, before, state).length +
          antiAffinityTermsAgainst(before, pod, state).length >
          0);
  },
};
