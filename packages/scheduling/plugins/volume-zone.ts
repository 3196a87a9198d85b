import { REGION_LABEL, ZONE_LABEL } from "#kube/node-affinity";
import { unresolvable, type FilterPlugin } from "./plugin.ts";
import { boundVolumesOf, retriesOnStorage } from "./volume-binding.ts";

const REFUSAL = unresolvable("node(s) had no available volume zone");
/** From a volume's label to the node's. */
const TOPOLOGY_LABELS = new Map([
  [ZONE_LABEL, ZONE_LABEL],
  [REGION_LABEL, REGION_LABEL],
  ["failure-domain.beta.kubernetes.io/zone", ZONE_LABEL],
  ["failure-domain.beta.kubernetes.io/region", REGION_LABEL],
]);

/** The older way to tie a volume to zones: by its labels. */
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
  retries: retriesOnStorage,
};
