import type { ContainerReading } from "#protocol/messages/container-reading";
import type { NodeContext } from "../pods/runtime-context.ts";
import type { Pods } from "../pods/pod-store.ts";

export function readContainers({ enforcer, catalog, clock }: NodeContext, pods: Pods): ContainerReading[] {
  enforcer.sampleAll();
  const atMs = clock.now().epochMs;
  return pods.running().flatMap(({ id, spec, startedAtMs, live }) => {
    if (!live) return [];
    const { processes, cpuPeriods, throttledPeriods, starvedMs, memoryBytes } = live.limited;
    const totals = { cpuMs: processes.cpuMs, cpuPeriods, throttledPeriods, starvedMs, memoryBytes };
    return {
      id,
      podUid: spec.podUid,
      name: spec.name,
      atMs,
      startedAtMs,
      ...catalog.describe(spec),
      ...totals,
    };
  });
}
