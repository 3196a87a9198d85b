// The RollingUpdate and Recreate strategies: the next step from the old ReplicaSets to the current one.
// Upstream: pkg/controller/deployment/rolling.go and pkg/controller/deployment/recreate.go.
import { sum } from "#base/collections";
import type { ReplicaSet } from "#kube/types";
import { availableIn, sizeOf, type Resize, type Rollout } from "./rollout.ts";

/** The size that the current ReplicaSet may have now. */
export function allowedSize({ current, old, desired, rolling, maxPods }: Rollout): number {
  if (!rolling) return desired;
  // Pods that an old ReplicaSet has yet to delete still count against the surge.
  const room = maxPods - sum(old, (set) => Math.max(sizeOf(set), set.status.replicas));
  return Math.min(desired, Math.max(current ? sizeOf(current) : 0, room));
}

export function rollingStep(rollout: Rollout, current: ReplicaSet): Resize[] {
  const replicas = allowedSize(rollout);
  return replicas === sizeOf(current) ? shrinkOld(rollout, current) : [{ set: current, replicas }];
}

function shrinkOld({ old, sets, minAvailable }: Rollout, current: ReplicaSet): Resize[] {
  // Unavailable old pods cost nothing to remove. Still, no more are removed than the new version's available pods
  // allow, so that a rollout that never gets ready leaves the old version able to recover.
  const allowance = sum(old, sizeOf) + availableIn(current) - minAvailable;
  if (allowance <= 0) return [];
  const unhealthy = takeFrom(old, allowance, (set) => sizeOf(set) - availableIn(set));
  if (unhealthy.length > 0) return unhealthy;
  return takeFrom(old, sum(sets, availableIn) - minAvailable, sizeOf);
}

/** Takes up to `count` pods from the sets in turn, and from each no more than it can spare. */
function takeFrom(sets: readonly ReplicaSet[], count: number, spare: (set: ReplicaSet) => number): Resize[] {
  let left = count;
  return sets.flatMap((set) => {
    const taken = Math.min(left, spare(set));
    if (taken <= 0) return [];
    left -= taken;
    return [{ set, replicas: sizeOf(set) - taken }];
  });
}

export const emptyOld = ({ old }: Rollout): Resize[] =>
  old.filter((set) => sizeOf(set) > 0).map((set) => ({ set, replicas: 0 }));
