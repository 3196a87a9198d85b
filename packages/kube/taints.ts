// Matches tolerations against taints.
// Upstream: staging/src/k8s.io/api/core/v1/toleration.go.
import type { Taint, Toleration } from "./types.ts";

export const NOT_READY_TAINT = "node.kubernetes.io/not-ready";
export const UNREACHABLE_TAINT = "node.kubernetes.io/unreachable";
export const UNSCHEDULABLE_TAINT = "node.kubernetes.io/unschedulable";
export const OUT_OF_SERVICE_TAINT = "node.kubernetes.io/out-of-service";

export function matchesTaint({ effect, key, operator, value = "" }: Toleration, taint: Taint): boolean {
  if (effect && effect !== taint.effect) return false;
  if (key && key !== taint.key) return false;
  return operator === "Exists" || value === (taint.value ?? "");
}

export const tolerates = (tolerations: readonly Toleration[] | undefined, taint: Taint): boolean =>
  tolerations?.some((toleration) => matchesTaint(toleration, taint)) ?? false;
