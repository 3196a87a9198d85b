// The most pods, and the fewest available ones, that a Deployment's strategy allows.
// Upstream: pkg/controller/deployment/util/deployment_util.go.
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
  const limits = rolling ? strategy?.rollingUpdate : undefined;
  const { maxSurge = 0, maxUnavailable = 0 } = limits ?? {};
  const surge = resolveCount(maxSurge, desired, "up");
  let unavailable = resolveCount(maxUnavailable, desired, "down");
  // If both limits round to zero, allow one unavailable pod, or the rollout could never take a step.
  if (rolling && surge === 0 && unavailable === 0) unavailable = 1;
  return { desired, rolling, maxPods: desired + surge, minAvailable: Math.max(0, desired - unavailable) };
}
