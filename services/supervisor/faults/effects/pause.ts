import { isApiClient } from "#faults/targets";
import { isRuntime } from "#protocol/names/component-names";
import type { SupervisedProcess } from "../../components/supervised-process.ts";
import { isOnAnyOf, type EffectContext, type FaultEffect } from "./effect.ts";
import { API_SERVER, impair } from "./links.ts";

const runtimesIn = (processes: readonly SupervisedProcess[]): SupervisedProcess[] =>
  processes.filter(({ name }) => isRuntime(name));

/**
 * Asks a runtime to freeze or thaw its pods, and leaves the runtime itself running. A failure is only logged,
 * because a fault or a remedy that stopped halfway could never be undone.
 */
async function setPodsFrozen(
  runtime: SupervisedProcess,
  frozen: boolean,
  { log }: EffectContext,
): Promise<void> {
  runtime.resume();
  // A runtime that is starting has no pods yet, and the pods of one that died ended with it.
  if (runtime.state !== "running") return;
  await runtime
    .client()
    .setPodsFrozen(frozen)
    .catch((err: unknown) => {
      log.warn({ err, process: runtime.name, frozen }, "a runtime did not confirm its pods' state");
    });
}

/** A stopped process cannot be told of a delay or a drop, and would make its first calls without it as it resumed. */
async function holdLinks(
  processes: readonly SupervisedProcess[],
  { components }: EffectContext,
): Promise<void> {
  // The link of a hollow agent is in a process that is not stopped.
  const linked = processes.filter(
    ({ name, spec, state }) =>
      (isApiClient(name) || name === API_SERVER) && spec.kind !== "hollow" && state === "running",
  );
  await components.flushed(impair(linked, { held: true }));
}

/** Stops processes with SIGSTOP. On a paused node the pods stop too, and no packet is answered. */
export const pause: FaultEffect = {
  async apply({ nodes, processes }, context) {
    const isOnPausedNode = isOnAnyOf(await context.outages.begin(nodes, "pause"));
    const running = processes.filter(
      (process) => (process.pid !== undefined && !process.paused) || isOnPausedNode(process),
    );
    await holdLinks(running, context);
    for (const process of running) if (!isRuntime(process.name)) process.pause();
    await Promise.all(
      runtimesIn(running).map(async (runtime) => {
        if (nodes.length > 0) await setPodsFrozen(runtime, true, context);
        runtime.pause();
      }),
    );
    return running;
  },

  async undo({ nodes, processes }, context) {
    const paused = processes.filter((process) => process.paused);
    await context.outages.end(nodes, "pause");
    // The pods go first, or the agent would resume to find their probes failing.
    await Promise.all(runtimesIn(paused).map((runtime) => setPodsFrozen(runtime, false, context)));
    for (const process of paused) process.resume();
    return paused;
  },
};
