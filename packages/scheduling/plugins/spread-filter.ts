// Refuses a node on which the pod would exceed the `maxSkew` of a DoNotSchedule constraint.
// Upstream: pkg/scheduler/framework/plugins/podtopologyspread/filtering.go.
import { isTerminating, sameJson } from "#kube/meta";
import { matchesSelector } from "#kube/selectors";
import type { ClusterState } from "../state/cluster-state.ts";
import type { NodeInfo } from "../state/node-info.ts";
import type { PodInfo } from "../state/pod-info.ts";
import {
  labelsOf,
  minOf,
  nodeChanged,
  resolvable,
  unresolvable,
  type FilterPlugin,
  type Refusal,
} from "./plugin.ts";
import {
  countByNode,
  countingKeyOf,
  countsPod,
  hasEveryKey,
  includesNode,
  statedConstraints,
  together,
  type Constraint,
} from "./spread-constraints.ts";

const SKEWED = resolvable("node(s) didn't match pod topology spread constraints");
const UNLABELLED = unresolvable(
  "node(s) didn't match pod topology spread constraints (missing required label)",
);

/** The number of matching pods in each eligible domain of one constraint. */
class DomainCounts {
  private readonly counts = new Map<string, number>();
  private readonly ownCount: number;
  private globalMinimum: number | undefined;

  constructor(
    private readonly constraint: Constraint,
    private readonly pod: PodInfo,
    private readonly all: readonly Constraint[],
    state: ClusterState,
  ) {
    this.ownCount = Number(matchesSelector(constraint.labelSelector, pod.pod.metadata.labels));
    const counts = countByNode(constraint, pod, state);
    for (const node of state.nodes) this.add(node, counts.get(node.name) ?? 0);
  }

  check({ labels }: NodeInfo): Refusal | undefined {
    const { topologyKey, maxSkew, minDomains = 1 } = this.constraint;
    const domain = labels.get(topologyKey);
    if (domain === undefined) return UNLABELLED;
    // With fewer domains than `minDomains`, the global minimum is 0.
    this.globalMinimum ??= this.counts.size < minDomains ? 0 : minOf([...this.counts.values()]);
    return (this.counts.get(domain) ?? 0) + this.ownCount - this.globalMinimum > maxSkew ? SKEWED : undefined;
  }

  adjustCounts(other: PodInfo, node: NodeInfo, sign: 1 | -1): void {
    if (countsPod(this.constraint, this.pod, other)) this.add(node, sign);
  }

  private add(node: NodeInfo, count: number): void {
    if (!hasEveryKey(this.all, node) || !includesNode(this.constraint, this.pod, node)) return;
    const domain = node.labels.get(this.constraint.topologyKey) ?? "";
    this.counts.set(domain, (this.counts.get(domain) ?? 0) + count);
    this.globalMinimum = undefined;
  }
}

const countedAs = (info: PodInfo | undefined): unknown =>
  info && !isTerminating(info.pod) ? (info.pod.metadata.labels ?? {}) : undefined;

export const spreadFilter: FilterPlugin = {
  name: "PodTopologySpread",
  prepare(pod, state) {
    const constraints = statedConstraints(pod, "DoNotSchedule");
    if (constraints.length === 0) return undefined;
    const matchesItself = constraints.map(({ labelSelector }) =>
      matchesSelector(labelSelector, pod.pod.metadata.labels),
    );
    const { all, adjustCounts } = state.counts.get(
      ["spread filter", matchesItself, countingKeyOf(constraints, pod)],
      () => together(constraints.map((constraint) => new DomainCounts(constraint, pod, constraints, state))),
    );
    return {
      check: (node) => all.reduce<Refusal | undefined>((found, each) => found ?? each.check(node), undefined),
      adjustCounts,
    };
  },
  queueingHint(change) {
    if (change.type !== "pod") return nodeChanged(change, (node) => [labelsOf(node), node.taints]);
    const { before, after } = change;
    if (sameJson(countedAs(before), countedAs(after))) return false;
    return (pod) =>
      statedConstraints(pod, "DoNotSchedule").some((constraint) =>
        [before, after].some((other) => other && countsPod(constraint, pod, other)),
      );
  },
};
