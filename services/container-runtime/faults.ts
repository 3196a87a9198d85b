// Injects faults into containers. Only the runtime signals them, so the end of a throttled period cannot resume one
// that a fault has suspended.
import { UserError } from "#base/errors";
import { realSeconds } from "#base/time";
import type { ServiceDeps } from "#component/service-deps";
import { ANY_PROCESS_HELP, injectionOf } from "#faults/injections";
import type { PodInjection } from "#protocol/messages/component-api";
import { faultsAfter } from "#protocol/messages/container-reading";
import type { RunningState } from "./pods/container.ts";
import type { RuntimeContext } from "./pods/runtime-context.ts";
import type { PodStore } from "./pods/pod-store.ts";

const STAND_IN_TIMEOUT = realSeconds(5);

export function handleFaults(component: ServiceDeps, node: RuntimeContext, pods: PodStore): void {
  component.handle({
    injectFault: (injection) => inject(injection, node, pods),
    setPodsFrozen(frozen) {
      node.enforcer.sampleAll();
      for (const { running } of pods.runningContainers()) {
        if (frozen) running?.processes.suspend("paused");
        else running?.processes.resume("paused");
      }
    },
  });
}

async function inject(
  { podUid, container, fault }: PodInjection,
  node: RuntimeContext,
  pods: PodStore,
): Promise<string[]> {
  const matching = pods
    .runningContainers()
    .filter(({ spec }) => spec.podUid === podUid && (container === undefined || spec.name === container));
  if (matching.length === 0)
    throw new UserError(`${container ? `container ${container}` : "it"} is not running`);
  const worksOnAnyProcess = fault.type !== "work-done" && injectionOf(fault.type).worksOnAnyProcess;
  const chosen = matching.filter(({ running }) => worksOnAnyProcess || running?.control);
  if (chosen.length === 0) {
    throw new UserError(`only the stand-in can be told "${fault.type}"; ${ANY_PROCESS_HELP}`);
  }
  node.enforcer.sampleAll();
  for (const { running } of chosen) {
    if (!running) continue;
    await applyFault(running, fault, node);
    if (fault.type !== "work-done") running.injected = faultsAfter(running.injected, fault.type);
  }
  return chosen.map(({ spec }) => spec.name);
}

async function applyFault(
  { processes, control }: RunningState,
  fault: PodInjection["fault"],
  { clock }: RuntimeContext,
): Promise<void> {
  if (fault.type === "hang") return processes.suspend("hung");
  if (fault.type === "crash") return processes.kill();
  if (fault.type === "clear") processes.resume("hung");
  if (!control) return;
  const reply = await clock
    .within(STAND_IN_TIMEOUT, (signal) => control.ask(fault, signal))
    .catch(() => ({ ok: false, text: "the stand-in does not answer" }));
  if (!reply.ok) throw new UserError(reply.text);
}
