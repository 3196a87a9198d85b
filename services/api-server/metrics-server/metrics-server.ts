// The emulation of metrics-server, which `kubectl top` and autoscalers read.
import type { ClientDeps } from "#component/service-deps";
import { nodeMetrics, podMetrics, type Resource } from "#kube/resources";
import type { ResourceSchema } from "#kube/schema/table-format";
import { ALL_USAGE_SUBJECTS } from "#protocol/names/subjects";
import type { ClusterConfig } from "#protocol/settings/cluster-config";
import { metricsLag, metricsResolution } from "#protocol/settings/timings";
import type { AggregatedApi } from "../core/aggregator.ts";
import type { WatchCache } from "../storage/watch-cache.ts";
import { ResourceMetrics } from "./resource-metrics.ts";

const schemaOf = (plural: string, { kind, namespaced }: Resource<unknown>): ResourceSchema => ({
  group: "metrics.k8s.io",
  version: "v1beta1",
  plural,
  singular: "",
  kind,
  namespaced,
  verbs: ["get", "list"],
  shortNames: [],
  categories: [],
  subresources: [],
});

/** Starts to collect the usage samples that nodes publish, and returns the API that serves them. */
export function startMetricsServer(
  cache: Pick<WatchCache, "collection">,
  cluster: ClusterConfig,
  { bus, clock }: Pick<ClientDeps, "bus" | "clock">,
): AggregatedApi {
  const api = new ResourceMetrics(
    (id) => cache.collection(id),
    metricsResolution(cluster),
    clock,
    metricsLag(cluster),
  );
  bus.subscribe(ALL_USAGE_SUBJECTS, (payload) => api.receive(payload));
  return {
    resources: [
      { schema: schemaOf("nodes", nodeMetrics), list: (selection) => api.nodeMetrics(selection) },
      { schema: schemaOf("pods", podMetrics), list: (selection) => api.podMetrics(selection) },
    ],
  };
}
