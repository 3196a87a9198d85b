import type { ApiClient } from "#kit/api-client";
import { messageOf } from "#kit/errors";
import { epochMsOf } from "#kit/time";
import { parseGoDuration } from "#kube/go-duration";
import { keyOf } from "#kube/meta";
import { toMillis } from "#kube/quantity";
import { podMetrics } from "#kube/resources";
import type { MetricSpec, PodMetrics } from "#kube/types";
import type { PodSample, Reading } from "./decision/observation.ts";

export interface PodScope {
  readonly namespace?: string;
  readonly labelSelector: string;
}

/** Reads one metric for a target's pods. A failure is a reading too. */
export type MetricSource = (metric: MetricSpec, scope: PodScope) => Promise<Reading>;

const failed = (message: string): Reading => ({ type: "failed", message });
const unfetchable = (api: string, cause: string): Reading =>
  failed(`unable to fetch metrics from ${api} metrics API: ${cause}`);

/** A pod has a sample only if each container asked about has one. */
export function resourceReading(items: readonly PodMetrics[], resource: string, container?: string): Reading {
  if (items.length === 0) return failed("no metrics returned from resource metrics API");
  const samples = new Map<string, PodSample>();
  for (const item of items) {
    const measured = item.containers.filter(({ name }) => !container || name === container);
    if (container && measured.length === 0) {
      return failed(
        `failed to get container metrics: container ${container} not present in metrics for pod ${keyOf(item)}`,
      );
    }
    if (measured.length === 0 || measured.some(({ usage }) => usage[resource] === undefined)) continue;
    samples.set(item.metadata.name, {
      millis: measured.reduce((total, { usage }) => total + toMillis(usage[resource]), 0),
      sinceMs: epochMsOf(item.timestamp) - (parseGoDuration(item.window) ?? 0),
    });
  }
  return { type: "per-pod", samples };
}

/** The cluster serves resource metrics only. The others fail as they do where no adapter is installed. */
export const clusterMetrics =
  (api: ApiClient): MetricSource =>
  async ({ resource, containerResource, external }, scope) => {
    const name = (resource ?? containerResource)?.name;
    if (name) {
      return api.list(podMetrics, scope).then(
        (items) => resourceReading(items, name, containerResource?.container),
        (error: unknown) => unfetchable("resource", messageOf(error)),
      );
    }
    if (!external) return unfetchable("custom", "no custom metrics API (custom.metrics.k8s.io) registered");
    const request = `get ${external.metric.name}.external.metrics.k8s.io`;
    return unfetchable("external", `the server could not find the requested resource (${request})`);
  };
