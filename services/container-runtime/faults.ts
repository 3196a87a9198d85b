// Faults done to containers. Only the runtime signals them, so a throttled period's end wakes none.
import { UserError } from "#base/errors";
import { realSeconds } from "#base/time";
import type { ServiceDeps } from "#component/service-deps";
import { ANY_PROCESS_HELP, injectionOf } from "#faults/injections";
import type { QuestionOf } from "#protocol/messages/questions";
import type { Live } from "./pods/container.ts";
import type { NodeContext } from "./pods/runtime-context.ts";
import type { Pods } from "./pods/pod-store.ts";

const STAND_IN_TIMEOUT = realSeconds(5);

export function answerFaults(component: ServiceDeps, node: NodeContext, pods: Pods): void {
  component.answer("inject", (question) => inject(question, node, pods));
  component.answer("freeze", (frozen) => {
    node.enforcer.sampleAll();
    for (const { live } of pods.running()) live?.processes[frozen ? "hold" : "release"]("paused");
    return null;
  });
}

async function inject(
  { podUid, container, fault }: QuestionOf<"inject">,
  node: NodeContext,
  pods: Pods,
): Promise<string[]> {
  const running = pods
    .running()
    .filter(({ spec }) => spec.podUid === podUid && (container === undefined || spec.name === container));
  if (running.length === 0)
    throw new UserError(`${container ? `container ${container}` : "it"} is not running`);
  const anyProcess = injectionOf(fault.type).worksOnAnyProcess;
  const chosen = running.filter(({ live }) => anyProcess || live?.control);
  if (chosen.length === 0) {
    throw new UserError(`only the stand-in can be told "${fault.type}"; ${ANY_PROCESS_HELP}`);
  }
  node.enforcer.sampleAll();
  for (const { live } of chosen) if (live) await afflict(live, fault, node);
  return chosen.map(({ spec }) => spec.name);
}

async function afflict(
  { processes, control }: Live,
  fault: QuestionOf<"inject">["fault"],
  { clock }: NodeContext,
): Promise<void> {
  if (fault.type === "hang") return processes.hold("hung");
  if (fault.type === "crash") return processes.kill();
  if (fault.type === "clear") processes.release("hung");
  if (!control) return;
  const reply = await clock
    .within(STAND_IN_TIMEOUT, (signal) => control.ask(fault, signal))
    .catch(() => ({ ok: false, text: "the stand-in does not answer" }));
  if (!reply.ok) throw new UserError(reply.text);
}
