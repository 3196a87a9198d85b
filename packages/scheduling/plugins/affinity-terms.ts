// The pod affinity terms and counts that the InterPodAffinity filter and score share.
// Upstream: pkg/scheduler/framework/plugins/interpodaffinity/filtering.go.
import { addTo } from "#base/collections";
import { matchesSelector } from "#kube/selectors";
import type { LabelSelector, PodAffinity, PodAffinityTerm } from "#kube/types";
import type { ClusterState } from "../state/cluster-state.ts";
import type { EquivalenceClass } from "../state/equivalence-classes.ts";
import type { NodeInfo } from "../state/node-info.ts";
import { hasPodAffinity, type PodInfo } from "../state/pod-info.ts";
import { selectorOf } from "./label-keys.ts";

/** A pod affinity or anti-affinity term, with its selector and namespaces resolved. */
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

/** Whether the pod has terms of its own, or some other pod has terms that could concern it. */
export const isAffinityInPlay = (pod: PodInfo, state: ClusterState): boolean =>
  hasPodAffinity(pod) || state.podClasses.withPodAffinity.size > 0;

/** The pod's required affinity or anti-affinity terms, each with a weight of 1. */
export const requiredTerms = (owner: PodInfo, side: Side, state: ClusterState): Term[] =>
  (stated(owner, side).requiredDuringSchedulingIgnoredDuringExecution ?? []).map((term) =>
    termOf(term, 1, owner, state),
  );

/** The pod's preferred terms. Anti-affinity terms have negative weights. */
export const preferredTerms = (owner: PodInfo, state: ClusterState): Term[] =>
  (["podAffinity", "podAntiAffinity"] as const).flatMap((side) =>
    (stated(owner, side).preferredDuringSchedulingIgnoredDuringExecution ?? []).map(
      ({ podAffinityTerm, weight }) =>
        termOf(podAffinityTerm, side === "podAffinity" ? weight : -weight, owner, state),
    ),
  );

export const classesMatching = (term: Term, state: ClusterState): EquivalenceClass[] =>
  state.podClasses.matching(term.selector).filter(({ representative }) => term.matches(representative));

/** Weighted pod counts for each topology domain, by topology key and then by that label's value. */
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

  addClass(term: Term, { countByNode }: EquivalenceClass, state: ClusterState): void {
    countByNode.forEach((pods, name) => this.add(term, state.node(name), pods));
  }

  /** The sum in the node's domain for one topology key. */
  at({ labels }: NodeInfo, topologyKey: string): number {
    const domain = labels.get(topologyKey);
    return domain === undefined ? 0 : (this.byKey.get(topologyKey)?.get(domain) ?? 0);
  }

  /** The sum over all the domains that the node is in. */
  totalFor(node: NodeInfo): number {
    let total = 0;
    for (const topologyKey of this.byKey.keys()) total += this.at(node, topologyKey);
    return total;
  }
}
