import { sum } from "#base/collections";
import type { ContainerUsageInit, NodeUsageInit, UsageRequest } from "#proto/node";
import type { RuntimeContext } from "../pods/runtime-context.ts";
import type { PodStore } from "../pods/pod-store.ts";

/** Samples the running containers, and gives the usage of each. */
export function containerUsage({ enforcer }: RuntimeContext, pods: PodStore): ContainerUsageInit[] {
  enforcer.sampleAll();
  return pods.runningContainers().flatMap(({ id, spec: { podUid, name }, startedAtMs, running }) => {
    if (!running) return [];
    const { namespace, name: pod } = pods.pod(podUid).spec;
    const { processes, throttledMs, cpuPeriods, throttledPeriods, starvedMs, memoryBytes } = running.limiter;
    const totals = {
      cpuSeconds: processes.cpuMs / 1000,
      throttledSeconds: throttledMs / 1000,
      cpuPeriods,
      throttledPeriods,
      starvedSeconds: enforcer.starvedMs === undefined ? undefined : starvedMs / 1000,
    };
    return [{ id, podUid, namespace, pod, name, startedAtMs, memoryBytes, ...totals }];
  });
}

export async function nodeUsage(
  node: RuntimeContext,
  pods: PodStore,
  request: UsageRequest,
): Promise<NodeUsageInit> {
  const disk = request.disk ? await node.disk.read(() => pods.all()) : undefined;
  const containers = containerUsage(node, pods);
  const { cpuMs, starvedMs } = node.enforcer;
  const leftInMemory = node.enforcer.leftFiles();
  return {
    sampledAtMs: node.clock.now().epochMs,
    cpuSeconds: cpuMs / 1000,
    starvedSeconds: starvedMs && starvedMs / 1000,
    memoryBytes: sum(containers, ({ memoryBytes }) => memoryBytes) + sum(leftInMemory, ({ bytes }) => bytes),
    containers,
    leftInMemory,
    disk,
  };
}
