import { cohortsMatching, DomainSums, preferredTerms, requiredTerms } from "./affinity-terms.ts";
import { highest, lowest, MAX_SCORE, type ScorePlugin } from "./plugin.ts";

/** Weighs both ways: what the pod prefers of others, and what pods already placed want of it. */
export const podAffinityScore: ScorePlugin = {
  name: "InterPodAffinity",
  weight: 2,
  score(pod, nodes, state) {
    const pull = new DomainSums();
    for (const term of preferredTerms(pod, state)) {
      for (const cohort of cohortsMatching(term, state)) pull.addCohort(term, cohort, state);
    }
    for (const cohort of state.cohorts.opinionated) {
      const { sample } = cohort;
      for (const term of [...requiredTerms(sample, "podAffinity", state), ...preferredTerms(sample, state)]) {
        if (term.matches(pod)) pull.addCohort(term, cohort, state);
      }
    }
    if (pull.isEmpty) return undefined;
    const sums = nodes.map((node) => pull.around(node));
    const [least, most] = [lowest(sums), highest(sums)];
    return sums.map((sum) => (most === least ? 0 : Math.floor(MAX_SCORE * ((sum - least) / (most - least)))));
  },
};
