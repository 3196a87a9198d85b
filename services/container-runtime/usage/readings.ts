import type { ContainerReading } from "#protocol/messages/container-reading";
import type { RuntimeContext } from "../pods/runtime-context.ts";
import type { PodStore } from "../pods/pod-store.ts";

export function readContainers(
  { enforcer, images, clock }: RuntimeContext,
  pods: PodStore,
): ContainerReading[] {
  enforcer.sampleAll();
  const atMs = clock.now().epochMs;
  return pods.runningContainers().flatMap(({ id, spec, startedAtMs, running }) => {
    if (!running) return [];
    const { processes, cpuPeriods, throttledPeriods, starvedMs, memoryBytes } = running.limiter;
    const totals = { cpuMs: processes.cpuMs, cpuPeriods, throttledPeriods, starvedMs, memoryBytes };
    return {
      id,
      podUid: spec.podUid,
      name: spec.name,
      atMs,
      startedAtMs,
      ...images.of(spec).describe(spec),
      injected: running.injected,
      ...totals,
    };
  });
}
