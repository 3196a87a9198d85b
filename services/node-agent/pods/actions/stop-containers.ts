import { setMaxListeners } from "node:events";
import { realMs } from "#base/time";
import { normal, warning } from "#component/event-recorder";
import { isSidecar, withEphemeralContainers } from "#kube/pods";
import type { Container } from "#kube/types";
import type { ContainerInstance } from "../../runtime/container-instance.ts";
import { isInit } from "../../state/pod-state.ts";
import { recordPodEvent, type PodContext } from "../pod-context.ts";
import { runHook } from "./hooks.ts";

/** The least time between SIGTERM and SIGKILL, however long the preStop hook took. */
export const MIN_GRACE_MS = 2000;

export interface StopRequest {
  readonly container: Container;
  readonly instance: ContainerInstance;
  readonly message: string;
  readonly graceSeconds: number;
  /** For a sidecar, the exit of the containers that stop before it. SIGTERM waits for that, within the grace period. */
  readonly signalAfter?: Promise<unknown>;
}

/**
 * Runs the preStop hook and sends SIGTERM and then SIGKILL, all within one grace period, like `killContainer` in
 * `pkg/kubelet/kuberuntime/kuberuntime_container.go`.
 */
export async function stopContainer(
  context: PodContext,
  stop: StopRequest,
  signal: AbortSignal,
): Promise<void> {
  const { container, instance, message, graceSeconds, signalAfter } = stop;
  const { clock, runtime } = context.node;
  const endMs = clock.monotonicMs() + graceSeconds * 1000;
  const leftMs = (): number => Math.max(0, endMs - clock.monotonicMs());
  recordPodEvent(context, normal("Killing", message), container);

  const preStop = graceSeconds > 0 ? container.lifecycle?.preStop : undefined;
  const hookCall = new AbortController();
  try {
    if (preStop) {
      // A hook that overruns keeps running after SIGTERM, and fails if the container's exit cuts it off.
      const hook = runHook(context, preStop, container, instance, hookCall.signal).then(
        (failure) => failure !== undefined,
        () => !signal.aborted && !preStop.sleep,
      );
      void hook.then((failed) => {
        if (failed) recordPodEvent(context, warning("FailedPreStopHook", "PreStopHook failed"), container);
      });
      await clock.atMost(realMs(leftMs()), hook, signal);
    }
    if (signalAfter) await clock.atMost(realMs(leftMs()), signalAfter, signal);
    const stopped = await runtime.stopContainer(instance.id, Math.max(MIN_GRACE_MS, leftMs()), signal);
    context.runtimeCache.apply({ containers: [stopped] });
  } finally {
    hookCall.abort();
  }
}

/**
 * Stops all of a pod's containers. Their hooks start at once, but sidecars are signalled only after the others have
 * exited, in reverse order (`pkg/kubelet/kuberuntime/kuberuntime_termination_order.go`).
 */
export async function terminatePod(
  context: PodContext,
  graceSeconds: number,
  signal: AbortSignal,
): Promise<void> {
  const { state, runtimeCache } = context;
  const stops: Promise<void>[] = [];
  const isSidecarOfPod = (container: Container): boolean => isInit(state, container) && isSidecar(container);
  const all = withEphemeralContainers(state.pod.spec);
  // Every container listens to the signal, and Node warns of a leak at eleven listeners.
  setMaxListeners(0, signal);
  for (const container of [
    ...all.filter((c) => !isSidecarOfPod(c)),
    ...all.filter(isSidecarOfPod).reverse(),
  ]) {
    const [instance] = runtimeCache.instances.get(container.name) ?? [];
    if (!instance || instance.exit) continue;
    const signalAfter = isSidecarOfPod(container) ? Promise.allSettled([...stops]) : undefined;
    const message = `Stopping container ${container.name}`;
    stops.push(stopContainer(context, { container, instance, message, graceSeconds, signalAfter }, signal));
  }
  await Promise.allSettled(stops);
  await Promise.all(stops);
}
