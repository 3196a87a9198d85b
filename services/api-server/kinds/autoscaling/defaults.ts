// Upstream: pkg/apis/autoscaling/v2/defaults.go.
import type { HorizontalPodAutoscaler, Mutable } from "#kube/types";

const PERIOD_SECONDS = 15;
const DEFAULT_CPU_PERCENT = 80;

export function setAutoscalerDefaults({ spec }: Mutable<HorizontalPodAutoscaler>): void {
  spec.minReplicas ??= 1;
  if (!spec.metrics?.length) {
    const target = { type: "Utilization", averageUtilization: DEFAULT_CPU_PERCENT };
    spec.metrics = [{ type: "Resource", resource: { name: "cpu", target } }];
  }
  // Without a `behavior` the controller follows older rules, so none is made up.
  if (!spec.behavior) return;
  const doubling = { type: "Percent", value: 100, periodSeconds: PERIOD_SECONDS };
  spec.behavior.scaleUp = {
    stabilizationWindowSeconds: 0,
    selectPolicy: "Max",
    policies: [{ type: "Pods", value: 4, periodSeconds: PERIOD_SECONDS }, doubling],
    ...spec.behavior.scaleUp,
  };
  spec.behavior.scaleDown = { selectPolicy: "Max", policies: [{ ...doubling }], ...spec.behavior.scaleDown };
}
