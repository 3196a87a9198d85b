import { addTo } from "#base/collections";
import { HOSTNAME_LABEL } from "#kube/node-affinity";
import type { ClusterState } from "../state/cluster-state.ts";
import type { NodeInfo } from "../state/node-info.ts";
import type { PodInfo } from "../state/pod-info.ts";
import { highest, lowest, MAX_SCORE, type ScorePlugin } from "./plugin.ts";
import {
  builtInConstraints,
  countByNode,
  hasEveryKey,
  includesNode,
  statedConstraints,
  type Constraint,
} from "./spread-constraints.ts";

interface Field {
  readonly pod: PodInfo;
  readonly state: ClusterState;
  /** The nodes being ranked. */
  readonly ranked: readonly NodeInfo[];
  readonly takesPart: (node: NodeInfo) => boolean;
}

/** How crowded a node's domain is. Many domains make each pod count more; a large maxSkew blurs the gaps. */
function crowdingBy(
  constraint: Constraint,
  { pod, state, ranked, takesPart }: Field,
): (node: NodeInfo) => number {
  const { topologyKey, maxSkew } = constraint;
  const onNode = countByNode(constraint, pod, state);
  const crowding = (domains: number, countAt: (node: NodeInfo, domain: string) => number | undefined) => {
    const weight = Math.log(domains + 2);
    return (node: NodeInfo): number => {
      const domain = node.labels.get(topologyKey);
      return domain === undefined ? 0 : (countAt(node, domain) ?? 0) * weight + maxSkew - 1;
    };
  };
  if (topologyKey === HOSTNAME_LABEL) return crowding(ranked.length, ({ name }) => onNode.get(name));

  const inDomain = new Map<string | undefined, number>();
  onNode.forEach((count, name) => {
    const node = state.node(name);
    if (node && takesPart(node) && includesNode(constraint, pod, node)) {
      addTo(inDomain, node.labels.get(topologyKey), count);
    }
  });
  const domains = new Set(ranked.map(({ labels }) => labels.get(topologyKey)));
  return crowding(domains.size, (_, domain) => inDomain.get(domain));
}

export const spreadScore: ScorePlugin = {
  name: "PodTopologySpread",
  weight: 2,
  score(pod, nodes, state) {
    const builtIn = !pod.pod.spec.topologySpreadConstraints?.length;
    const constraints = builtIn ? builtInConstraints(pod, state) : statedConstraints(pod, "ScheduleAnyway");
    if (constraints.length === 0) return undefined;
    // The built-in rules must also work in a cluster without zones.
    const takesPart = (node: NodeInfo): boolean => builtIn || hasEveryKey(constraints, node);
    const ranked = nodes.filter(takesPart);
    const measures = constraints.map((each) => crowdingBy(each, { pod, state, ranked, takesPart }));
    const crowding = nodes.map((node) =>
      takesPart(node) ? Math.round(measures.reduce((sum, measure) => sum + measure(node), 0)) : undefined,
    );
    const known = crowding.filter((value) => value !== undefined);
    const [least, most] = [lowest(known), highest(known)];
    return crowding.map((value) => {
      if (value === undefined) return 0;
      return most === 0 ? MAX_SCORE : Math.floor((MAX_SCORE * (most + least - value)) / most);
    });
  },
};
