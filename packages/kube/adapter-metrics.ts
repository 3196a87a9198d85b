// The APIs that a metrics adapter serves. Their paths name metrics, not resources.

export const CUSTOM_METRICS_GROUP = "custom.metrics.k8s.io";
export const EXTERNAL_METRICS_GROUP = "external.metrics.k8s.io";

/** By group, the preferred version first. */
export const ADAPTER_VERSIONS: ReadonlyMap<string, readonly string[]> = new Map([
  [CUSTOM_METRICS_GROUP, ["v1beta2", "v1beta1"]],
  [EXTERNAL_METRICS_GROUP, ["v1beta1"]],
]);

/** What an autoscaler reads of either API's answer. */
export interface MetricValueList {
  readonly items: readonly { readonly describedObject?: { readonly name: string }; readonly value: string }[];
}
