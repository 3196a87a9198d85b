import { setMaxListeners } from "node:events";
import { realMs } from "#base/time";
import { normal, warning } from "#component/event-recorder";
import { isSidecar, withEphemeralContainers } from "#kube/pods";
import type { Container } from "#kube/types";
import { announce, type PodContext } from "../pods/pod-context.ts";
import { isInit } from "../pods/pod-state.ts";
import type { Run } from "../runtime/runs.ts";
import { runHook } from "./hooks.ts";

/** However long its hook took, a container gets this between SIGTERM and SIGKILL. */
export const SHORTEST_GRACE_MS = 2000;

export interface Stop {
  readonly container: Container;
  readonly run: Run;
  readonly message: string;
  readonly graceSeconds: number;
  /** A sidecar's SIGTERM waits for this, within the grace period. */
  readonly turn?: Promise<unknown>;
}

/** preStop, SIGTERM and SIGKILL, all within one grace period. */
export async function stopContainer(context: PodContext, stop: Stop, signal: AbortSignal): Promise<void> {
  const { container, run, message, graceSeconds, turn } = stop;
  const { clock, runtime } = context.node;
  const endMs = clock.monotonicMs() + graceSeconds * 1000;
  const leftMs = (): number => Math.max(0, endMs - clock.monotonicMs());
  announce(context, normal("Killing", message), container);

  const preStop = graceSeconds > 0 ? container.lifecycle?.preStop : undefined;
  const hookCall = new AbortController();
  try {
    if (preStop) {
      // One that overruns goes on beside the SIGTERM, and fails if the container's end cuts it off.
      const hook = runHook(context, preStop, container, run, hookCall.signal).then(
        (failure) => failure !== undefined,
        () => !signal.aborted && !preStop.sleep,
      );
      void hook.then((failed) => {
        if (failed) announce(context, warning("FailedPreStopHook", "PreStopHook failed"), container);
      });
      await clock.atMost(realMs(leftMs()), hook, signal);
    }
    if (turn) await clock.atMost(realMs(leftMs()), turn, signal);
    const stopped = await runtime.stopContainer(run.id, Math.max(SHORTEST_GRACE_MS, leftMs()), signal);
    context.view.apply({ containers: [stopped] });
  } finally {
    hookCall.abort();
  }
}

/** All hooks start at once. Sidecars are signalled after the others have exited, last first. */
export async function terminatePod(
  context: PodContext,
  graceSeconds: number,
  signal: AbortSignal,
): Promise<void> {
  const { state, view } = context;
  const stops: Promise<void>[] = [];
  const waitsItsTurn = (container: Container): boolean => isInit(state, container) && isSidecar(container);
  const all = withEphemeralContainers(state.pod.spec);
  // Each container listens to it, and Node warns of a leak at eleven.
  setMaxListeners(0, signal);
  for (const container of [...all.filter((c) => !waitsItsTurn(c)), ...all.filter(waitsItsTurn).reverse()]) {
    const [run] = view.runs.get(container.name) ?? [];
    if (!run || run.exit) continue;
    const turn = waitsItsTurn(container) ? Promise.allSettled([...stops]) : undefined;
    const message = `Stopping container ${container.name}`;
    stops.push(stopContainer(context, { container, run, message, graceSeconds, turn }, signal));
  }
  await Promise.allSettled(stops);
  await Promise.all(stops);
}
