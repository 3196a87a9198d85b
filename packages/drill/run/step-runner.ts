import { formatMs } from "#base/amounts";
import { realMs } from "#base/time";
import { setMetric } from "#driver/external-metrics";
import { inject } from "#driver/inject";
import { FAULT_VERBS, isFaultVerb, isRemedyVerb, REMEDY_VERBS } from "#faults/verbs";
import { isOfRequests } from "#judge/host-doubts";
import type { StepEntry, RecordedPod } from "#record/record";
import type { RunRecorder } from "#record/recorder/run-recorder";
import type { ActionOf, Step } from "../file/drill.ts";
import { isFaultStep, requestOf } from "../file/fault-steps.ts";
import { CommandRunner } from "./command-runner.ts";
import { describeStep } from "./describe-step.ts";
import { EffectWaiter } from "./effect-waiter.ts";
import { untilAtRest, untilFaultsAreMet } from "./end-of-run.ts";
import type { ExpectationChecker } from "./expectation-checker.ts";
import { install } from "./install.ts";
import { LoadRunner } from "./load-runner.ts";
import * as objects from "./object-steps.ts";
import { QueueRunner } from "./queue-runner.ts";
import type { RunContext } from "./run-context.ts";
import { TargetResolver } from "./target-resolver.ts";
import { waitUntil } from "./waiting.ts";

const FAULTS = new Set([...FAULT_VERBS, "cordon", "drain"]);
const REMEDIES = new Set([...REMEDY_VERBS, "uncordon"]);

const nodeName = (target: string): string => target.slice("node/".length);

interface StepResult {
  /** False if a wait timed out or a drain ended otherwise than expected, so that later steps make no sense. */
  readonly canContinue?: boolean;
  readonly deletedPods?: readonly RecordedPod[];
}

/** Runs a drill's steps one at a time, and adds each to the timeline. */
export class StepRunner {
  readonly loads: LoadRunner;
  readonly queues: QueueRunner;
  private readonly commands: CommandRunner;
  private readonly targets: TargetResolver;
  private readonly effects: EffectWaiter;
  /** Set after a fault that no step has waited on, judged or undone: when its `for` is over, or else when it began. */
  private lastFaultsEndMs: number | undefined;

  constructor(
    private readonly context: RunContext,
    private readonly checker: ExpectationChecker,
    private readonly recorder: RunRecorder,
    private readonly onStep: (step: StepEntry) => void,
  ) {
    this.loads = new LoadRunner(context);
    this.queues = new QueueRunner(context);
    this.commands = new CommandRunner(context, checker, recorder);
    this.targets = new TargetResolver(context);
    this.effects = new EffectWaiter(context, recorder);
  }

  /** Runs a step, and waits for its effect. Gives false if the later steps must not run. */
  async run(written: Step): Promise<boolean> {
    const { clock, timeline } = this.context;
    this.commands.throwFailure();
    await this.recorder.beforeChange();
    const step = await this.withResolvedTarget(written);
    const until = step.type === "waitUntil" ? ` ${this.checker.describeExpectation(step.until)}` : "";
    const entry: StepEntry = { atMs: clock.now().epochMs, type: step.type, text: describeStep(step) + until };
    timeline.steps.push(entry);
    this.onStep(entry);
    const { canContinue = true, deletedPods = [] } = await this.execute(step, entry);
    const isSeen = await this.effects.awaitEffectOf(step, entry, deletedPods);
    if (!isSeen) this.recordUnseen(`"${entry.text}" takes effect`, step.source);
    entry.toMs = clock.now().epochMs;
    this.noteFaults(step, entry.toMs);
    return canContinue;
  }

  /** Begins a phase at a time that the caller has chosen. The step `phase` waits for the next whole second instead. */
  beginPhaseAt(text: string, atMs: number): void {
    const nowMs = this.context.clock.now().epochMs;
    const entry = { atMs: nowMs, toMs: nowMs, type: "phase", text };
    this.context.timeline.steps.push(entry);
    this.onStep(entry);
    this.notePhase(text, atMs);
  }

  private notePhase(name: string, atMs: number): void {
    this.checker.phase = { atMs, name };
    this.context.timeline.phases.push({ atMs, name });
  }

  private noteFaults(step: Step, nowMs: number): void {
    const { type } = step;
    const passesTime =
      /^(wait|waitUntil|fastForward|expect)$/.test(type) || (type === "load" && !step.background);
    if (passesTime || isRemedyVerb(type)) this.lastFaultsEndMs = undefined;
    else if (isFaultStep(step) && isFaultVerb(type))
      this.lastFaultsEndMs = Math.max(this.lastFaultsEndMs ?? 0, nowMs + (step.for ?? 0));
  }

