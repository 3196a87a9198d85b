// The APIs that a metrics adapter serves. Their paths name metrics, not resources.

export const CUSTOM_METRICS_GROUP = "custom.metrics.k8s.io";
export const EXTERNAL_METRICS_GROUP = "external.metrics.k8s.io";

/** The versions of each adapter API, by group. The preferred version comes first. */
export const ADAPTER_VERSIONS: ReadonlyMap<string, readonly string[]> = new Map([
  [CUSTOM_METRICS_GROUP, ["v1beta2", "v1beta1"]],
  [EXTERNAL_METRICS_GROUP, ["v1beta1"]],
]);

/** The fields that an autoscaler reads in the response of either API. */
export interface MetricValueList {
  readonly items: readonly { readonly describedObject?: { readonly name: string }; readonly value: string }[];
}
