import type { ClientDeps } from "#component/service-deps";
import { ignoreNotFound } from "#kube/api-error";
import { events } from "#kube/resources";
import type { KubeObject } from "#kube/types";
import { podNetworkOf } from "#pod-network/networks";
import { ApiService } from "#proto/api";
import type { ApiServerLaunch } from "#protocol/messages/launch";
import { ALL_USAGE_SUBJECTS } from "#protocol/names/subjects";
import { metricsLag, metricsResolution } from "#protocol/settings/timings";
import { MetricsAdapter } from "./prometheus-adapter/adapter.ts";
import { componentStatuses } from "./core/component-statuses.ts";
import { createCore, type Core } from "./core/core.ts";
import { serveCustomResources } from "./custom-resources/definitions.ts";
import type { HttpHandlers } from "./http/listen-https.ts";
import { HttpApi } from "./http/rest-server.ts";
import { builtInRegistry } from "./registry/registry.ts";
import { RequestDelay } from "./request-delay.ts";
import { apiService, type Serving } from "./rpc/api-service.ts";
import { Feed } from "./rpc/feed.ts";
import { compactPeriodically, expireEvents } from "./storage/event-expiry.ts";
import { StoreClient } from "./storage/store-client.ts";
import { WatchCache } from "./storage/watch-cache.ts";
import { ensureSystemObjects } from "./system-objects.ts";
import { RequestMetrics } from "./telemetry/request-metrics.ts";
import { measureStaleStatus } from "./telemetry/stale-status.ts";
import { statePage } from "./kube-state-metrics/page.ts";
import { MetricsApi } from "./metrics-server/metrics-api.ts";

async function removeEvent({ registry, writes }: Core, { metadata }: KubeObject): Promise<void> {
  const { namespace = "", name, resourceVersion } = metadata;
  const target = { resource: registry.require(events), namespace, name, subresource: "" };
  await writes.delete({ ...target, body: { preconditions: { resourceVersion } } }).catch(ignoreNotFound);
}

async function openCore(deps: ClientDeps<ApiServerLaunch>): Promise<Serving> {
  const { launch, clock, log, bus } = deps;
  const store = new StoreClient(launch.store, deps.rpc, deps);
  // A restart fills the cache anew and ends every watch, which is just what this calls for.
  const cache = await WatchCache.open(store, deps, (reason) => {
    log.fatal({ reason }, "the cache no longer follows the store; restarting");
    deps.exit();
  });
  const { incarnation } = new Feed(cache, bus, deps);

  const usage = new MetricsApi(
    (id) => cache.collection(id),
    metricsResolution(launch.cluster),
    clock,
    metricsLag(launch.cluster),
  );
  bus.subscribe(ALL_USAGE_SUBJECTS, (payload) => usage.receive(payload));
  const adapter = new MetricsAdapter(cache, launch.cluster, deps);
  const computed = new Map(usage.resources).set("componentstatuses", () => componentStatuses(cache, clock));
  const ports = { podNetwork: podNetworkOf(launch.cluster), reservePorts: deps.reservePorts };
  const core = await createCore(
    { registry: builtInRegistry(), cache, store, adapter, computed, ports },
    deps,
  );

  serveCustomResources(core, deps);
  await ensureSystemObjects(core, deps);
  measureStaleStatus((id) => cache.collection(id).objects, deps);
  deps.answer("object-metrics", () => statePage((id) => cache.collection(id).objects, clock.now().epochMs));
  compactPeriodically(store, cache, deps);
  expireEvents(cache.collection(events.id).objects, (event) => removeEvent(core, event), deps);
  return { core, incarnation };
}

export interface ApiServerDeps extends ClientDeps<ApiServerLaunch> {
  /** Serves the Kubernetes API, and resolves once it listens. */
  readonly serveHttp: (handlers: HttpHandlers) => Promise<void>;
}

export async function start(deps: ApiServerDeps): Promise<void> {
  const { launch } = deps;
  const requestMetrics = new RequestMetrics(deps);
  const delay = new RequestDelay(deps.clock);
  deps.onLink(({ delayMs }) => delay.set(delayMs));
  const serving = openCore(deps);
  // Both listen at once, so that clients which started with us need not back off.
  const rpc = deps.rpc.serve(launch.api).add(ApiService, apiService(serving, requestMetrics, delay, deps));
  const http = new HttpApi(launch, requestMetrics, delay, { ...deps, agentToken: launch.agentToken });
  const [{ core }] = await Promise.all([serving, rpc.listen(), deps.serveHttp(http.handlers)]);
  http.open(core);
}
