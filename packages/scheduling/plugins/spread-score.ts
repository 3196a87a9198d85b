// Prefers the nodes whose topology domains have the fewest matching pods.
// Upstream: pkg/scheduler/framework/plugins/podtopologyspread/scoring.go.
import { HOSTNAME_LABEL } from "#kube/node-affinity";
import type { ClusterState } from "../state/cluster-state.ts";
import type { NodeAllocation, NodeInfo } from "../state/node-info.ts";
import type { PodInfo } from "../state/pod-info.ts";
import type { PodCounts } from "../state/remembered-counts.ts";
import { maxOf, minOf, MAX_SCORE, type ScorePlugin } from "./plugin.ts";
import {
  countByNode,
  countingKeyOf,
  countsPod,
  defaultConstraints,
  hasEveryKey,
  includesNode,
  statedConstraints,
  together,
  type Constraint,
} from "./spread-constraints.ts";

interface Domain {
  /** False for the nodes that lack the constraint's label, which count as one more domain but have no penalty. */
  readonly isLabelled: boolean;
  pods: number;
  /** The number of the last ranking that had a node of this domain. */
  lastRanking: number;
}

/** The number of matching pods in each domain of one constraint. */
class DomainPenalties implements PodCounts {
  private readonly byValue = new Map<string | undefined, Domain>();
  /** Each node's domain, by its allocation, which outlasts the versions of a Node. */
  private readonly byNode = new Map<NodeAllocation, Domain>();
  private rankings = 0;

  constructor(
    private readonly constraint: Constraint,
    private readonly pod: PodInfo,
    private readonly isEligible: (node: NodeInfo) => boolean,
    state: ClusterState,
  ) {
    for (const [name, pods] of countByNode(constraint, pod, state)) {
      const node = state.node(name);
      if (node) this.add(node, pods);
    }
  }

  adjustCounts(other: PodInfo, node: NodeInfo, sign: 1 | -1): void {
    if (countsPod(this.constraint, this.pod, other)) this.add(node, sign);
  }

  /**
   * Adds each node's penalty, which grows with the matching pods in its domain. Many domains make each pod count
   * more, and a large `maxSkew` shrinks the differences between nodes.
   */
  addPenalties(nodes: readonly NodeInfo[], penalties: number[]): void {
    const ranking = ++this.rankings;
    let domainCount = 0;
    const domains = nodes.map((node) => {
      const domain = this.domainOf(node);
      if (domain.lastRanking !== ranking) domainCount++;
      domain.lastRanking = ranking;
      return domain;
    });
    const weight = Math.log(domainCount + 2);
    const { maxSkew } = this.constraint;
    domains.forEach(({ isLabelled, pods }, index) => {
      if (isLabelled) penalties[index] = (penalties[index] ?? 0) + (pods * weight + maxSkew - 1);
    });
  }

  private get isByHostname(): boolean {
    return this.constraint.topologyKey === HOSTNAME_LABEL;
  }

  private add(node: NodeInfo, pods: number): void {
    if (this.isByHostname || (this.isEligible(node) && includesNode(this.constraint, this.pod, node)))
      this.domainOf(node).pods += pods;
  }

  private domainOf(node: NodeInfo): Domain {
    const known = this.byNode.get(node.allocation);
    if (known) return known;
    const value = node.labels.get(this.constraint.topologyKey);
    const domain = this.byValue.get(value) ?? { isLabelled: value !== undefined, pods: 0, lastRanking: 0 };
    // By hostname, each node is a domain of its own, whatever its label says.
    if (!this.isByHostname) this.byValue.set(value, domain);
    this.byNode.set(node.allocation, domain);
    return domain;
  }
}

/** Scales the penalties so that the lowest scores best. */
function scoresOf(penalties: readonly number[]): number[] {
  const rounded = penalties.map((penalty) => Math.round(penalty));
  const least = minOf(rounded);
  const most = maxOf(rounded);
  return rounded.map((penalty) =>
    most === 0 ? MAX_SCORE : Math.floor((MAX_SCORE * (most + least - penalty)) / most),
  );
}

export const spreadScore: ScorePlugin = {
  name: "PodTopologySpread",
  weight: 2,
  score(pod, nodes, state) {
    const usesDefaults = !pod.pod.spec.topologySpreadConstraints?.length;
    const constraints = usesDefaults
      ? defaultConstraints(pod, state)
      : statedConstraints(pod, "ScheduleAnyway");
    if (constraints.length === 0) return undefined;
    // The default constraints must also work in a cluster without zones.
    const required = usesDefaults ? [] : constraints;
    const { all } = state.counts.get(["spread score", usesDefaults, countingKeyOf(constraints, pod)], () => {
      const isEligible = (node: NodeInfo): boolean => hasEveryKey(required, node);
      return together(constraints.map((each) => new DomainPenalties(each, pod, isEligible, state)));
    });
    const ranked = usesDefaults ? nodes : nodes.filter((node) => hasEveryKey(required, node));
    const penalties = ranked.map(() => 0);
    for (const each of all) each.addPenalties(ranked, penalties);
    const scores = scoresOf(penalties);
    if (ranked.length === nodes.length) return scores;
    let next = 0;
    return nodes.map((node) => (node === ranked[next] ? (scores[next++] ?? 0) : 0));
  },
};
