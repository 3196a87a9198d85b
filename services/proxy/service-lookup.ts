import type { Index, ObjectCache } from "#component/object-cache";
import { keyFor } from "#kube/meta";
import type { EndpointSlice, Service } from "#kube/types";
import { SERVICE_NAME_LABEL } from "#kube/well-known";

/** The key of the Service that a slice belongs to. */
export function serviceKeyOf({ metadata }: EndpointSlice): string | undefined {
  const name = metadata.labels?.[SERVICE_NAME_LABEL];
  return name && keyFor({ namespace: metadata.namespace, name });
}

/**
 * Indexes EndpointSlices by the key of their Service. The cluster has only IPv4 addresses, so other slices are
 * left out.
 */
export const indexByService = (slices: ObjectCache<EndpointSlice>): Index<EndpointSlice> =>
  slices.index((slice) => (slice.addressType === "IPv4" ? serviceKeyOf(slice) : undefined));

/** A Service's ClusterIP. Headless and ExternalName Services have none, and exist only in DNS. */
export function clusterIpOf({ spec }: Service): string | undefined {
  return spec.type === "ExternalName" || spec.clusterIP === "None" ? undefined : spec.clusterIP || undefined;
}
