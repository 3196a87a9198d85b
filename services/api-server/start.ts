import { TimeSlicer } from "#base/time-slicer";
import type { ClientDeps } from "#component/service-deps";
import { ignoreNotFound } from "#kube/api-error";
import { BACKEND_EVENTS_NAMESPACE } from "#kube/backend-events";
import { apiServices, events, validatingAdmissionPolicies, type Resource } from "#kube/resources";
import type { Draft, Event, KubeObject } from "#kube/types";
import { podNetworkOf } from "#pod-network/networks";
import { ApiService } from "#proto/api";
import type { ApiServerLaunch } from "#protocol/messages/launch";
import { capabilitiesOf } from "#protocol/settings/isolation";
import { createAccess, type AccessDeps, type AccessParts } from "./access.ts";
import { dynamicAdmissionPlugins } from "./admission/dynamic/index.ts";
import { typeCheckPolicies } from "./admission/dynamic/type-checking.ts";
import type { AdmissionPlugin } from "./admission/plugin.ts";
import { defaultAdmissionPlugins } from "./admission/plugins/index.ts";
import { keda } from "./admission/plugins/keda.ts";
import { trackAvailability } from "./aggregation/availability.ts";
import { RemoteApis } from "./aggregation/remote-apis.ts";
import { API_SERVER_USER } from "./auth/user.ts";
import { BackendEvents } from "./backends/backend-events.ts";
import { Backends, type SendHttps } from "./backends/backends.ts";
import type { CelEngine } from "./cel-engine.ts";
import { createCore, type Core } from "./core/core.ts";
import { serveCustomResources } from "./custom-resources/definitions.ts";
import { startFolderDriver, type FolderDriverDeps } from "./folder-driver/folder-driver.ts";
import type { HttpHandlers } from "./http/listen-https.ts";
import { RestServer } from "./http/rest-server.ts";
import { reportIngressDemand } from "./ingress-demand.ts";
import { statePage } from "./kube-state-metrics/page.ts";
import { startMetricsServer } from "./metrics-server/metrics-server.ts";
import { startPrometheusAdapter, type AdapterDeps } from "./prometheus-adapter/adapter.ts";
import { builtInRegistry } from "./registry/registry.ts";
import { HOLD_MS, RequestDelay } from "./request-delay.ts";
import { apiService, type ApiBackend } from "./rpc/api-service.ts";
import { Feed } from "./rpc/feed.ts";
import { fillTokenSecrets } from "./service-accounts/token-secrets.ts";
import { compactPeriodically } from "./storage/compaction.ts";
import { expireEvents } from "./storage/event-expiry.ts";
import { StoreClient } from "./storage/store-client.ts";
import { WatchCache } from "./storage/watch-cache.ts";
import { ensureSystemObjects } from "./system-objects.ts";
import { RequestMetrics } from "./telemetry/request-metrics.ts";
import { measureStaleStatus } from "./telemetry/stale-status.ts";

export interface ApiServerDeps
  extends ClientDeps<ApiServerLaunch>, AccessDeps, FolderDriverDeps, Pick<AdapterDeps, "readPodPage"> {
  /** Serves the Kubernetes API, and resolves once it listens. */
  readonly serveHttp: (handlers: HttpHandlers) => Promise<void>;
  /** Calls webhooks and aggregated APIs. */
  readonly sendHttps: SendHttps;
  /** Returns the CEL engine, which the first call may load. */
  readonly loadCel: () => CelEngine;
  /** Run after all the other admission plugins. */
  readonly extraAdmissionPlugins?: readonly AdmissionPlugin[];
}

async function removeEvent({ registry, systemWrites }: Core, { metadata }: KubeObject): Promise<void> {
  const { namespace = "", name, resourceVersion } = metadata;
  const target = {
    user: API_SERVER_USER,
    resource: registry.require(events),
    namespace,
    name,
    subresource: "",
  };
  await systemWrites
    .delete({ ...target, body: { preconditions: { resourceVersion } } })
    .catch(ignoreNotFound);
}

function createEvent({ registry, systemWrites }: Core, body: Draft<Event>): Promise<unknown> {
  const target = {
    resource: registry.require(events),
    namespace: BACKEND_EVENTS_NAMESPACE,
    name: "",
    subresource: "",
  };
  return systemWrites.create({ ...target, user: API_SERVER_USER, body });
}

