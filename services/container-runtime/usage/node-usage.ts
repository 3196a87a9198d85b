import { sum } from "#base/collections";
import type { ContainerUsageInit, NodeUsageInit, UsageRequest } from "#proto/node";
import type { NodeContext } from "../pods/runtime-context.ts";
import type { Pods } from "../pods/pod-store.ts";

/** Of the running containers, as they are now. */
export function containerUsage({ enforcer }: NodeContext, pods: Pods): ContainerUsageInit[] {
  enforcer.sampleAll();
  return pods.running().flatMap(({ id, spec: { podUid, name }, startedAtMs, live }) => {
    if (!live) return [];
    const { namespace, name: pod } = pods.pod(podUid).spec;
    const { processes, throttledMs, cpuPeriods, throttledPeriods, starvedMs, memoryBytes } = live.limited;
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
  node: NodeContext,
  pods: Pods,
  request: UsageRequest,
): Promise<NodeUsageInit> {
  const disk = request.disk ? await node.disk.read(() => pods.all()) : undefined;
  const containers = containerUsage(node, pods);
  const { cpuMs, starvedMs } = node.enforcer;
  return {
    sampledAtMs: node.clock.now().epochMs,
    cpuSeconds: cpuMs / 1000,
    starvedSeconds: starvedMs && starvedMs / 1000,
    memoryBytes: sum(containers, ({ memoryBytes }) => memoryBytes),
    containers,
    disk,
  };
}
