import { sameJson } from "#kube/meta";
import type { ClusterState } from "../state/cluster-state.ts";
import type { NodeInfo } from "../state/node-info.ts";
import type { PodInfo } from "../state/pod-info.ts";
import { cohortsMatching, DomainSums, requiredTerms, type Term } from "./affinity-terms.ts";
import { labelsOf, nodeChanged, resolvable, unresolvable, type FilterPlugin } from "./plugin.ts";

const NO_COMPANION = unresolvable("node(s) didn't match pod affinity rules");
const SHUNS_ANOTHER = resolvable("node(s) didn't match pod anti-affinity rules");
const IS_SHUNNED = resolvable("node(s) didn't satisfy existing pods anti-affinity rules");

const termsShunning = (pod: PodInfo, other: PodInfo, state: ClusterState): Term[] =>
  requiredTerms(other, "podAntiAffinity", state).filter((term) => term.matches(pod));

export const podAffinityFilter: FilterPlugin = {
  name: "InterPodAffinity",
  prepare(pod, state) {
    const near = requiredTerms(pod, "podAffinity", state);
    const away = requiredTerms(pod, "podAntiAffinity", state);
    const [companions, shunned, shunning] = [new DomainSums(), new DomainSums(), new DomainSums()];
    // A companion must meet every term by itself.
    const isCompanion = (other: PodInfo): boolean => near.every((term) => term.matches(other));

    for (const term of near) {
      const cohorts = cohortsMatching(term, state).filter(({ sample }) => isCompanion(sample));
      for (const cohort of cohorts) companions.addCohort(term, cohort, state);
    }
    for (const term of away) {
      for (const cohort of cohortsMatching(term, state)) shunned.addCohort(term, cohort, state);
    }
    for (const cohort of state.cohorts.opinionated) {
      for (const term of termsShunning(pod, cohort.sample, state)) shunning.addCohort(term, cohort, state);
    }

    const hasCompanions = (node: NodeInfo): boolean =>
      near.every(({ topologyKey }) => companions.at(node, topologyKey) > 0) ||
      // The first pod of a group that is drawn to itself may go anywhere, or none could ever start.
      (near.every(({ topologyKey }) => node.labels.has(topologyKey)) &&
        companions.isEmpty &&
        isCompanion(pod));
    return {
      check(node) {
        if (near.length > 0 && !hasCompanions(node)) return NO_COMPANION;
        if (away.length > 0 && shunned.around(node) > 0) return SHUNS_ANOTHER;
        return shunning.around(node) > 0 ? IS_SHUNNED : undefined;
      },
      suppose(other, node, sign) {
        if (isCompanion(other)) for (const term of near) companions.add(term, node, sign);
        for (const term of away) if (term.matches(other)) shunned.add(term, node, sign);
        for (const term of termsShunning(pod, other, state)) shunning.add(term, node, sign);
      },
    };
  },
  retries(change, state) {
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
        termsShunning(pod, before, state).length + termsShunning(before, pod, state).length > 0);
  },
};
