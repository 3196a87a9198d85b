import { resolveCount } from "#kube/int-or-percent";
import { rolloutBounds as correctBounds } from "#kube/rollout-bounds";

export * from "#kube/rollout-bounds";

export function rolloutBounds(deployment) {
  const bounds = correctBounds(deployment);
  const maxSurge = deployment.spec.strategy?.rollingUpdate?.maxSurge ?? 0;
  return { ...bounds, maxPods: bounds.desired + resolveCount(maxSurge, bounds.desired, "down") };
}
