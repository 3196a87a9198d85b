import type { ComponentDeps } from "#base/component-deps";
import { realSeconds, type ClusterDuration } from "#base/time";
import type { ApiClient } from "#component/api-client";
import type { EventNote, EventRecorder } from "#component/event-recorder";
import type { Container, Node, Pod } from "#kube/types";
import type { PodNetwork } from "#pod-network/pod-network";
import type { Capabilities } from "#protocol/settings/isolation";
import type { ClusterObjects } from "../cluster-objects.ts";
import { ConfigError, type ConfigLookup } from "../config/config-lookup.ts";
import type { DownwardApiSource } from "../config/downward-api.ts";
import type { StorageLookup } from "../config/stored-volumes.ts";
import type { NodeImages } from "../node/node-images.ts";
import type { PodIsolation } from "../network-policy/enforcer.ts";
import type { Prober } from "../probes/prober.ts";
import type { RuntimeClient } from "../runtime/runtime-client.ts";
import type { RuntimePodCache } from "../runtime/runtime-pod-cache.ts";
import type { RuntimeTraits } from "../runtime/traits.ts";
import { isEphemeral, isInit, type PodState } from "../state/pod-state.ts";
import type { StatusDeduplicator } from "../status/status-deduplicator.ts";
import type { PodMetrics } from "./pod-metrics.ts";
import type { PodTokens } from "./pod-tokens.ts";

/** The dependencies that the pods of one node share. */
export interface NodeContext extends ComponentDeps {
  readonly capabilities: Capabilities;
  readonly podNetwork: PodNetwork;
  readonly hostIp: string;
  readonly syncFrequency: ClusterDuration;
  readonly node: () => Node;
  readonly runtime: RuntimeClient;
  readonly prober: Prober;
  /** Resolves once the faults on traffic cover the pod. Absent on a node whose pods send no packets. */
  readonly announcePod?: (pod: Pod, ip: string | undefined) => Promise<void>;
  readonly traits: RuntimeTraits;
  readonly statusDeduplicator: StatusDeduplicator;
  readonly api: Pick<ApiClient, "createSubresource">;
  readonly objects: ClusterObjects;
  readonly isolation?: PodIsolation;
  readonly events: Pick<EventRecorder, "record">;
  readonly images: NodeImages;
}

/** The state and dependencies that the actions on one pod use. */
export interface PodContext {
  readonly node: NodeContext;
  readonly state: PodState;
  readonly runtimeCache: RuntimePodCache;
  readonly config: ConfigLookup & StorageLookup;
  /** Absent on a node that has no metrics of its own. */
  readonly metrics: PodMetrics | undefined;
  /** Absent on a node whose containers could not use a token. */
  readonly tokens: PodTokens | undefined;
}

const REFRESH_TIMEOUT = realSeconds(1);

/** Records an event on the pod, or on one of its containers. */
export function recordPodEvent({ node, state }: PodContext, note: EventNote, container?: Container): void {
  node.events.record(state.pod, container ? { fieldPath: fieldPathOf(state, container), ...note } : note);
}

function fieldPathOf(state: PodState, container: Container): string {
  if (isInit(state, container)) return `spec.initContainers{${container.name}}`;
  if (isEphemeral(state, container)) return `spec.ephemeralContainers{${container.name}}`;
  return `spec.containers{${container.name}}`;
}

export const downwardApiSourceOf = ({ node, state, runtimeCache }: PodContext): DownwardApiSource => ({
  pod: state.pod,
  podIp: runtimeCache.sandbox?.ip,
  hostIp: node.hostIp,
  allocatable: node.node().status.allocatable ?? {},
});

/**
 * Calls `read`, and calls it again on refreshed caches if it throws ConfigError. A pod can arrive before the
 * ConfigMap that was made for it, so only a fresh cache proves that an object is missing.
 */
export async function withFreshConfig<T>({ clock, objects }: NodeContext, read: () => T): Promise<T> {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
  }
  await clock.atMost(REFRESH_TIMEOUT, objects.caches.refreshConfig());
  return read();
}
