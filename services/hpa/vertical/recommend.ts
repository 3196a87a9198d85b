// The VPA recommender's rules: from usage history to a target and its bounds.
// Upstream: vertical-pod-autoscaler/pkg/recommender/logic/recommender.go.
import type { Moment } from "#base/time";
import { withCondition } from "#kube/conditions";
import type { Pod, PodMetrics, ResourceList } from "#kube/types";
import {
  controlledResourcesOf,
  policyFor,
  type ContainerPolicy,
  type ContainerRecommendation,
} from "#kube/vertical/autoscaler";
import type {
  SizedResource,
  VerticalCondition,
  VerticalPodAutoscaler,
  VerticalStatus,
} from "#kube/vertical/autoscaler";
import { quantityOf, clampToPolicy } from "#kube/vertical/sizing";
import type { VerticalMinimum } from "#protocol/settings/cluster-config";
import { percentile } from "./histogram.ts";
import { DAY, memoryPeaksOf, withSamples, type UsageHistory } from "./usage-history.ts";

const MARGIN = 0.15;
/** The upper bound while there is no history to narrow it. */
const LARGEST_AMOUNT = 1e14;

/** The usage history of each container, by container name. */
export type Histories = ReadonlyMap<string, UsageHistory>;

export interface RecommenderInput {
  readonly vpa: VerticalPodAutoscaler;
  /** The pods of the VPA's target. */
  readonly pods: readonly Pod[];
  /** The latest metrics, by pod name. */
  readonly metrics: ReadonlyMap<string, PodMetrics>;
  readonly minimum: VerticalMinimum;
}

function recommendFor(
  history: UsageHistory,
  policy: ContainerPolicy,
  least: Readonly<Record<SizedResource, number>>,
  now: Moment,
): Omit<ContainerRecommendation, "containerName"> {
  const histograms = { cpu: history.cpuMillis, memory: memoryPeaksOf(history) };
  const listOf = (share: number, factor: number, caps = policy): ResourceList =>
    Object.fromEntries(
      controlledResourcesOf(policy).map((resource) => {
        const used = percentile(histograms[resource], share);
        const scaled = factor === Infinity ? factor : Math.floor((used + Math.floor(used * MARGIN)) * factor);
        const amount = Math.max(least[resource], Math.min(scaled, LARGEST_AMOUNT));
        return [resource, quantityOf(resource, clampToPolicy(resource, amount, caps))];
      }),
    );
  // The shorter the history, the further apart the bounds, so that pods are not restarted on a guess.
  const days = Math.min(now.clusterMsSince(history.firstMs), history.sampledMs) / DAY.ms;
  return {
    target: listOf(0.9, 1),
    lowerBound: listOf(0.5, (1 + 0.001 / days) ** -2),
    upperBound: listOf(0.95, 1 + 1 / days),
    uncappedTarget: listOf(0.9, 1, {}),
  };
}

const NO_PODS = { reason: "NoPodsMatched", message: "No pods match this VPA object" };

function conditionsOf(
  { vpa, pods }: RecommenderInput,
  isProvided: boolean,
  now: Moment,
): VerticalCondition[] {
  const provided = { type: "RecommendationProvided", status: isProvided ? "True" : "False" };
  const wanted: VerticalCondition[] =
    pods.length > 0
      ? [provided]
      : [
          { type: "NoPodsMatched", status: "True", ...NO_PODS },
          { ...provided, ...(!isProvided && NO_PODS) },
        ];
  const kept = (vpa.status?.conditions ?? []).filter(({ type }) => wanted.some((each) => each.type === type));
  return wanted.reduce((all, next) => withCondition(all, next, now.timestamp), kept);
}

/** Runs one pass of the recommender: takes a sample of each container, and returns the VPA's new status. */
export function recommend(
  input: RecommenderInput,
  earlier: Histories | undefined,
  now: Moment,
): { readonly status: VerticalStatus; readonly histories: Histories } {
  const { vpa, pods, metrics, minimum } = input;
  const present = new Set(pods.flatMap(({ spec }) => spec.containers.map(({ name }) => name)));
  // A CronJob has no pods between its runs, and must not lose its history for that.
  const names = [...(pods.length > 0 ? present : (earlier?.keys() ?? []))].sort();
  const histories = new Map<string, UsageHistory>();
  for (const container of names) {
    const observed = pods.map((pod) => ({
      pod,
      usage: metrics.get(pod.metadata.name)?.containers.find(({ name }) => name === container)?.usage,
    }));
    const history = withSamples(earlier?.get(container), container, observed, now);
    if (history) histories.set(container, history);
  }

  const sized = [...histories].filter(([name]) => policyFor(vpa, name).mode !== "Off");
  const least = {
    cpu: Math.floor(minimum.cpuMillis / sized.length),
    memory: Math.floor(minimum.memoryBytes / sized.length),
  };
  const fresh = sized.map(([containerName, history]) => ({
    containerName,
    ...recommendFor(history, policyFor(vpa, containerName), least, now),
  }));
  // A new leader lets its predecessor's recommendation stand until it has a sample of its own.
  const containerRecommendations =
    histories.size > 0 ? fresh : (vpa.status?.recommendation?.containerRecommendations ?? []);
  const conditions = conditionsOf(input, containerRecommendations.length > 0, now);
  return { status: { recommendation: { containerRecommendations }, conditions }, histories };
}
