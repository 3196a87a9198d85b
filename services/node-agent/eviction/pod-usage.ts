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

  const { disk } = sample;
  const inMemory = { bytes: 0, inodes: 0 };
  for (const { podUid = "", volume = "", container = "", bytes = 0, inodes = 0 } of disk?.files ?? []) {
    const usage = byUid.get(podUid);
    if (volume) usage?.volumeBytes.set(volume, bytes);
    if (usage?.pod.spec.volumes?.find(({ name }) => name === volume)?.emptyDir?.medium === "Memory") {
      addUsage(podUid, "", "memory", bytes);
      inMemory.bytes += bytes;
      inMemory.inodes += inodes;
    } else {
      addUsage(podUid, container, "ephemeral-storage", bytes);
      addUsage(podUid, container, "inodes", inodes);
    }
  }
  const onDisk = disk && {
    "ephemeral-storage": (disk.bytes ?? 0) - inMemory.bytes,
    inodes: (disk.inodes ?? 0) - inMemory.inodes,
  };
  return { used: { memory: sample.memoryBytes + inMemory.bytes, ...onDisk }, pods: [...byUid.values()] };
}
