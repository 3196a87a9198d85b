// Keeps each APIService's `Available` condition, and what its server offers, up to date.
// Upstream: staging/src/k8s.io/kube-aggregator/pkg/controllers/status/remote/remote_available_controller.go.
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { clusterSeconds, realSeconds, type Duration } from "#base/time";
import { Mailbox } from "#component/mailbox";
import { withCondition } from "#kube/conditions";
import { keyFor, sameJson } from "#kube/meta";
import {
  apiServices,
  daemonSets,
  deployments,
  endpointSlices,
  services,
  statefulSets,
} from "#kube/resources";
import { BACKEND_SKIPPED } from "#kube/backend-events";
import type { APIService, APIServiceCondition, EndpointSlice, KubeObject, Service } from "#kube/types";
import { SERVICE_NAME_LABEL } from "#kube/well-known";
import { formatAddress } from "#protocol/names/network";
import { privilegedUser } from "../auth/user.ts";
import { LOCAL_CONDITION } from "../kinds/cluster/api-service.ts";
import type { StoredChange } from "../storage/collection.ts";
import type { WatchCache } from "../storage/watch-cache.ts";
import { readResourceList, RemoteApi, type DiscoveredResource } from "./remote-api.ts";
import { isLocal, type RemoteApis } from "./remote-apis.ts";

const AGGREGATOR_USER = privilegedUser("system:kube-aggregator");
const CHECK_TIMEOUT_SECONDS = 5;
const RECHECK_PERIOD = clusterSeconds(30);
const RETRY_PERIOD = realSeconds(1);
const FAILED_CHECK = "FailedDiscoveryCheck";

const condition = (status: string, reason: string, message: string): APIServiceCondition => ({
  type: "Available",
  status,
  reason,
  message,
});

/** Returns why the Service cannot answer, if its objects show that. */
function serviceProblem(
  { spec }: APIService,
  cache: Pick<WatchCache, "collection">,
): APIServiceCondition | undefined {
  const { namespace, name = "", port } = spec.service ?? {};
  const subject = `service/${name} in "${namespace}"`;
  const service = cache.collection(services.id).get(keyFor({ namespace, name }))?.object as
    Service | undefined;
  if (!service) return condition("False", "ServiceNotFound", `${subject} is not present`);
  if (service.spec.type !== "ClusterIP") return undefined;
  const servicePort = service.spec.ports?.find((each) => each.port === port);
  if (!servicePort)
    return condition("False", "ServicePortError", `${subject} is not listening on port ${port}`);

  const slices = (cache.collection(endpointSlices.id).objectsIn({ namespace }) as EndpointSlice[]).filter(
    ({ metadata }) => metadata.labels?.[SERVICE_NAME_LABEL] === name,
  );
  if (slices.length === 0)
    return condition("False", "EndpointsNotFound", `cannot find endpointslices for ${subject}`);
  const portName = servicePort.name ?? "";
  const isServed = slices.some(
    ({ ports, endpoints }) =>
      ports?.some((each) => (each.name ?? "") === portName) &&
      endpoints?.some(({ conditions }) => conditions?.ready !== false),
  );
  const message = `endpointslices for ${subject} have no addresses with port name "${portName}"`;
  return isServed ? undefined : condition("False", "MissingEndpoints", message);
}

async function fetchResources(
  apiService: APIService,
  { deps }: RemoteApis,
): Promise<DiscoveredResource[] | undefined> {
  const remote = new RemoteApi(apiService, undefined, deps);
  const request = {
    method: "GET",
    path: `/apis/${remote.apiVersion}`,
    headers: { accept: "application/json" },
  };
  const url = `https://${formatAddress(deps.backends.addressOf(apiService.spec))}${request.path}`;
  const failure = (why: string): Error => new Error(`failing or missing response from ${url}: ${why}`);
  const { status, body } = await remote
    .exchange(AGGREGATOR_USER, request, CHECK_TIMEOUT_SECONDS)
    .catch((error: unknown) => {
      throw failure(`Get "${url}": ${messageOf(error)}`);
    });
  if (status < 200 || status > 299) throw failure(`bad status from ${url}: ${status}`);
  return readResourceList(body);
}

