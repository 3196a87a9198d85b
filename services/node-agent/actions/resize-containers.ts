import type { Container } from "#kube/types";
import type { PodContext } from "../pods/pod-context.ts";
import { liveRunOf } from "../pods/pod-state.ts";
import { resourcesOf } from "../resources/container-resources.ts";

/** Gives running containers their allocated sizes: all of them, or none if that would kill one. */
export async function resizeContainers(context: PodContext, containers: readonly Container[]): Promise<void> {
  const { node, state, view } = context;
  const { inProgress } = state.resize;
  const changes = containers.flatMap((container) => {
    const run = liveRunOf(state, container);
    return run ? [{ name: container.name, run, resources: resourcesOf(state.pod, container) }] : [];
  });

  const shrinking = changes.filter(
    ({ run, resources: { memoryLimitBytes: limit } }) =>
      limit > 0 && limit < (run.resources?.memoryLimitBytes || Infinity),
  );
  const usages = shrinking.length > 0 ? (await node.runtime.usage()).containers : [];
  const problems = shrinking.flatMap(({ name, run, resources: { memoryLimitBytes: limit } }) => {
    const used = usages.find(({ id }) => id === run.id)?.memoryBytes ?? 0;
    if (used < limit) return [];
    return [`attempting to set container "${name}" memory limit (${limit}) below current usage (${used})`];
  });
  if (problems.length > 0) {
    const error = `cannot decrease memory limits: ${problems.length > 1 ? `[${problems.join(", ")}]` : problems.join()}`;
    const failedAtMs = node.clock.now().epochMs;
    // A newer size may have been allocated meanwhile, and deserves its own try.
    if (state.resize.inProgress === inProgress)
      state.resize.inProgress = { ...inProgress, error, failedAtMs };
    return;
  }

  for (const { name, run, resources } of changes) {
    await node.runtime.updateResources(run.id, resources);
    const latest = view.find(name, run.id);
    if (latest) view.put(name, { ...latest, resources });
  }
}
