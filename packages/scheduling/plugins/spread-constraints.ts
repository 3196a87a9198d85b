// The topology spread constraints and counts that the PodTopologySpread filter and score share.
// Upstream: pkg/scheduler/framework/plugins/podtopologyspread/common.go.
import { addTo } from "#base/collections";
import { isTerminating } from "#kube/meta";
import { HOSTNAME_LABEL, matchesRequiredNodeAffinity, ZONE_LABEL } from "#kube/node-affinity";
import { isEmptySelector, matchesSelector } from "#kube/selectors";
import type { TopologySpreadConstraint } from "#kube/types";
import type { ClusterState } from "../state/cluster-state.ts";
import type { NodeInfo } from "../state/node-info.ts";
import type { PodInfo } from "../state/pod-info.ts";
import type { PodCounts } from "../state/remembered-counts.ts";
import { selectorOf } from "./label-keys.ts";
import { toleratesNode } from "./taint-toleration.ts";

export type Constraint = TopologySpreadConstraint;

export function statedConstraints({ pod }: PodInfo, when: Constraint["whenUnsatisfiable"]): Constraint[] {
  return (pod.spec.topologySpreadConstraints ?? [])
    .filter(({ whenUnsatisfiable }) => whenUnsatisfiable === when)
    .map((constraint) => ({ ...constraint, labelSelector: selectorOf(constraint, pod.metadata.labels) }));
}

/**
 * The system's default constraints, for a pod that states none: spread it from its siblings by node, and less
 * firmly by zone.
 */
export function defaultConstraints({ pod }: PodInfo, state: ClusterState): Constraint[] {
  const labelSelector = state.lookups.siblingSelector(pod);
  if (isEmptySelector(labelSelector)) return [];
  return [
    { topologyKey: HOSTNAME_LABEL, maxSkew: 3, whenUnsatisfiable: "ScheduleAnyway", labelSelector },
    { topologyKey: ZONE_LABEL, maxSkew: 5, whenUnsatisfiable: "ScheduleAnyway", labelSelector },
  ];
}

export const hasEveryKey = (constraints: readonly Constraint[], { labels }: NodeInfo): boolean =>
  constraints.every(({ topologyKey }) => labels.has(topologyKey));

/** Whether the constraint's policies let this node, and the pods on it, count. */
export const includesNode = (constraint: Constraint, pod: PodInfo, node: NodeInfo): boolean =>
  (constraint.nodeAffinityPolicy === "Ignore" || matchesRequiredNodeAffinity(pod.pod.spec, node.node)) &&
  (constraint.nodeTaintsPolicy !== "Honor" || toleratesNode(pod, node));

/** Whether the constraint counts the other pod. As in Kubernetes, an empty selector counts no pod here. */
export const countsPod = ({ labelSelector }: Constraint, pod: PodInfo, other: PodInfo): boolean =>
  other.namespace === pod.namespace &&
  !isTerminating(other.pod) &&
  matchesSelector(labelSelector, other.pod.metadata.labels) &&
  !isEmptySelector(labelSelector ?? {});

/** All that counting under these constraints reads of a pod. Its labels are left out, since a StatefulSet's differ. */
export const countingKeyOf = (
  constraints: readonly Constraint[],
  { namespace, pod: { spec } }: PodInfo,
): unknown => [
  namespace,
  constraints,
  spec.nodeSelector,
  spec.affinity?.nodeAffinity,
  constraints.some(({ nodeTaintsPolicy }) => nodeTaintsPolicy === "Honor") && spec.tolerations,
];

/** Joins the counts of several constraints. */
export const together = <T extends PodCounts>(
  all: readonly T[],
): PodCounts & { readonly all: readonly T[] } => ({
  all,
  adjustCounts(other, node, sign) {
    for (const each of all) each.adjustCounts(other, node, sign);
  },
});

/** The number of pods that the constraint counts, by node name. */
export function countByNode(
  constraint: Constraint,
  pod: PodInfo,
  state: ClusterState,
): ReadonlyMap<string, number> {
  const podClasses = state.podClasses
    .matching(constraint.labelSelector)
    .filter(({ representative }) => countsPod(constraint, pod, representative));
  if (podClasses.length === 1 && podClasses[0]) return podClasses[0].countByNode;
  const counts = new Map<string, number>();
  for (const podClass of podClasses)
    for (const [name, count] of podClass.countByNode) addTo(counts, name, count);
  return counts;
}
