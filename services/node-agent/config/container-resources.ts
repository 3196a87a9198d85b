// A container's resources, in the form that its runtime takes.
import { sum } from "#base/collections";
import { podAmounts, qosClass } from "#kube/pod-resources";
import { allContainers, isSidecar } from "#kube/pods";
import { toMillis, toUnits } from "#kube/quantity";
import type { Container, Pod, PodSpec, ResourceRequirements, Volume } from "#kube/types";
import type { EnforcedResources } from "../runtime/runtime-client.ts";

const GUARANTEED_ADJ = -997;
const BEST_EFFORT_ADJ = 1000;

export const toEnforcedResources = ({ requests, limits }: ResourceRequirements = {}): EnforcedResources => ({
  cpuRequestMillis: toMillis(requests?.cpu),
  cpuLimitMillis: toMillis(limits?.cpu),
  memoryRequestBytes: toUnits(requests?.memory),
  memoryLimitBytes: toUnits(limits?.memory),
});

/** Gives the resources to enforce on a container. One with no limit of its own is held to the pod's. */
export const resourcesOf = ({ spec }: Pod, { resources }: Container): EnforcedResources => ({
  cpuRequestMillis: toMillis(resources?.requests?.cpu),
  cpuLimitMillis: toMillis(resources?.limits?.cpu ?? spec.resources?.limits?.cpu),
  memoryRequestBytes: toUnits(resources?.requests?.memory),
  memoryLimitBytes: toUnits(resources?.limits?.memory ?? spec.resources?.limits?.memory),
  podMemoryLimitBytes: podMemoryLimitOf(spec),
});

/** The memory limit of a pod's cgroup, or 0 for none. Upstream: ResourceConfigForPod in pkg/kubelet/cm/helpers_linux.go. */
function podMemoryLimitOf(spec: PodSpec): number {
  const hasLimit = ({ resources }: Pick<Container, "resources">): boolean =>
    toUnits(resources?.limits?.memory) > 0;
  return hasLimit(spec) || allContainers(spec).every(hasLimit) ? (podAmounts(spec, "limits").memory ?? 0) : 0;
}

/** The size of an emptyDir in memory, or 0 for one on the disk. Upstream: pkg/volume/emptydir/empty_dir.go. */
export function memoryVolumeBytesOf({ spec }: Pod, { emptyDir }: Volume, allocatableBytes: number): number {
  if (emptyDir?.medium !== "Memory") return 0;
  return Math.min(
    allocatableBytes,
    podMemoryLimitOf(spec) || Infinity,
    toUnits(emptyDir.sizeLimit) || Infinity,
  );
}

/**
 * Gives a container's `oom_score_adj`, as `pkg/kubelet/qos/policy.go` does. The more of the node's memory a Burstable
 * container requests, the later it is killed.
 */
export function oomScoreAdjOf({ spec }: Pod, container: Container, nodeMemoryBytes: number): number {
  const qos = qosClass(spec);
  if (qos === "Guaranteed" || spec.priorityClassName === "system-node-critical") return GUARANTEED_ADJ;
  if (qos === "BestEffort") return BEST_EFFORT_ADJ;

  const requestOf = ({ resources }: Pick<Container, "resources">): number =>
    toUnits(resources?.requests?.memory);
  const all = allContainers(spec);
  // Memory that the pod requests beyond its containers' requests is divided among them.
  const spare = Math.max(0, requestOf(spec) - sum(all, requestOf));
  // A sidecar must outlast the containers that it serves.
  const least = isSidecar(container) ? Math.min(...spec.containers.map(requestOf)) : 0;
  const bytes = Math.max(requestOf(container), least) + Math.floor(spare / all.length);
  const adj = 1000 - Math.floor((1000 * bytes) / nodeMemoryBytes);
  return Math.min(BEST_EFFORT_ADJ - 1, Math.max(1000 + GUARANTEED_ADJ, adj));
}
