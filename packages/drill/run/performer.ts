import { formatMs } from "#base/amounts";
import { realMs } from "#base/time";
import { setMetric } from "#driver/external-metrics";
import { inject } from "#driver/inject";
import { FAULT_VERBS, REMEDY_VERBS } from "#faults/verbs";
import { isOfRequests } from "#judge/host-doubts";
import type { StepEntry, RecordedPod } from "#record/record";
import type { RunRecorder } from "#record/recorder/run-recorder";
import type { ActionOf, Step } from "../drill.ts";
import { amountOf } from "../file/fault-steps.ts";
import { Effects } from "./effects.ts";
import { untilAtRest } from "./end-of-run.ts";
import type { Examiner } from "./examiner.ts";
import { Loads } from "./loads.ts";
import { describe } from "./narration.ts";
import * as objects from "./object-steps.ts";
import type { Stage } from "./stage.ts";
import { Targets } from "./targets.ts";
import { waitUntil } from "./waiting.ts";

const FAULTS = new Set([...FAULT_VERBS, "cordon", "drain"]);
const REMEDIES = new Set([...REMEDY_VERBS, "uncordon"]);

const nodeName = (target: string): string => target.slice("node/".length);

/** Takes a drill's steps. */
export class Performer {
  readonly loads: Loads;
  private readonly targets: Targets;
  private readonly effects: Effects;

  constructor(
    private readonly stage: Stage,
    private readonly examiner: Examiner,
    private readonly recorder: RunRecorder,
    private readonly onStep: (step: StepEntry) => void,
  ) {
    this.loads = new Loads(stage);
    this.targets = new Targets(stage);
    this.effects = new Effects(stage, recorder);
  }

  /** False if what the later steps build on did not come about. */
  async take(written: Step): Promise<boolean> {
    const { clock, timeline } = this.stage;
    const step = this.aimed(written);
    const until = step.type === "waitUntil" ? ` ${this.examiner.wording(step.until)}` : "";
    const entry: StepEntry = { atMs: clock.now().epochMs, type: step.type, text: describe(step) + until };
    timeline.steps.push(entry);
    this.onStep(entry);
    const result = await this.perform(step, entry);
    const isSeen = await this.effects.await(
      step,
      entry,
      Array.isArray(result) ? (result as RecordedPod[]) : [],
    );
    if (!isSeen) this.recordUnseen(`"${entry.text}" takes effect`, step.source);
    entry.toMs = clock.now().epochMs;
    return result !== false;
  }

  /** Lets what the steps set in motion play out, and then ends the loads. */
  async finish(): Promise<void> {
    await this.loads.runOut();
    await this.effects.awaitDelayed();
    if (!(await untilAtRest(this.stage, this.recorder, this.loads.areRunning)))
      this.recordUnseen("the cluster comes to rest after the last step", undefined);
    await this.loads.stop("all");
    await this.recorder.catchUpWithEvents();
  }

  private recordUnseen(expected: string, source: string | undefined): void {
    const doubt = "what follows may have judged the state from before it";
    this.examiner.record({ expected, observed: "that was not seen", holds: false, doubt }, { source });
  }

  private aimed(step: Step): Step {
    if (!("target" in step)) return step;
    if (FAULTS.has(step.type)) return { ...step, target: this.targets.forFault(step.target) };
    return REMEDIES.has(step.type) ? { ...step, target: this.targets.forRemedy(step.target) } : step;
  }

  private async perform(step: Step, entry: StepEntry): Promise<unknown> {
    const { stage, examiner, loads } = this;
    const { api, control, clock, signal, names } = stage;
    switch (step.type) {
      case "say":
        return;
      case "phase": {
        const phase = { atMs: await loads.edge(), name: step.text };
        stage.timeline.phases.push(phase);
        return (examiner.phase = phase);
      }
      case "expect":
        if (!step.expected.every(({ expectation }) => isOfRequests(expectation)))
          await this.effects.awaitDelayed();
        await this.recorder.catchUpWithEvents();
        return examiner.expect(step.expected, await loads.edge());
      case "apply":
        return objects.applyManifests(step.manifests, stage);
      case "patch":
        return objects.patchObject(step, stage);
      case "scale":
        return objects.scaleWorkload(step, stage);
      case "restart":
        return objects.restartWorkload(step, stage);
      case "undo":
        return objects.undoRollout(step, stage);
      case "delete":
        examiner.existed.add(names.resolve(step.target).id);
        return objects.deleteObject(step, stage);
      case "cordon":
      case "uncordon":
        return objects.setCordon(nodeName(step.target), step.type === "cordon", stage);
      case "addNode":
        return objects.addNodes(step, stage);
      case "drain":
        return this.drain(step, step.source);
      case "load":
        return loads.start(step);
      case "stopLoad":
        return loads.stop(step.text);
      case "inject": {
        const { namespace = "", resource, name } = names.resolve(step.target);
        const target = `${resource.kind.toLowerCase()}/${name}`;
        const pods = await inject({ ...step, namespace, target, fault: step.injection }, api, control);
        entry.injected = { fault: step.injection.type, pods, container: step.container };
        return;
      }
      case "metric":
        return setMetric(step, api);
      case "wait":
        return clock.sleep(realMs(step.forMs), signal);
      case "waitUntil":
        return examiner.waitFor(step.until, step.source, {
          limitMs: step.timeoutMs,
          speed: step.speed,
          isTooSoon: () => !this.effects.haveAllCome(),
        });
      case "fastForward":
        return void (await waitUntil(() => false, { limitMs: step.by, speed: step.speed }, stage));
      default:
        await control.fault({
          verb: step.type,
          target: step.target,
          forMs: step.for,
          amount: amountOf(step),
        });
        return;
    }
  }

  private async drain({ target, timeout, outcome }: ActionOf<"drain">, source: string): Promise<boolean> {
    const { clock } = this.stage;
    const fromMs = clock.now().epochMs;
    const [obstacle] = await objects.drainNode(nodeName(target), timeout, this.stage);
    await this.recorder.catchUp();
    const window = { fromMs, toMs: clock.now().epochMs + 1 };
    const holds = outcome === "drained" ? obstacle === undefined : /disruption budget/.test(obstacle ?? "");
    const expected = outcome === "drained" ? `drains within` : `is kept from draining by a budget for`;
    const finding = {
      expected: `${target} ${expected} ${formatMs(timeout)}`,
      observed: obstacle ?? "it drained",
      holds,
    };
    await this.examiner.recordDrain(finding, {
      source,
      window,
      node: nodeName(target),
      wasBlocked: obstacle !== undefined,
    });
    return holds;
  }
}
