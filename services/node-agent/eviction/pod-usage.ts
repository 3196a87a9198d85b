// Groups a node's usage sample by pod, for eviction.
import type { Pod } from "#kube/types";
import type { NodeUsage } from "#proto/node";
import type { EvictionResource, UsageByResource } from "./thresholds.ts";

type Totals = Record<EvictionResource, number>;

export interface PodUsage {
  readonly pod: Pod;
  readonly total: Totals;
  /** The usage of each container, by name. A container's storage is its logs and its writable layer. */
  readonly containers: Map<string, Totals>;
  readonly volumeBytes: Map<string, number>;
}

const zeroTotals = (): Totals => ({ memory: 0, "ephemeral-storage": 0, inodes: 0 });

export function groupUsageByPod(
  pods: readonly Pod[],
  sample: NodeUsage,
): { used: UsageByResource; pods: PodUsage[] } {
  const byUid = new Map<string, PodUsage>(
    pods.map((pod) => [
      pod.metadata.uid,
      { pod, total: zeroTotals(), containers: new Map(), volumeBytes: new Map() },
    ]),
  );
  const addUsage = (uid: string, container: string, resource: EvictionResource, amount: number): void => {
    const usage = byUid.get(uid);
    if (!usage) return;
    usage.total[resource] += amount;
    if (!container) return;
    const totals = usage.containers.get(container) ?? zeroTotals();
    totals[resource] += amount;
    usage.containers.set(container, totals);
  };
  for (const { podUid, name, memoryBytes } of sample.containers)
    addUsage(podUid, name, "memory", memoryBytes);
  for (const { podUid = "", bytes = 0 } of sample.leftInMemory) addUsage(podUid, "", "memory", bytes);

  const { disk } = sample;
  for (const { podUid = "", volume = "", container = "", bytes = 0, inodes = 0 } of disk?.files ?? []) {
    if (volume) byUid.get(podUid)?.volumeBytes.set(volume, bytes);
    addUsage(podUid, container, "ephemeral-storage", bytes);
    addUsage(podUid, container, "inodes", inodes);
  }
  const onDisk = disk && {
    "ephemeral-storage": disk.bytes ?? 0,
    inodes: disk.inodes ?? 0,
  };
  return { used: { memory: sample.memoryBytes, ...onDisk }, pods: [...byUid.values()] };
}
