// An HPA's stabilization windows and scaling policies.
// Upstream: pkg/controller/podautoscaler/horizontal.go.
import type { Moment } from "#base/time";
import type { HorizontalPodAutoscalerSpec, HPAScalingPolicy, HPAScalingRules } from "#kube/types";
import type { WindowRecommendation } from "#protocol/messages/hpa-decisions";
import { recent, type TimestampedReplicas, type History } from "./history.ts";

const DEFAULT_DOWN_WINDOW_SECONDS = 300;

export type Limit = "ScaleUpLimit" | "ScaleDownLimit" | "TooManyReplicas" | "TooFewReplicas";

const windowsOf = ({ behavior }: HorizontalPodAutoscalerSpec): { up: number; down: number } => ({
  up: behavior?.scaleUp?.stabilizationWindowSeconds ?? 0,
  down: behavior?.scaleDown?.stabilizationWindowSeconds ?? DEFAULT_DOWN_WINDOW_SECONDS,
});

/** Drops the entries that are older than every stabilization window and policy period, which bounds the history. */
export function prune(
  { recommendations, changes }: History,
  spec: HorizontalPodAutoscalerSpec,
  now: Moment,
): History {
  const { up, down } = windowsOf(spec);
  const { scaleUp, scaleDown } = spec.behavior ?? {};
  const periods = [...(scaleUp?.policies ?? []), ...(scaleDown?.policies ?? [])].map(
    (each) => each.periodSeconds,
  );
  return {
    recommendations: recent(recommendations, Math.max(up, down), now),
    changes: recent(changes, Math.max(0, ...periods), now),
  };
}

/** Applies the stabilization windows: the count moves only as far as every recommendation in the window agrees. */
export function stabilize(
  spec: HorizontalPodAutoscalerSpec,
  { current, proposed }: { readonly current: number; readonly proposed: number },
  earlier: readonly TimestampedReplicas[],
  now: Moment,
): number {
  const within = (seconds: number): number[] => recent(earlier, seconds, now).map(({ replicas }) => replicas);
  const { up, down } = windowsOf(spec);
  const highest = Math.max(proposed, ...within(down));
  // Without a behavior, an earlier peak also keeps the count climbing after the load has gone.
  if (!spec.behavior) return highest;
  return Math.min(Math.max(current, Math.min(proposed, ...within(up))), highest);
}

/** The recommendation that kept `stabilize` from following the proposal. Of equal ones, it is the last to expire. */
export function overrulingRecommendation(
  spec: HorizontalPodAutoscalerSpec,
  { proposed, stabilized }: { readonly proposed: number; readonly stabilized: number },
  earlier: readonly TimestampedReplicas[],
  now: Moment,
): WindowRecommendation | undefined {
  if (stabilized === proposed) return undefined;
  const isHighest = stabilized > proposed;
  const windowSeconds = windowsOf(spec)[isHighest ? "down" : "up"];
  const inWindow = recent(earlier, windowSeconds, now);
  const replicas = (isHighest ? Math.max : Math.min)(...inWindow.map((each) => each.replicas));
  const found = inWindow.findLast((each) => each.replicas === replicas);
  return found && { windowSeconds, replicas, ageSeconds: Math.round(now.clusterMsSince(found.atMs) / 1000) };
}

/** The furthest replica count that the scaling policies allow, upward (1) or downward (-1). */
function policyLimit(
  rules: HPAScalingRules | undefined,
  direction: 1 | -1,
  current: number,
  changes: readonly TimestampedReplicas[],
  now: Moment,
): number {
  if (rules?.selectPolicy === "Disabled") return current;
  const stepOf = ({ type, value, periodSeconds }: HPAScalingPolicy): number => {
    const start = recent(changes, periodSeconds, now).reduce(
      (count, { replicas }) => count - replicas,
      current,
    );
    const end = type === "Pods" ? start + direction * value : start * (1 + (direction * value) / 100);
    return direction === 1 ? Math.ceil(end) - current : current - Math.trunc(end);
  };
  const steps = (rules?.policies ?? []).map(stepOf);
  return (
    current + direction * Math.max(0, rules?.selectPolicy === "Min" ? Math.min(...steps) : Math.max(...steps))
  );
}

/** Limits the count to the allowed rate of change, and to between `minReplicas` and `maxReplicas`. */
export function limit(
  { behavior, minReplicas = 1, maxReplicas }: HorizontalPodAutoscalerSpec,
  { current, wanted }: { readonly current: number; readonly wanted: number },
  changes: readonly TimestampedReplicas[],
  now: Moment,
): { readonly replicas: number; readonly limitedBy?: Limit } {
  const ceiling = behavior
    ? policyLimit(behavior.scaleUp, 1, current, changes, now)
    : Math.max(2 * current, 4);
  const floor = behavior ? policyLimit(behavior.scaleDown, -1, current, changes, now) : 0;
  if (wanted > ceiling && ceiling < maxReplicas) return { replicas: ceiling, limitedBy: "ScaleUpLimit" };
  if (wanted > maxReplicas) return { replicas: maxReplicas, limitedBy: "TooManyReplicas" };
  if (wanted < floor && floor > minReplicas) return { replicas: floor, limitedBy: "ScaleDownLimit" };
  if (wanted < minReplicas) return { replicas: minReplicas, limitedBy: "TooFewReplicas" };
  return { replicas: wanted };
}
