import { addTo, SetsByKey } from "#base/collections";
import { isTerminating } from "#kube/meta";
import { matchesSelector } from "#kube/selectors";
import type { LabelSelector } from "#kube/types";
import type { PodInfo } from "./pod-info.ts";

/** Placed pods that no affinity or spread rule can tell apart, such as the replicas of one template. */
export interface Cohort {
  readonly sample: PodInfo;
  readonly countByNode: Map<string, number>;
}

function signatureOf({ pod, namespace }: PodInfo): string {
  const { podAffinity, podAntiAffinity } = pod.spec.affinity ?? {};
  return JSON.stringify([namespace, pod.metadata.labels, isTerminating(pod), podAffinity, podAntiAffinity]);
}

const labelPairs = (labels: object = {}): string[] => Object.entries(labels).map((pair) => pair.join("="));

/** Lets rules about other pods cost one test per cohort, not one per pod. */
export class Cohorts {
  /** Those with affinity or anti-affinity to other pods. */
  readonly opinionated = new Set<Cohort>();
  private readonly bySignature = new Map<string, Cohort>();
  private readonly byLabel = new SetsByKey<Cohort>();

  count(pod: PodInfo, nodeName: string, sign: 1 | -1): void {
    const signature = signatureOf(pod);
    const cohort = this.bySignature.get(signature) ?? this.open(signature, pod);
    addTo(cohort.countByNode, nodeName, sign);
    if (cohort.countByNode.size > 0) return;
    this.bySignature.delete(signature);
    this.opinionated.delete(cohort);
    for (const pair of labelPairs(pod.pod.metadata.labels)) this.byLabel.delete(pair, cohort);
  }

  /** In every namespace. */
  matching(selector: LabelSelector | undefined): Cohort[] {
    if (!selector) return [];
    return this.narrowedBy(selector).filter(({ sample }) =>
      matchesSelector(selector, sample.pod.metadata.labels),
    );
  }

  private narrowedBy({ matchLabels, matchExpressions = [] }: LabelSelector): Cohort[] {
    const [rarest] = labelPairs(matchLabels)
      .map((pair) => this.byLabel.get(pair))
      .sort((a, b) => a.size - b.size);
    if (rarest) return [...rarest];
    const choice = matchExpressions.find(({ operator }) => operator === "In");
    if (!choice) return [...this.bySignature.values()];
    return [...new Set(choice.values)].flatMap((value) => [...this.byLabel.get(`${choice.key}=${value}`)]);
  }

  private open(signature: string, sample: PodInfo): Cohort {
    const cohort: Cohort = { sample, countByNode: new Map() };
    const { metadata, spec } = sample.pod;
    this.bySignature.set(signature, cohort);
    if (spec.affinity?.podAffinity ?? spec.affinity?.podAntiAffinity) this.opinionated.add(cohort);
    for (const pair of labelPairs(metadata.labels)) this.byLabel.add(pair, cohort);
    return cohort;
  }
}