async function assess(
  apiService: APIService,
  cache: Pick<WatchCache, "collection">,
  remotes: RemoteApis,
): Promise<{ readonly available: APIServiceCondition; readonly resources?: readonly DiscoveredResource[] }> {
  const { metadata, spec } = apiService;
  if (isLocal(apiService)) return { available: LOCAL_CONDITION };
  const skipped = remotes.deps.backends.skipIfStandIn(spec, apiService, `the APIService "${metadata.name}"`);
  // False would make those who wait for the chart wait for ever.
  if (skipped) return { available: condition("True", BACKEND_SKIPPED, skipped) };
  const problem = serviceProblem(apiService, cache);
  if (problem) return { available: problem };

  const available = condition("True", "Passed", "all checks passed");
  const resources = await fetchResources(apiService, remotes).catch(
    (error: unknown) => new Error(messageOf(error)),
  );
  if (!(resources instanceof Error)) return { available, resources };
  if (resources.message.includes("x509:")) {
    // Kubernetes' check ignores certificates. With a wrong caBundle the API is available, but no request gets through.
    const unverified = { ...apiService, spec: { ...spec, insecureSkipTLSVerify: true } };
    if (
      await fetchResources(unverified, remotes).then(
        () => true,
        () => false,
      )
    )
      return { available };
  }
  return { available: condition("False", FAILED_CHECK, resources.message) };
}

export function trackAvailability(
  cache: Pick<WatchCache, "collection">,
  remotes: RemoteApis,
  updateStatus: (object: KubeObject) => Promise<unknown>,
  deps: ComponentDeps,
): void {
  const stored = cache.collection(apiServices.id).objects;

  async function handle(name: string): Promise<Duration | undefined> {
    const apiService = stored.get(name) as APIService | undefined;
    if (!apiService) return undefined;
    const { available, resources } = await assess(apiService, cache, remotes);
    if (stored.get(name) !== apiService) return RETRY_PERIOD;
    remotes.setDiscovered(name, resources);
    const conditions = withCondition(apiService.status.conditions, available, deps.clock.now().timestamp);
    const next = { ...apiService, status: { conditions } };
    if (!sameJson(next, apiService)) await updateStatus(next);
    if (isLocal(apiService)) return undefined;
    return available.reason === FAILED_CHECK ? RETRY_PERIOD : RECHECK_PERIOD;
  }

  /** Most clusters have no APIService, and so pay nothing for this. */
  function start(): Mailbox {
    const started = new Mailbox({ name: "api-service-availability", handle }, deps);
    const recheck =
      (affects: (change: StoredChange, serviceName: string | undefined) => boolean) =>
      (change: StoredChange) => {
        for (const { metadata, spec } of stored.list() as APIService[]) {
          const isNear = spec.service?.namespace === change.entry.object.metadata.namespace;
          if (isNear && affects(change, spec.service?.name)) started.add(metadata.name);
        }
      };
    cache.collection(services.id).watch(recheck(({ entry }, name) => entry.object.metadata.name === name));
    cache
      .collection(endpointSlices.id)
      .watch(recheck(({ entry }, name) => entry.object.metadata.labels?.[SERVICE_NAME_LABEL] === name));
    // A workload's template decides whether a stand-in will serve the API.
    for (const { id } of [deployments, statefulSets, daemonSets]) {
      cache
        .collection(id)
        .watch(
          recheck(
            ({ entry, before }) => entry.object.metadata.generation !== before?.object.metadata.generation,
          ),
        );
    }
    return started;
  }

  let mailbox: Mailbox | undefined;
  stored.onChange(({ key }) => (mailbox ??= start()).add(key));
}
