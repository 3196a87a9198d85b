// Prefers the nodes whose topology domains have the fewest matching pods.
// Upstream: pkg/scheduler/framework/plugins/podtopologyspread/scoring.go.
import { addTo } from "#base/collections";
import { HOSTNAME_LABEL } from "#kube/node-affinity";
import type { ClusterState } from "../state/cluster-state.ts";
import type { NodeInfo } from "../state/node-info.ts";
import type { PodInfo } from "../state/pod-info.ts";
import { maxOf, minOf, MAX_SCORE, type ScorePlugin } from "./plugin.ts";
import {
  defaultConstraints,
  countByNode,
  hasEveryKey,
  includesNode,
  statedConstraints,
  type Constraint,
} from "./spread-constraints.ts";

interface ScoringContext {
  readonly pod: PodInfo;
  readonly state: ClusterState;
  /** The nodes being ranked. */
  readonly ranked: readonly NodeInfo[];
  readonly isEligible: (node: NodeInfo) => boolean;
}

/**
 * Builds the function that gives a node's penalty under one constraint, which grows with the matching pods in
 * its domain. Many domains make each pod count more, and a large `maxSkew` shrinks the differences between
 * nodes.
 */
function penaltyUnder(
  constraint: Constraint,
  { pod, state, ranked, isEligible }: ScoringContext,
): (node: NodeInfo) => number {
  const { topologyKey, maxSkew } = constraint;
  const onNode = countByNode(constraint, pod, state);
  const penalties = (domains: number, countAt: (node: NodeInfo, domain: string) => number | undefined) => {
    const weight = Math.log(domains + 2);
    return (node: NodeInfo): number => {
      const domain = node.labels.get(topologyKey);
      return domain === undefined ? 0 : (countAt(node, domain) ?? 0) * weight + maxSkew - 1;
    };
  };
  if (topologyKey === HOSTNAME_LABEL) return penalties(ranked.length, ({ name }) => onNode.get(name));

  const inDomain = new Map<string | undefined, number>();
  onNode.forEach((count, name) => {
    const node = state.node(name);
    if (node && isEligible(node) && includesNode(constraint, pod, node)) {
      addTo(inDomain, node.labels.get(topologyKey), count);
    }
  });
  const domains = new Set(ranked.map(({ labels }) => labels.get(topologyKey)));
  return penalties(domains.size, (_, domain) => inDomain.get(domain));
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
    const isEligible = (node: NodeInfo): boolean => usesDefaults || hasEveryKey(constraints, node);
    const ranked = nodes.filter(isEligible);
    const measures = constraints.map((each) => penaltyUnder(each, { pod, state, ranked, isEligible }));
    const penalties = nodes.map((node) =>
      isEligible(node) ? Math.round(measures.reduce((sum, measure) => sum + measure(node), 0)) : undefined,
    );
    const known = penalties.filter((value) => value !== undefined);
    const least = minOf(known);
    const most = maxOf(known);
    return penalties.map((value) => {
      if (value === undefined) return 0;
      return most === 0 ? MAX_SCORE : Math.floor((MAX_SCORE * (most + least - value)) / most);
    });
  },
};
