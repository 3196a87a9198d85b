// Refuses every node while another pod uses one of the pod's ReadWriteOncePod claims.
// Upstream: pkg/scheduler/framework/plugins/volumerestrictions/volume_restrictions.go.
import { sum } from "#base/collections";
import { keyOf } from "#kube/meta";
import { resolvable, type FilterPlugin } from "./plugin.ts";
import { claimsOf } from "./volume-binding.ts";

const REFUSAL = resolvable(
  "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod",
);

export const volumeRestrictions: FilterPlugin = {
  name: "VolumeRestrictions",
  prepare(pod, state) {
    const exclusive = claimsOf(pod, state)
      .filter(({ spec }) => spec.accessModes?.includes("ReadWriteOncePod"))
      .map(keyOf);
    if (exclusive.length === 0) return undefined;
    let uses = sum(exclusive, (key) => state.claimUses.get(key));
    return {
      check: () => (uses > 0 ? REFUSAL : undefined),
      adjustCounts({ claimKeys }, _node, sign) {
        uses += sign * claimKeys.filter((key) => exclusive.includes(key)).length;
      },
    };
  },
  queueingHint(change) {
    if (change.type === "storage") return true;
    const freed = change.type === "pod" && !change.after ? (change.before?.claimKeys ?? []) : [];
    return freed.length > 0 && (({ claimKeys }) => claimKeys.some((key) => freed.includes(key)));
  },
};
