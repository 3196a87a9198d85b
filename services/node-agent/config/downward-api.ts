import { allContainers } from "#kube/pods";
import { parseQuantity } from "#kube/quantity";
import type { Labels, Pod, ResourceFieldSelector, ResourceList } from "#kube/types";
import { ConfigError } from "./config-lookup.ts";

/** The values that the downward API can expose to a pod. */
export interface DownwardApiSource {
  readonly pod: Pod;
  readonly podIp?: string;
  readonly hostIp: string;
  readonly allocatable: ResourceList;
}

const formatPairs = (pairs: Labels = {}): string =>
  Object.keys(pairs)
    .sort()
    .map((key) => `${key}=${JSON.stringify(pairs[key])}`)
    .join("\n");

/** Reads a `fieldRef`, as `pkg/fieldpath/fieldpath.go` and `pkg/kubelet/kubelet_pods.go` do. */
export function fieldValue(fieldPath: string, { pod, podIp = "", hostIp }: DownwardApiSource): string {
  const { metadata, spec } = pod;
  const [, map, key = ""] = /^metadata\.(labels|annotations)\['(.*)'\]$/.exec(fieldPath) ?? [];
  if (map) {
    const pairs = (map === "labels" ? metadata.labels : metadata.annotations) ?? {};
    return (Object.hasOwn(pairs, key) ? pairs[key] : undefined) ?? "";
  }
  switch (fieldPath) {
    case "metadata.name":
      return metadata.name;
    case "metadata.namespace":
      return metadata.namespace ?? "";
    case "metadata.uid":
      return metadata.uid;
    case "metadata.labels":
      return formatPairs(metadata.labels);
    case "metadata.annotations":
      return formatPairs(metadata.annotations);
    case "spec.nodeName":
      return spec.nodeName ?? "";
    case "spec.serviceAccountName":
      return spec.serviceAccountName ?? "";
    case "status.hostIP":
    case "status.hostIPs":
      return hostIp;
    case "status.podIP":
    case "status.podIPs":
      return podIp;
    default:
      throw new ConfigError(`unsupported fieldPath: ${fieldPath}`);
  }
}

/**
 * Reads a `resourceFieldRef` in units of its divisor, rounded up (`pkg/api/v1/resource/helpers.go`). A limit that is
 * not set reads as the pod's limit, or else as the node's allocatable amount.
 */
export function resourceValue(
  { containerName, resource, divisor = "1" }: ResourceFieldSelector,
  { pod, allocatable }: DownwardApiSource,
  ownContainer?: string,
): string {
  const wanted = containerName || ownContainer;
  const container = allContainers(pod.spec).find(({ name }) => name === wanted);
  if (!container) throw new ConfigError(`container ${wanted} not found`);
  const [, side, name = ""] = /^(limits|requests)\.(.+)$/.exec(resource) ?? [];
  if (!side) throw new ConfigError(`unsupported container resource : ${resource}`);

  const candidates =
    side === "requests"
      ? [container.resources?.requests]
      : [container.resources?.limits, pod.spec.resources?.limits, allocatable];
  const amount = candidates.map((list) => parseQuantity(list?.[name] ?? "0").nanos).find(Boolean) ?? 0n;
  const unit = parseQuantity(divisor).nanos || parseQuantity("1").nanos;
  return String((amount + unit - 1n) / unit);
}
