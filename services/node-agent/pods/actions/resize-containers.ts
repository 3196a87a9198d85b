import type { Container } from "#kube/types";
import { resourcesOf } from "../../config/container-resources.ts";
import { runningInstanceOf } from "../../state/pod-state.ts";
import type { PodContext } from "../pod-context.ts";

/**
 * Applies the allocated sizes to running containers. No container is resized if the new memory limit of any is below
 * its usage, as in `pkg/kubelet/kuberuntime/kuberuntime_manager.go`.
 */
export async function resizeContainers(context: PodContext, containers: readonly Container[]): Promise<void> {
  const { node, state, runtimeCache } = context;
  const { inProgress } = state.resize;
  const changes = containers.flatMap((container) => {
    const instance = runningInstanceOf(state, container);
    return instance ? [{ name: container.name, instance, resources: resourcesOf(state.pod, container) }] : [];
  });

  const shrinking = changes.filter(
    ({ instance, resources: { memoryLimitBytes: limit } }) =>
      limit > 0 && limit < (instance.resources?.memoryLimitBytes || Infinity),
  );
  const usages = shrinking.length > 0 ? (await node.runtime.usage()).containers : [];
  const problems = shrinking.flatMap(({ name, instance, resources: { memoryLimitBytes: limit } }) => {
    const used = usages.find(({ id }) => id === instance.id)?.memoryBytes ?? 0;
    if (used < limit) return [];
    return [`attempting to set container "${name}" memory limit (${limit}) below current usage (${used})`];
  });
  if (problems.length > 0) {
    const error = `cannot decrease memory limits: ${problems.length > 1 ? `[${problems.join(", ")}]` : problems.join()}`;
    const failedAtMs = node.clock.now().epochMs;
    // If a newer size was allocated meanwhile, this error does not apply to it.
    if (state.resize.inProgress === inProgress)
      state.resize.inProgress = { ...inProgress, error, failedAtMs };
    return;
  }

  for (const { name, instance, resources } of changes) {
    await node.runtime.updateResources(instance.id, resources);
    const latest = runtimeCache.find(name, instance.id);
    if (latest) runtimeCache.put(name, { ...latest, resources });
  }
}
