// metrics-server's arithmetic: CPU is a rate between two samples, and memory is the later sample's reading.
// Upstream: pkg/storage/types.go and pkg/storage/pod.go in kubernetes-sigs/metrics-server.
import type { ContainerUsage, NodeUsage } from "#proto/node";

/** How long a new container must have run before its start can take the place of an earlier sample. */
const MIN_FRESH_CONTAINER_MS = 10_000;

export interface Usage {
  readonly cpuCores: number;
  readonly memoryBytes: number;
  readonly windowMs: number;
}

type Reading = Pick<NodeUsage, "cpuSeconds" | "memoryBytes">;

function between(earlierCpuSeconds: number, later: Reading, windowMs: number): Usage | undefined {
  // A counter that went back was reset.
  if (windowMs <= 0 || later.cpuSeconds < earlierCpuSeconds) return undefined;
  const cpuCores = ((later.cpuSeconds - earlierCpuSeconds) * 1000) / windowMs;
  return { cpuCores, memoryBytes: later.memoryBytes, windowMs };
}

export const nodeUsage = (earlier: NodeUsage, later: NodeUsage): Usage | undefined =>
  between(earlier.cpuSeconds, later, later.sampledAtMs - earlier.sampledAtMs);

/** Returns usage by pod uid, and then by container name. A pod with a container that has no rate yet is left out. */
export function podUsages(earlier: NodeUsage, later: NodeUsage): Map<string, Map<string, Usage>> {
  const before = new Map(earlier.containers.map((container) => [container.id, container]));
  const windowMs = later.sampledAtMs - earlier.sampledAtMs;
  const usageOf = (container: ContainerUsage): Usage | undefined => {
    const previous = before.get(container.id);
    if (previous) return between(previous.cpuSeconds, container, windowMs);
    const ageMs = later.sampledAtMs - container.startedAtMs;
    return ageMs >= MIN_FRESH_CONTAINER_MS && ageMs <= windowMs ? between(0, container, ageMs) : undefined;
  };

  const byPod = new Map<string, Map<string, Usage>>();
  const incomplete = new Set<string>();
  for (const container of later.containers) {
    const { podUid, name } = container;
    const usage = usageOf(container);
    if (usage) byPod.set(podUid, (byPod.get(podUid) ?? new Map<string, Usage>()).set(name, usage));
    else incomplete.add(podUid);
  }
  for (const podUid of incomplete) byPod.delete(podUid);
  return byPod;
}
