// The VPA updater's rules: which running pods get their recommendation now, and whether by eviction or in place.
// Upstream: priority/update_priority_calculator.go and restriction/pods_eviction_restriction.go in
// vertical-pod-autoscaler/pkg/updater.
import { groupBy, sum } from "#base/collections";
import { clusterSeconds, epochMsOf, realSeconds, type Moment } from "#base/time";
import { findCondition } from "#kube/conditions";
import { controllerOf } from "#kube/meta";
import { isPodActive } from "#kube/pods";
import type { LimitRange, Pod } from "#kube/types";
import { modeOf, SIZED_RESOURCES, type VerticalPodAutoscaler } from "#kube/vertical/autoscaler";
import { sizingsOf, type Sizing } from "#kube/vertical/sizing";

const DEFAULT_MIN_REPLICAS = 2;
/** The share of a controller's replicas that may be disrupted at once. */
const DISRUPTION_TOLERANCE = 0.5;
/** The age from which a pod within the bounds is updated, if it is at least SIGNIFICANT_CHANGE from the target. */
const POD_LIFETIME_THRESHOLD = clusterSeconds(12 * 3600);
const SIGNIFICANT_CHANGE = 0.1;
const QUICK_OOM = realSeconds(600);
const DEFERRAL_LIMIT = clusterSeconds(300, { floorSeconds: 5 });
const RESIZE_LIMIT = clusterSeconds(3600, { floorSeconds: 30 });

export interface Update {
  readonly type: "evict" | "resize";
  readonly pod: Pod;
  readonly sizings: readonly Sizing[];
  readonly why: string;
}

export interface ControlledPods {
  readonly vpa: VerticalPodAutoscaler;
  readonly pods: readonly Pod[];
  readonly limitRanges: readonly LimitRange[];
  /** The desired replicas of each controller, by its uid. A controller that is not listed wants as many as it has. */
  readonly replicas: ReadonlyMap<string, number>;
}

/** The gap between the pod's requests and its targets as a share of the requests, summed over the resources. */
const changeOf = (sizings: readonly Sizing[]): number =>
  sum(
    SIZED_RESOURCES.map((name) => {
      const some = sizings.filter(({ resource }) => resource === name);
      const requested = sum(some.map(({ request = 0 }) => request));
      return Math.abs(sum(some.map(({ target }) => target)) - requested) / Math.max(1, requested);
    }),
  );

const grows = (sizings: readonly Sizing[]): boolean =>
  sizings.some(({ request = 0, target }) => target > request);

function diedSoonOfOom({ status }: Pod, sizings: readonly Sizing[]): boolean {
  return (status.containerStatuses ?? []).some(({ name, lastState }) => {
    const { reason, startedAt = "", finishedAt = "" } = lastState?.terminated ?? {};
    const isQuick = reason === "OOMKilled" && epochMsOf(finishedAt) - epochMsOf(startedAt) < QUICK_OOM.ms;
    return isQuick && sizings.some(({ container }) => container === name);
  });
}

function reasonToUpdate(pod: Pod, sizings: readonly Sizing[], now: Moment): string | undefined {
  for (const { container, resource, request, lowerBound, upperBound } of sizings) {
    if (request === undefined) return `container ${container} has no ${resource} request`;
    const subject = `the ${resource} request of container ${container}`;
    if (request < lowerBound) return `${subject} is below the lower bound`;
    if (request > upperBound) return `${subject} is above the upper bound`;
  }
  const change = changeOf(sizings);
  if (change > 0 && diedSoonOfOom(pod, sizings)) return "a container ran out of memory soon after it started";
  const isOld = now.hasElapsed(POD_LIFETIME_THRESHOLD, { since: pod.status.startTime ?? now });
  return isOld && change >= SIGNIFICANT_CHANGE
    ? "it is 12 hours old and 10% or more off the target"
    : undefined;
}

function resizeStateOf({ status }: Pod, now: Moment): "none" | "under way" | "stuck" {
  const pending = findCondition(status.conditions, "PodResizePending");
  const condition = pending ?? findCondition(status.conditions, "PodResizeInProgress");
  if (condition?.status !== "True") return "none";
  const isLate = now.hasElapsed(pending ? DEFERRAL_LIMIT : RESIZE_LIMIT, {
    since: condition.lastTransitionTime ?? now,
  });
  return isLate || condition.reason === "Infeasible" || condition.reason === "Error" ? "stuck" : "under way";
}

const meetsRequirements = ({ spec }: VerticalPodAutoscaler, sizings: readonly Sizing[]): boolean =>
  (spec.updatePolicy?.evictionRequirements ?? []).every(({ resources, changeRequirement }) =>
    sizings.some(
      ({ resource, request = 0, target }) =>
        resources.includes(resource) &&
        (changeRequirement === "TargetHigherThanRequests" ? target > request : target < request),
    ),
  );

function updateFor(pod: Pod, { vpa, limitRanges }: ControlledPods, now: Moment): Update[] {
  const sizings = sizingsOf(vpa, pod, limitRanges);
  const inPlace = modeOf(vpa) === "InPlaceOrRecreate";
  const resize = inPlace && sizings.length > 0 ? resizeStateOf(pod, now) : "none";
  if (resize === "stuck") return [{ type: "evict", pod, sizings, why: "its node cannot resize it in place" }];
  const why = resize === "none" && meetsRequirements(vpa, sizings) && reasonToUpdate(pod, sizings, now);
  if (!why) return [];
  return [{ type: inPlace && pod.status.phase === "Running" ? "resize" : "evict", pod, sizings, why }];
}

/** The updates of one controller's pods that leave enough of them undisturbed. */
function updatesAmong(
  siblings: readonly Pod[],
  wanted: number,
  controlled: ControlledPods,
  now: Moment,
): Update[] {
  if (siblings.length < (controlled.vpa.spec.updatePolicy?.minReplicas ?? DEFAULT_MIN_REPLICAS)) return [];
  const isPending = ({ status }: Pod): boolean => status.phase === "Pending";
  const undisturbed = siblings.filter((pod) => !isPending(pod) && resizeStateOf(pod, now) !== "under way");
  // Even a lone replica may go, or it could never be updated.
  let spare = undisturbed.length - wanted + Math.max(1, Math.floor(wanted * DISRUPTION_TOLERANCE));
  const byPriority = siblings
    .flatMap((pod) => updateFor(pod, controlled, now))
    .sort(
      (a, b) =>
        Number(grows(b.sizings)) - Number(grows(a.sizings)) || changeOf(b.sizings) - changeOf(a.sizings),
    );

  const allowed: Update[] = [];
  for (const update of byPriority) {
    // A pending pod serves nothing, so updating it disrupts nothing.
    if (isPending(update.pod)) allowed.push(update);
    else if (spare > 0) {
      allowed.push(update);
      spare -= 1;
    }
  }
  return allowed;
}

export function planUpdates(controlled: ControlledPods, now: Moment): Update[] {
  const { vpa, pods, replicas } = controlled;
  if (modeOf(vpa) === "Off" || modeOf(vpa) === "Initial") return [];
  const byController = groupBy(pods.filter(isPodActive), (pod) => controllerOf(pod)?.uid);
  return [...byController].flatMap(([uid = "", siblings]) =>
    updatesAmong(siblings, replicas.get(uid) ?? siblings.length, controlled, now),
  );
}
