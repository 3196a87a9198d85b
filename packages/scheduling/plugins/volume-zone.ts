// Upstream: pkg/scheduler/framework/plugins/volumezone/volume_zone.go.
import { REGION_LABEL, ZONE_LABEL } from "#kube/node-affinity";
import { unresolvable, type FilterPlugin } from "./plugin.ts";
import { boundVolumesOf, storageQueueingHint } from "./volume-binding.ts";

const REFUSAL = unresolvable("node(s) had no available volume zone");
/** The node label that corresponds to each topology label of a volume. */
const TOPOLOGY_LABELS = new Map([
  [ZONE_LABEL, ZONE_LABEL],
  [REGION_LABEL, REGION_LABEL],
  ["failure-domain.beta.kubernetes.io/zone", ZONE_LABEL],
  ["failure-domain.beta.kubernetes.io/region", REGION_LABEL],
]);

/**
 * Keeps a pod in the zones and regions that its volumes' labels name, which is the older form of a volume's node
 * affinity.
 */
export const volumeZone: FilterPlugin = {
  name: "VolumeZone",
  prepare(pod, state) {
    const rules = boundVolumesOf(pod, state).flatMap((volume) =>
      Object.entries(volume?.metadata.labels ?? {}).flatMap(([label, value]) => {
        const key = TOPOLOGY_LABELS.get(label);
        return key ? [{ key, values: value.split("__") }] : [];
      }),
    );
    if (rules.length === 0) return undefined;
    return {
      check({ labels }) {
        if (!labels.has(ZONE_LABEL) && !labels.has(REGION_LABEL)) return undefined;
        return rules.every(({ key, values }) => values.includes(labels.get(key) ?? "")) ? undefined : REFUSAL;
      },
    };
  },
  queueingHint: storageQueueingHint,
};
