// Tells the load generator where to send the requests of a load on an Ingress, a Gateway or an HTTPRoute.
import { UserError } from "#base/errors";
import { ignoredOnRequests } from "#ingress/ignored-fields";
import { isSameObject, planRouting } from "#ingress/routing";
import {
  mainBackendOf,
  redirects,
  requireSample,
  sampleRequests,
  type SampleRequest,
} from "#ingress/sample-request";
import { splitKey } from "#kube/meta";
import { hasLabels } from "#kube/selectors";
import type { Pod, Service } from "#kube/types";
import { loopbackPortsOf } from "#pod-network/loopback-ports";
import type { EntryQuery, EntryRoute } from "#protocol/messages/ingress";
import type { IngressSettings } from "#protocol/settings/ingress";
import type { ClusterPlan } from "./cluster-plan.ts";

/** The Service that leads to the user's own controller. */
function controllerService(
  { frontend: { owner, port } }: SampleRequest,
  pods: readonly Pod[],
  services: readonly Service[],
): NonNullable<EntryRoute["service"]> {
  const found = services.find(
    ({ metadata: { namespace }, spec: { selector, ports, clusterIP } }) =>
      selector &&
      clusterIP !== "None" &&
      ports?.some((each) => each.port === port) &&
      pods.some(({ metadata }) => metadata.namespace === namespace && hasLabels(selector, metadata.labels)),
  );
  if (found) return { namespace: found.metadata.namespace ?? "", name: found.metadata.name, port };
  throw new UserError(
    `your own controller serves ${owner.kind} ${owner.metadata.name}, and no Service is known to lead to its pods on port ${port}; ` +
      "send load to its Service, with a Host header",
  );
}

export function entryRouteOf(
  query: EntryQuery,
  plan: ClusterPlan,
  { endpointDelayMs }: IngressSettings,
): EntryRoute {
  const { kind, namespace, name } = query;
  const { objects, context, leftAlone } = plan;
  const all = [...objects.ingresses, ...objects.gateways, ...objects.httpRoutes];
  if (!all.some((object) => isSameObject(object, { kind, metadata: { namespace, name } })))
    throw new UserError(`${kind.toLowerCase()} "${name}" not found in namespace "${namespace}"`);

  const routing = leftAlone.size > 0 ? planRouting(objects, context) : plan.routing;
  const sample = requireSample(routing, query);
  const { frontend, rule, host, path } = sample;
  const request = { host, path, isTls: frontend.isTls, endpointDelayMs };
  const ownPods = leftAlone.get(frontend.owner);
  if (ownPods) {
    const plain = sampleRequests(routing, { ...query, host, path }).find(
      (each) => !each.frontend.isTls && !redirects(each),
    );
    const chosen = plain ?? sample;
    return {
      ...request,
      isTls: chosen.frontend.isTls,
      isRedirected: redirects(chosen) || undefined,
      service: controllerService(chosen, ownPods, objects.services),
    };
  }

  const loopbackPort = loopbackPortsOf(frontend.owner.metadata).get(frontend.port);
  if (loopbackPort === undefined) throw new UserError(`${kind} ${name} has no loopback port yet`);
  const backend = mainBackendOf(rule);
  const service = backend?.service
    ? { namespace, ...splitKey(backend.service), port: backend.port?.number ?? 0 }
    : undefined;
  const ignored = ignoredOnRequests(rule.source, objects.ingressClasses);
  return {
    ...request,
    loopbackPort,
    service,
    isRedirected: redirects(sample) || undefined,
    ignored: ignored.length > 0 ? ignored : undefined,
  };
}
