import { addTo } from "#base/collections";
import { matchesSelector } from "#kube/selectors";
import type { LabelSelector, PodAffinity, PodAffinityTerm } from "#kube/types";
import type { ClusterState } from "../state/cluster-state.ts";
import type { Cohort } from "../state/cohorts.ts";
import type { NodeInfo } from "../state/node-info.ts";
import type { PodInfo } from "../state/pod-info.ts";
import { selectorOf } from "./label-keys.ts";

/** A pod's wish to be near, or away from, certain pods. */
export interface Term {
  readonly topologyKey: string;
  readonly selector: LabelSelector | undefined;
  readonly weight: number;
  readonly matches: (other: PodInfo) => boolean;
}

type Side = "podAffinity" | "podAntiAffinity";

function termOf(stated: PodAffinityTerm, weight: number, owner: PodInfo, { lookups }: ClusterState): Term {
  const { topologyKey, namespaces = [], namespaceSelector } = stated;
  const selector = selectorOf(stated, owner.pod.metadata.labels);
  const named = namespaces.length > 0 || namespaceSelector ? namespaces : [owner.namespace];
  const matches = ({ namespace, pod }: PodInfo): boolean =>
    (named.includes(namespace) || matchesSelector(namespaceSelector, lookups.namespaceLabels(namespace))) &&
    matchesSelector(selector, pod.metadata.labels);
  return { topologyKey, selector, weight, matches };
}

const stated = ({ pod }: PodInfo, side: Side): PodAffinity => pod.spec.affinity?.[side] ?? {};

/** Each has a weight of 1. */
export const requiredTerms = (owner: PodInfo, side: Side, state: ClusterState): Term[] =>
  (stated(owner, side).requiredDuringSchedulingIgnoredDuringExecution ?? []).map((term) =>
    termOf(term, 1, owner, state),
  );

/** Those of anti-affinity have negative weights. */
export const preferredTerms = (owner: PodInfo, state: ClusterState): Term[] =>
  (["podAffinity", "podAntiAffinity"] as const).flatMap((side) =>
    (stated(owner, side).preferredDuringSchedulingIgnoredDuringExecution ?? []).map(
      ({ podAffinityTerm, weight }) =>
        termOf(podAffinityTerm, side === "podAffinity" ? weight : -weight, owner, state),
    ),
  );

export const cohortsMatching = (term: Term, state: ClusterState): Cohort[] =>
  state.cohorts.matching(term.selector).filter(({ sample }) => term.matches(sample));

/** Sums by topology domain: by a node label's key, and then by its value. */
export class DomainSums {
  private readonly byKey = new Map<string, Map<string, number>>();

  get isEmpty(): boolean {
    return [...this.byKey.values()].every(({ size }) => size === 0);
  }

  add({ topologyKey, weight }: Term, node: NodeInfo | undefined, pods: number): void {
    const domain = node?.labels.get(topologyKey);
    if (domain === undefined) return;
    const sums = this.byKey.get(topologyKey) ?? new Map<string, number>();
    this.byKey.set(topologyKey, sums);
    addTo(sums, domain, weight * pods);
  }

  addCohort(term: Term, { countByNode }: Cohort, state: ClusterState): void {
    countByNode.forEach((pods, name) => this.add(term, state.node(name), pods));
  }

  /** In the node's domain of that key. */
  at({ labels }: NodeInfo, topologyKey: string): number {
    const domain = labels.get(topologyKey);
    return domain === undefined ? 0 : (this.byKey.get(topologyKey)?.get(domain) ?? 0);
  }

  /** Over all the domains that the node is in. */
  around(node: NodeInfo): number {
    let total = 0;
    for (const topologyKey of this.byKey.keys()) total += this.at(node, topologyKey);
    return total;
  }
}
