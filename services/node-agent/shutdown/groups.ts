// The order in which a node that shuts down ends its pods. Upstream: pkg/kubelet/nodeshutdown/nodeshutdown_manager.go.
import type { Pod } from "#kube/types";
import type { ShutdownGroup } from "#protocol/settings/kubelet";

export interface PodsToEnd {
  readonly graceSeconds: number;
  readonly pods: readonly Pod[];
}

/**
 * Puts each pod in the highest group whose priority it has reached, or else in the lowest. Groups with no pod are left
 * out, so they take no time.
 */
export function groupByPriority(groups: readonly ShutdownGroup[], pods: readonly Pod[]): PodsToEnd[] {
  const groupOf = ({ spec }: Pod): ShutdownGroup | undefined =>
    groups.findLast(({ priority }) => priority <= (spec.priority ?? 0)) ?? groups[0];
  return groups
    .map((group) => ({
      graceSeconds: group.graceSeconds,
      pods: pods.filter((pod) => groupOf(pod) === group),
    }))
    .filter((group) => group.pods.length > 0);
}
