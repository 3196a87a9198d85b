import { addTo, SetsByKey } from "#base/collections";
import { matchesSelector } from "#kube/selectors";
import type { LabelSelector } from "#kube/types";
import { hasPodAffinity, type PodInfo } from "./pod-info.ts";

/**
 * A set of bound or assumed pods that no affinity or spread rule can tell apart, such as the replicas of one
 * template.
 */
export interface EquivalenceClass {
  readonly representative: PodInfo;
  readonly countByNode: Map<string, number>;
}

const labelPairs = (labels: object = {}): string[] => Object.entries(labels).map((pair) => pair.join("="));

/** The pods on all nodes, grouped so that a rule about other pods costs one test for each class, not for each pod. */
export class EquivalenceClasses {
  /** The classes whose pods have pod affinity or anti-affinity. */
  readonly withPodAffinity = new Set<EquivalenceClass>();
  private readonly byKey = new Map<string, EquivalenceClass>();
  private readonly byLabel = new SetsByKey<EquivalenceClass>();

  count(pod: PodInfo, nodeName: string, sign: 1 | -1): void {
    const podClass = this.byKey.get(pod.classKey) ?? this.open(pod);
    addTo(podClass.countByNode, nodeName, sign);
    if (podClass.countByNode.size > 0) return;
    this.byKey.delete(pod.classKey);
    this.withPodAffinity.delete(podClass);
    for (const pair of labelPairs(pod.pod.metadata.labels)) this.byLabel.delete(pair, podClass);
  }

  /** The classes whose labels match the selector, in every namespace. */
  matching(selector: LabelSelector | undefined): EquivalenceClass[] {
    if (!selector) return [];
    return this.narrowedBy(selector).filter(({ representative }) =>
      matchesSelector(selector, representative.pod.metadata.labels),
    );
  }

  private narrowedBy({ matchLabels, matchExpressions = [] }: LabelSelector): EquivalenceClass[] {
    const [rarest] = labelPairs(matchLabels)
      .map((pair) => this.byLabel.get(pair))
      .sort((a, b) => a.size - b.size);
    if (rarest) return [...rarest];
    const choice = matchExpressions.find(({ operator }) => operator === "In");
    if (!choice) return [...this.byKey.values()];
    return [...new Set(choice.values)].flatMap((value) => [...this.byLabel.get(`${choice.key}=${value}`)]);
  }

  private open(representative: PodInfo): EquivalenceClass {
    const podClass: EquivalenceClass = { representative, countByNode: new Map() };
    const { metadata } = representative.pod;
    this.byKey.set(representative.classKey, podClass);
    if (hasPodAffinity(representative)) this.withPodAffinity.add(podClass);
    for (const pair of labelPairs(metadata.labels)) this.byLabel.add(pair, podClass);
    return podClass;
  }
}
