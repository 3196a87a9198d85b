import { isConditionTrue } from "#kube/conditions";
import { ZONE_LABEL } from "#kube/node-affinity";
import { toUnits } from "#kube/quantity";
import {
  leases,
  namespaces,
  nodes,
  persistentVolumeClaims,
  persistentVolumes,
  podDisruptionBudgets,
  resourceQuotas,
  services,
} from "#kube/resources";
import type { ResourceQuota } from "#kube/types";
import {
  amountsIn,
  conditionsOf,
  info,
  kindSeries,
  oneOf,
  statusCounts,
  toNumber,
  unixSeconds,
  type KindSeries,
} from "./shared.ts";

const bytesOf = (quantity: string | undefined): number | undefined =>
  quantity === undefined ? undefined : toUnits(quantity);

export const nodeSeries = kindSeries(
  nodes,
  [
    [
      "info",
      "A node's versions and addresses.",
      ({ spec, status: { nodeInfo, addresses } }) =>
        info({
          kernel_version: nodeInfo?.kernelVersion,
          os_image: nodeInfo?.osImage,
          container_runtime_version: nodeInfo?.containerRuntimeVersion,
          kubelet_version: nodeInfo?.kubeletVersion,
          provider_id: spec.providerID,
          pod_cidr: spec.podCIDR,
          internal_ip: addresses?.find(({ type }) => type === "InternalIP")?.address,
        }),
    ],
    [
      "labels",
      "A node's zone.",
      ({ metadata }) => info({ label_topology_kubernetes_io_zone: metadata.labels?.[ZONE_LABEL] }),
    ],
    ["spec_unschedulable", "1 if it is cordoned.", ({ spec }) => spec.unschedulable ?? false],
    [
      "spec_taint",
      "Each of its taints.",
      ({ spec }) => spec.taints?.flatMap(({ key, value, effect }) => info({ key, value, effect })),
    ],
    ["status_condition", "Its conditions.", ({ status }) => conditionsOf(status.conditions)],
    ["status_capacity", "All that it has.", ({ status }) => amountsIn(status.capacity)],
    ["status_allocatable", "What it has for pods.", ({ status }) => amountsIn(status.allocatable)],
  ],
  { isUnhealthy: ({ status }) => !isConditionTrue(status.conditions, "Ready") },
);

export const namespaceSeries = kindSeries(namespaces, [
  ["status_phase", "Its phase.", ({ status }) => oneOf("phase", ["Active", "Terminating"], status.phase)],
]);

export const leaseSeries = kindSeries(leases, [
  ["renew_time", "When it was last renewed, in Unix time.", ({ spec }) => unixSeconds(spec.renewTime)],
]);

export const serviceSeries = kindSeries(services, [
  [
    "info",
    "Its address.",
    ({ spec }) => info({ cluster_ip: spec.clusterIP, external_name: spec.externalName }),
  ],
  ["spec_type", "Its type.", ({ spec }) => info({ type: spec.type })],
]);

export const budgetSeries = kindSeries(
  podDisruptionBudgets,
  statusCounts({
    observed_generation: "observedGeneration",
    current_healthy: "currentHealthy",
    desired_healthy: "desiredHealthy",
    expected_pods: "expectedPods",
    pod_disruptions_allowed: "disruptionsAllowed",
  }),
);

export const claimSeries = kindSeries(persistentVolumeClaims, [
  [
    "info",
    "Its class and volume.",
    ({ spec }) => info({ storageclass: spec.storageClassName, volumename: spec.volumeName }),
  ],
  ["status_phase", "Its phase.", ({ status }) => oneOf("phase", ["Pending", "Bound", "Lost"], status.phase)],
  [
    "resource_requests_storage_bytes",
    "The size that it asks for.",
    ({ spec }) => bytesOf(spec.resources?.requests?.storage),
  ],
]);

export const volumeSeries = kindSeries(persistentVolumes, [
  [
    "status_phase",
    "Its phase.",
    ({ status }) => oneOf("phase", ["Pending", "Available", "Bound", "Released", "Failed"], status.phase),
  ],
  ["capacity_bytes", "Its size.", ({ spec }) => bytesOf(spec.capacity?.storage)],
]);

/** The series of ResourceQuotas, whose only family is named `kube_resourcequota`. */
export const quotaSeries: KindSeries<ResourceQuota> = {
  ...kindSeries(resourceQuotas, []),
  prefix: "kube_",
  families: [
    [
      "resourcequota",
      "Each limit of a quota, and its use.",
      ({ status }) =>
        (["hard", "used"] as const).flatMap((type) =>
          Object.entries(status[type] ?? {}).map(
            ([resource, quantity]) => [{ resource, type }, toNumber(quantity)] as const,
          ),
        ),
    ],
  ],
};
