// Upstream: pkg/scheduler/framework/plugins/interpodaffinity/scoring.go.
import type { ClusterState } from "../state/cluster-state.ts";
import type { PodInfo } from "../state/pod-info.ts";
import type { PodCounts } from "../state/remembered-counts.ts";
import {
  classesMatching,
  DomainSums,
  isAffinityInPlay,
  preferredTerms,
  requiredTerms,
  type Term,
} from "./affinity-terms.ts";
import { maxOf, minOf, MAX_SCORE, type ScorePlugin } from "./plugin.ts";

function weightsFor(pod: PodInfo, state: ClusterState): PodCounts & { readonly weights: DomainSums } {
  const weights = new DomainSums();
  const ownTerms = preferredTerms(pod, state);
  const matchingTermsOf = (other: PodInfo): Term[] =>
    [...requiredTerms(other, "podAffinity", state), ...preferredTerms(other, state)].filter((term) =>
      term.matches(pod),
    );
  for (const term of ownTerms) {
    for (const podClass of classesMatching(term, state)) weights.addClass(term, podClass, state);
  }
  for (const podClass of state.podClasses.withPodAffinity) {
    for (const term of matchingTermsOf(podClass.representative)) weights.addClass(term, podClass, state);
  }
  return {
    weights,
    adjustCounts(other, node, sign) {
      for (const term of ownTerms) if (term.matches(other)) weights.add(term, node, sign);
      for (const term of matchingTermsOf(other)) weights.add(term, node, sign);
    },
  };
}

/** Scores both directions: the pod's preferred terms, and the terms of existing pods that match it. */
export const podAffinityScore: ScorePlugin = {
  name: "InterPodAffinity",
  weight: 2,
  score(pod, nodes, state) {
    if (!isAffinityInPlay(pod, state)) return undefined;
    const { weights } = state.counts.get(["affinity score", pod.classKey], () => weightsFor(pod, state));
    if (weights.isEmpty) return undefined;
    const sums = nodes.map((node) => weights.totalFor(node));
    const least = minOf(sums);
    const most = maxOf(sums);
    return sums.map((sum) => (most === least ? 0 : Math.floor(MAX_SCORE * ((sum - least) / (most - least)))));
  },
};
