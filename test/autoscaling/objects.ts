import { deployment } from "../support/objects.ts";

export const averageValue = (value) => ({ type: "AverageValue", averageValue: String(value) });

/** An HPA that follows its metrics down at once. */
export const hpa = (name, metric, spec = {}) => ({
  apiVersion: "autoscaling/v2",
  kind: "HorizontalPodAutoscaler",
  metadata: { name },
  spec: {
    scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name },
    maxReplicas: 4,
    metrics: [metric],
    behavior: { scaleDown: { stabilizationWindowSeconds: 0 } },
    ...spec,
  },
});

export const externalMetric = (metric, target) => ({ type: "External", external: { metric, target } });

export function scrapedDeployment(name, options) {
  const object = deployment(name, options);
  object.spec.template.metadata.annotations = { "prometheus.io/scrape": "true" };
  return object;
}