/** Returns a function that stores the status of a cluster-scoped object. */
const statusWriter =
  ({ registry, systemWrites }: Core, resource: Resource<unknown>) =>
  (body: KubeObject): Promise<unknown> => {
    const target = {
      resource: registry.require(resource),
      namespace: "",
      name: body.metadata.name,
      subresource: "status",
    };
    return systemWrites.update({ ...target, user: API_SERVER_USER, fieldManager: "api-server", body });
  };

async function startBackend(
  deps: ApiServerDeps,
): Promise<ApiBackend & { readonly accessParts: AccessParts }> {
  const { launch, clock, log, bus, loadCel } = deps;
  const store = new StoreClient(launch.store, deps.rpc, deps);
  // If the cache diverges, a restart is the remedy: it loads the cache again and ends every watch.
  const cache = await WatchCache.open(store, deps, (reason) => {
    log.fatal({ reason }, "the cache no longer follows the store; restarting");
    deps.exit();
  });
  const feed = new Feed(cache, bus, deps);

  // The metrics products share one budget for each turn of the event loop, so that commits go on between their slices.
  const slicer = new TimeSlicer(clock);
  const aggregatedApis = [
    startMetricsServer(cache, launch.cluster, deps),
    startPrometheusAdapter(cache, launch.cluster, slicer, deps),
  ];
  const accessParts = createAccess(cache, () => core, deps);
  const { access, reviews, writeChecks, tokens } = accessParts;
  const registry = builtInRegistry();
  const backendEvents = new BackendEvents((event) => createEvent(core, event), deps);
  const backends = new Backends(cache, launch.cluster, { ...deps, events: backendEvents });
  const remoteApis = new RemoteApis(cache, { backends, frontProxy: launch.pki.frontProxy });
  const admissionPlugins = [
    ...writeChecks,
    ...defaultAdmissionPlugins(cache, deps),
    keda(launch.cluster),
    ...dynamicAdmissionPlugins({
      ...deps,
      cache,
      registry,
      access,
      backends,
      events: backendEvents,
      clusterStartedAt: launch.clusterStartedAt,
    }),
    ...(deps.extraAdmissionPlugins ?? []),
  ];
  const ports = { podNetwork: podNetworkOf(launch.cluster), reservePorts: deps.supervisor.reservePorts };
  const core: Core = await createCore(
    {
      access,
      registry,
      remoteApis,
      loadCel,
      admissionPlugins,
      reviews,
      aggregatedApis,
      store,
      cache,
      ports,
      capabilities: capabilitiesOf(launch.cluster),
    },
    deps,
  );

  serveCustomResources(core, { ...deps, backends });
  trackAvailability(cache, remoteApis, statusWriter(core, apiServices), deps);
  typeCheckPolicies(core, statusWriter(core, validatingAdmissionPolicies), deps);
  await ensureSystemObjects(core, deps);
  fillTokenSecrets(core, tokens, launch.pki.caCertificatePem, deps);
  measureStaleStatus((id) => cache.collection(id).objects, deps);
  deps.handle({
    getObjectMetrics: () => slicer.run(statePage((id) => cache.collection(id).objects, clock.now().epochMs)),
  });
  reportIngressDemand(cache, deps.supervisor, deps);
  startFolderDriver(core, deps);
  compactPeriodically(store, cache, deps);
  expireEvents(cache.collection(events.id), (event) => removeEvent(core, event), deps);
  return { core, feed, accessParts };
}

export async function start(deps: ApiServerDeps): Promise<void> {
  const { launch } = deps;
  const requestMetrics = new RequestMetrics(deps);
  const delay = new RequestDelay(deps.clock);
  deps.onLink(({ delayMs, held }) => delay.set(held ? HOLD_MS : delayMs));
  const backend = startBackend(deps);
  // Both listen at once, so that clients which started at the same time need not back off.
  const rpc = deps.rpc.serve(launch.api).add(ApiService, apiService(backend, requestMetrics, delay, deps));
  const http = new RestServer(requestMetrics, delay, {
    ...deps,
    agentToken: launch.agentToken,
    agentCertificatePem: launch.agentCertificatePem,
    ownAddress: launch.https,
  });
  const [{ core, accessParts }] = await Promise.all([backend, rpc.listen(), deps.serveHttp(http.handlers)]);
  http.open(core, accessParts);
}
