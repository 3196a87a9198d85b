import { resolveCount } from "./int-or-percent.ts";
import type { Deployment } from "./types.ts";

export interface RolloutBounds {
  readonly desired: number;
  readonly rolling: boolean;
  readonly maxPods: number;
  readonly minAvailable: number;
}

export function rolloutBounds({ spec: { replicas: desired = 1, strategy } }: Deployment): RolloutBounds {
  const rolling = strategy?.type !== "Recreate";
  const { maxSurge = 0, maxUnavailable = 0 } = (rolling && strategy?.rollingUpdate) || {};
  const surge = resolveCount(maxSurge, desired, "up");
  // If both round to nothing, no step would be possible.
  const unavailable = resolveCount(maxUnavailable, desired, "down") || Number(rolling && surge === 0);
  return { desired, rolling, maxPods: desired + surge, minAvailable: Math.max(0, desired - unavailable) };
}
