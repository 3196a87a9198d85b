import { addTo, SetsByKey } from "#base/collections";
import { isTerminating } from "#kube/meta";
import { matchesSelector } from "#kube/selectors";
import type { LabelSelector } from "#kube/types";
import type { PodInfo } from "./pod-info.ts";

/**
 * A set of bound or assumed pods that no affinity or spread rule can tell apart, such as the replicas of one
 * template.
 */
export interface EquivalenceClass {
  readonly representative: PodInfo;
  readonly countByNode: Map<string, number>;
}

function signatureOf({ pod, namespace }: PodInfo): string {
  const { podAffinity, podAntiAffinity } = pod.spec.affinity ?? {};
  return JSON.stringify([namespace, pod.metadata.labels, isTerminating(pod), podAffinity, podAntiAffinity]);
}

const labelPairs = (labels: object = {}): string[] => Object.entries(labels).map((pair) => pair.join("="));

/** The pods on all nodes, grouped so that a rule about other pods costs one test for each class, not for each pod. */
export class EquivalenceClasses {
  /** The classes whose pods have pod affinity or anti-affinity. */
  readonly withPodAffinity = new Set<EquivalenceClass>();
  private readonly bySignature = new Map<string, EquivalenceClass>();
  private readonly byLabel = new SetsByKey<EquivalenceClass>();

  count(pod: PodInfo, nodeName: string, sign: 1 | -1): void {
    const signature = signatureOf(pod);
    const podClass = this.bySignature.get(signature) ?? this.open(signature, pod);
    addTo(podClass.countByNode, nodeName, sign);
    if (podClass.countByNode.size > 0) return;
    this.bySignature.delete(signature);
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
    if (!choice) return [...this.bySignature.values()];
    return [...new Set(choice.values)].flatMap((value) => [...this.byLabel.get(`${choice.key}=${value}`)]);
  }

  private open(signature: string, representative: PodInfo): EquivalenceClass {
    const podClass: EquivalenceClass = { representative, countByNode: new Map() };
    const { metadata, spec } = representative.pod;
    this.bySignature.set(signature, podClass);
    if (spec.affinity?.podAffinity ?? spec.affinity?.podAntiAffinity) this.withPodAffinity.add(podClass);
    for (const pair of labelPairs(metadata.labels)) this.byLabel.add(pair, podClass);
    return podClass;
  }
}
