import { NETWORK_SOURCES, type NetworkSnapshot, type Objects } from "#diagnosis/snapshot";
import { networkPolicies, type Resource } from "#kube/resources";
import type { ClusterStatus } from "#proto/supervisor";
import { DEFAULT_INGRESS_SETTINGS, type IngressSettings } from "#protocol/settings/ingress";
import type { KubeApi } from "./kube-api.ts";

/** Reads the routes and the policies of all namespaces. Undefined if there are none that could bear on `objects`. */
export async function readNetwork(
  api: KubeApi,
  objects: Objects,
  { ingressSettingsJson, hasProxiedServices }: ClusterStatus,
  signal: AbortSignal,
): Promise<NetworkSnapshot | undefined> {
  const hasOwn = [objects.ingresses, objects.gateways, objects.httpRoutes, objects.networkPolicies].some(
    (list) => list?.length,
  );
  if (!hasOwn && (await api.list(networkPolicies, undefined, signal)).length === 0) return undefined;
  const sources: [string, Resource<unknown>][] = Object.entries(NETWORK_SOURCES);
  const lists = await Promise.all(
    sources.map(async ([source, resource]) => [source, await api.list(resource, undefined, signal)]),
  );
  return {
    ...(Object.fromEntries(lists) as NetworkSnapshot),
    settings: ingressSettingsJson
      ? (JSON.parse(ingressSettingsJson) as IngressSettings)
      : DEFAULT_INGRESS_SETTINGS,
    arePoliciesEnforced: !hasProxiedServices,
  };
}
