// What a metrics adapter adds to a real cluster. It lives in the API server, so that it costs no process.
import type { ComponentDeps } from "#base/component-deps";
import { ADAPTER_VERSIONS, CUSTOM_METRICS_GROUP } from "#kube/adapter-metrics";
import { horizontalPodAutoscalers, pods, type Resource } from "#kube/resources";
import type { HorizontalPodAutoscaler, Pod } from "#kube/types";
import { podNetworkOf } from "#pod-network/networks";
import type { ClusterConfig } from "#protocol/settings/cluster-config";
import { capabilitiesOf } from "#protocol/settings/isolation";
import { noSuchPath } from "../errors/api-errors.ts";
import { decodeSegment } from "../http/route.ts";
import type { WatchCache } from "../storage/watch-cache.ts";
import { CustomMetrics } from "./custom-metrics.ts";
import type { Objects } from "./described-objects.ts";
import { ExternalMetrics } from "./external-metrics.ts";
import { queryPrometheus } from "./prometheus.ts";
import { scrapePod } from "./scrape-pod.ts";
import { Scraper } from "./scraper.ts";

/** Whether the path is under a group version that the adapter serves. */
export function isAdapterPath(path: string): boolean {
  const [, root, group = "", version = ""] = path.split("/", 4);
  return root === "apis" && (ADAPTER_VERSIONS.get(group)?.includes(version) ?? false);
}

const objectsIn = (cache: WatchCache): Objects => ({
  get: <T>({ id }: Resource<T>, key: string) => cache.collection(id).get(key)?.object as T | undefined,
  list: <T>({ id }: Resource<T>, namespace: string) => cache.collection(id).objectsIn({ namespace }) as T[],
});

export class MetricsAdapter {
  private readonly custom: CustomMetrics;
  private readonly external: ExternalMetrics;

  constructor(cache: WatchCache, cluster: ClusterConfig, deps: ComponentDeps) {
    const { clock } = deps;
    const { prometheus } = cluster;
    const podNetwork = podNetworkOf(cluster);
    const capabilities = capabilitiesOf(cluster);
    const objects = objectsIn(cache);
    const readPage = (pod: Pod): Promise<string> => scrapePod(pod, { objects, podNetwork }, clock);
    const scraper = new Scraper(
      { cluster, readPage, podsIn: (namespace) => objects.list(pods, namespace) },
      deps,
    );
    this.custom = new CustomMetrics(objects, scraper);
    const queries = prometheus && {
      byName: new Map(Object.entries(prometheus.queries)),
      run: (query: string) => queryPrometheus(prometheus, query, capabilities, clock),
    };
    this.external = new ExternalMetrics(objects, queries, clock);

    // Scraping begins when such an autoscaler appears, so that its first pass can find a rate.
    const prepareFor = ({ metadata, spec }: HorizontalPodAutoscaler): void => {
      if (!spec.metrics?.some((metric) => metric.pods ?? metric.object)) return;
      clock.nextTurn(() => void scraper.attendTo(metadata.namespace ?? ""));
    };
    objects.list(horizontalPodAutoscalers, "").forEach(prepareFor);
    cache
      .collection(horizontalPodAutoscalers.id)
      .watch(({ entry }) => prepareFor(entry.object as HorizontalPodAutoscaler));
  }

  async get(path: string, parameters: URLSearchParams): Promise<object> {
    if (!isAdapterPath(path)) throw noSuchPath();
    const [group, version = "", ...rest] = path.split("/").slice(2).map(decodeSegment);
    const isCustom = group === CUSTOM_METRICS_GROUP;
    const api = isCustom ? this.custom : this.external;
    if (rest.length > 0) return api.read(version, rest, parameters);

    const kind = isCustom ? "MetricValueList" : "ExternalMetricValueList";
    const resources = (await api.names()).map((name) => {
      return { name, singularName: "", namespaced: !name.startsWith("namespaces/"), kind, verbs: ["get"] };
    });
    return { kind: "APIResourceList", apiVersion: "v1", groupVersion: `${group}/${version}`, resources };
  }
}