  /** Waits for the changes that the steps began, and then stops the loads. */
  async finish(): Promise<void> {
    await this.commands.awaitAll();
    await this.loads.awaitTimedLoads();
    await this.queues.awaitTimedFeeds();
    await this.effects.awaitDelayed();
    if (this.lastFaultsEndMs !== undefined && this.loads.areRunning)
      await untilFaultsAreMet(this.context, this.lastFaultsEndMs);
    if (!(await untilAtRest(this.context, this.recorder, this.loads.areRunning)))
      this.recordUnseen("the cluster comes to rest after the last step", undefined);
    await this.loads.stop("all");
    await this.recorder.catchUpWithEvents();
    this.queues.catchUp();
  }

  /** Ends all that runs in the background, as the later steps will not be taken. */
  async abandon(): Promise<void> {
    await Promise.all([this.commands.stop("all", true), this.loads.stop("all")]);
  }

  private recordUnseen(expected: string, source: string | undefined): void {
    const doubt = "what follows may have judged the state from before it";
    this.checker.record({ expected, observed: "that was not seen", holds: false, doubt }, { source });
  }

  private async withResolvedTarget(step: Step): Promise<Step> {
    if (!("target" in step)) return step;
    if (!FAULTS.has(step.type) && !REMEDIES.has(step.type)) return step;
    const resolve = (target: string): Promise<string> =>
      FAULTS.has(step.type) ? this.targets.forFault(target) : this.targets.forRemedy(target);
    const from = "from" in step && step.from !== undefined ? { from: await resolve(step.from) } : {};
    return { ...step, target: await resolve(step.target), ...from };
  }

  private async execute(step: Step, entry: StepEntry): Promise<StepResult> {
    const { context, checker } = this;
    switch (step.type) {
      case "delete":
        checker.existed.add(context.names.resolve(step.target).id);
        return { deletedPods: await objects.deleteObject(step, context) };
      case "drain":
        return { canContinue: await this.drain(step, step.source) };
      case "waitUntil": {
        const isTooSoon = (): boolean => !this.effects.haveAllHappened();
        const options = { limitMs: step.timeoutMs, speed: step.speed, isTooSoon };
        return { canContinue: await checker.waitFor(step.until, step.source, options) };
      }
      default:
        await this.executeWithoutResult(step, entry);
        return {};
    }
  }

  private async executeWithoutResult(
    step: Exclude<Step, { type: "delete" | "drain" | "waitUntil" }>,
    entry: StepEntry,
  ): Promise<void> {
    const { context, checker, loads } = this;
    const { api, control, clock, signal, names } = context;
    switch (step.type) {
      case "say":
        return;
      case "phase":
        this.queues.catchUp();
        return this.notePhase(step.text, await loads.nextBoundary());
      case "expect":
        if (!step.expected.every(({ expectation }) => isOfRequests(expectation)))
          await this.effects.awaitDelayed();
        await this.recorder.catchUpWithEvents();
        this.queues.catchUp();
        return checker.expect(step.expected, await loads.nextBoundary());
      case "apply":
        return install(step.manifests, context);
      case "patch":
        return objects.patchObject(step, context);
      case "scale":
        return objects.scaleWorkload(step, context);
      case "restart":
        return objects.restartWorkload(step, context);
      case "undo":
        return objects.undoRollout(step, context);
      case "cordon":
      case "uncordon":
        return objects.setCordon(nodeName(step.target), step.type === "cordon", context);
      case "addNode":
        return objects.addNodes(step, context);
      case "load":
        return loads.start(step);
      case "queue":
        return this.queues.run(step);
      case "run":
      case "exec":
        return this.commands.start(step);
      case "stopRun":
        return this.commands.stop(step.text);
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
      case "fastForward":
        if (context.virtualTime) return clock.sleep(realMs(step.by), signal);
        await waitUntil(() => false, { limitMs: step.by, speed: step.speed }, context);
        return;
      default:
        await control.fault(requestOf(step, names.namespace));
        return;
    }
  }

  private async drain({ target, timeout, outcome }: ActionOf<"drain">, source: string): Promise<boolean> {
    const { clock } = this.context;
    const fromMs = clock.now().epochMs;
    const [problem] = await objects.drainNode(nodeName(target), timeout, this.context);
    await this.recorder.catchUp();
    const window = { fromMs, toMs: clock.now().epochMs + 1 };
    const holds = outcome === "drained" ? problem === undefined : /disruption budget/.test(problem ?? "");
    const expected = outcome === "drained" ? `drains within` : `is kept from draining by a budget for`;
    const evaluation = {
      expected: `${target} ${expected} ${formatMs(timeout)}`,
      observed: problem ?? "it drained",
      holds,
    };
    await this.checker.recordDrain(evaluation, {
      source,
      window,
      node: nodeName(target),
      wasBlocked: problem !== undefined,
    });
    return holds;
  }
}
