// Upstream: pkg/scheduler/framework/plugins/interpodaffinity/scoring.go.
import { classesMatching, DomainSums, preferredTerms, requiredTerms } from "./affinity-terms.ts";
import { maxOf, minOf, MAX_SCORE, type ScorePlugin } from "./plugin.ts";

/** Scores both directions: the pod's preferred terms, and the terms of existing pods that match it. */
export const podAffinityScore: ScorePlugin = {
  name: "InterPodAffinity",
  weight: 2,
  score(pod, nodes, state) {
    const weights = new DomainSums();
    for (const term of preferredTerms(pod, state)) {
      for (const podClass of classesMatching(term, state)) weights.addClass(term, podClass, state);
    }
    for (const podClass of state.podClasses.withPodAffinity) {
      const { representative } = podClass;
      for (const term of [
        ...requiredTerms(representative, "podAffinity", state),
        ...preferredTerms(representative, state),
      ]) {
        if (term.matches(pod)) weights.addClass(term, podClass, state);
      }
    }
    if (weights.isEmpty) return undefined;
    const sums = nodes.map((node) => weights.totalFor(node));
    const least = minOf(sums);
    const most = maxOf(sums);
    return sums.map((sum) => (most === least ? 0 : Math.floor(MAX_SCORE * ((sum - least) / (most - least)))));
  },
};
