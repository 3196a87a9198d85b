import { formatMs } from "#base/amounts";
import { UserError } from "#base/errors";
import { diagnoseLive } from "#driver/snapshot";
import { DIAGNOSED_KINDS } from "#diagnosis/diagnose";
import type { Diagnosis } from "#diagnosis/finding";
import { located, suggestion } from "#input/validate";
import { ignoreNotFound, isExpected } from "#kube/api-error";
import { adviceForDrain, adviceForExpectation } from "#judge/advice/drill-advice";
import { readWorkloads, type Workloads } from "#judge/advice/workloads";
import type { Expected } from "../file/drill.ts";
import type { Expectation } from "#judge/expectations";
import { whyUnmeetable, holdsOnAnyHost } from "#judge/unmeetable-waits";
import { hostDelayMs } from "#judge/host-delay";
import { busyHostText, isOfRequests } from "#judge/host-doubts";
import { missedFaultDoubt } from "#judge/missed-faults";
import { checkOf, evaluate, judge, readsObject } from "#judge/judge";
import type { Evaluation, JudgeInput } from "#judge/measurement";
import { podsOf } from "#judge/workload-measures";
import { changesSomething, type Check, type Window } from "#record/record";
import type { RunRecorder } from "#record/recorder/run-recorder";
import type { RunContext } from "./run-context.ts";
import { waitOutHostDelay, falseIfRefused, waitUntil } from "./waiting.ts";

interface WaitOptions {
  readonly limitMs: number;
  readonly speed?: number;
  /** True while what holds may be the state from before a step. */
  readonly isTooSoon?: () => boolean;
  /** The limit is kubedrill's own, so a busy host that needs longer casts no doubt. */
  readonly isSetUp?: boolean;
}

type Details = Pick<Check, "source" | "diagnosis" | "logs" | "advice"> & { readonly window?: Window };

/** Judges expectations against the live cluster, and keeps the checks. */
export class ExpectationChecker {
  readonly checks: Check[] = [];
  /** The start and name of the stretch that is being judged. */
  phase: { readonly atMs: number; readonly name?: string } = { atMs: 0 };
  /** The ids of objects that a step or a check has found to exist. */
  readonly existed = new Set<string>();

  constructor(
    private readonly context: RunContext,
    private readonly recorder: RunRecorder,
    private readonly onCheck: (check: Check) => void,
  ) {}

  async expect(expected: readonly Expected[], toMs: number): Promise<void> {
    const window = { fromMs: this.phase.atMs, toMs };
    // All are read before any is looked into, which takes time.
    const judged = [];
    for (const { expectation, source } of expected) {
      const scene = await this.sceneOf(expectation, window);
      await this.requireSubject(expectation, scene, source);
      judged.push({ expectation, source, scene, finding: judge(expectation, scene) });
    }
    for (const { expectation, source, scene, finding } of judged) {
      if (finding.holds) this.record(finding, { source, window });
      else await this.recordUnmet(expectation, scene, finding, source);
    }
  }

  /** What it would wait for, in words. */
  wording(until: Expectation): string {
    const scene = { timeline: this.context.timeline, window: { fromMs: 0, toMs: 0 } };
    return evaluate(until, { ...scene, redact: this.redactionFor(until) }).expected;
  }

  /** A wait that times out, or can no longer be met, is a failed check. Gives whether the expectation came to hold. */
  async waitFor(until: Expectation, source: string, options: WaitOptions): Promise<boolean> {
    const { clock, timeline } = this.context;
    const fromMs = clock.now().epochMs;
    let last = { scene: { timeline, window: this.soFar() } as JudgeInput, observed: "", holds: false };
    let deadEnd: string | undefined;
    const look = async (): Promise<boolean> => {
      try {
        const scene = await this.sceneOf(until, this.soFar());
        const finding = evaluate(until, scene);
        const isTooSoon = finding.holds && Boolean(options.isTooSoon?.());
        const observed = isTooSoon ? "the step before has yet to take effect" : finding.observed;
        last = { scene, observed, holds: finding.holds && !isTooSoon };
        deadEnd = finding.holds ? undefined : whyUnmeetable(until, scene, finding);
      } catch (error) {
        // The API server may be down, and be coming back.
        if (!isExpected(error)) throw error;
        last = { ...last, observed: error.message, holds: false };
      }
      return last.holds || deadEnd !== undefined;
    };
    await waitUntil(look, options, this.context);
    if (deadEnd !== undefined) {
      // The timeline may trail the object whose end was just read.
      await this.recorder.catchUpWithEvents();
      await look();
    }
    await this.requireSubject(until, last.scene, source);
    if (last.holds) return true;

    const { scene, observed } = last;
    const diagnosis = await this.diagnose(until);
    const expected = `${this.wording(until)} within ${formatMs(options.limitMs)}`;
    const made =
      deadEnd ??
      (holdsOnAnyHost(diagnosis) ? "not-done" : await waitOutHostDelay(look, fromMs, this.context));
    if (last.holds && options.isSetUp) return true;
    const isUnsure = last.holds || made === "unsure";
    const doubt = isUnsure
      ? busyHostText(timeline, { fromMs, toMs: clock.now().epochMs })
      : judge(until, scene).doubt;
    const finding = {
      expected,
      observed: deadEnd ? `${observed}; it cannot be met, as ${deadEnd}` : observed,
      holds: false,
      doubt,
    };
    this.record(finding, { source, diagnosis, ...(await this.explain(until, scene, finding, diagnosis)) });
    return last.holds;
  }

  async recordDrain(
    finding: Evaluation,
    {
      source,
      window,
      node,
      wasBlocked,
    }: { source: string; window: Window; node: string; wasBlocked: boolean },
  ): Promise<void> {
    const { timeline } = this.context;
    if (!wasBlocked)
      return this.record({ ...finding, doubt: missedFaultDoubt({ timeline, window }) }, { source });
    if (finding.holds) return this.record(finding, { source });
    const advice = adviceForDrain(timeline, await this.workloads(), node);
    const wasSlowed = hostDelayMs(timeline, window) > (window.toMs - window.fromMs) / 4;
    const doubt = wasSlowed && advice.length === 0 ? busyHostText(timeline, window) : undefined;
    this.record({ ...finding, doubt }, { source, advice });
  }

  record(finding: Evaluation, { window = this.soFar(), ...details }: Details): void {
    const check = {
      ...checkOf(finding, { timeline: this.context.timeline, window }),
      phase: this.phase.name,
      ...details,
    };
    this.checks.push(check);
    this.onCheck(check);
  }

  /** What has yet to come about may only be late, so it gets the time that the host took from it. */
  private async recordUnmet(
    expectation: Expectation,
    scene: JudgeInput,
    finding: Evaluation,
    source: string,
  ): Promise<void> {
    const { timeline, window } = scene;
    const explanation = await this.explain(expectation, scene, finding);
    const isSettled =
      finding.doubt !== undefined ||
      isOfRequests(expectation) ||
      expectation.type === "timeToRecover" ||
      whyUnmeetable(expectation, scene, finding) !== undefined;
    let { doubt } = finding;
    if (!isSettled && !holdsOnAnyHost(await this.diagnose(expectation))) {
      const fromMs = timeline.steps.findLast(changesSomething)?.atMs ?? window.fromMs;
      const holds = async (): Promise<boolean> =>
        evaluate(expectation, await this.sceneOf(expectation, this.soFar())).holds;
      const made = await waitOutHostDelay(() => holds().catch(falseIfRefused), fromMs, this.context);
      if (made !== "not-done") doubt = busyHostText(timeline, { fromMs, toMs: window.toMs });
    }
    this.record({ ...finding, doubt }, { source, window, ...explanation });
  }

  private async explain(
    expectation: Expectation,
    scene: JudgeInput,
    finding: Evaluation,
    diagnosis?: Diagnosis,
  ): Promise<Details> {
    const isOfPods = scene.subject !== undefined || ["restarts", "oomKills"].includes(expectation.type);
    const logs = isOfPods && this.recorder.isApiUp ? await this.recorder.logs.of(podsOf(scene), 0) : [];
    const advice = adviceForExpectation(expectation, scene, finding, await this.workloads(), diagnosis);
    return { logs: logs.length > 0 ? logs : undefined, advice: advice.length > 0 ? advice : undefined };
  }

  private async workloads(): Promise<Workloads> {
    return (this.recorder.isApiUp && (await readWorkloads(this.context).catch(falseIfRefused))) || new Map();
  }

  /** An expectation of an object that never existed could only hold, or fail, by mistake. */
  private async requireSubject(
    expectation: Expectation,
    { timeline, subject }: JudgeInput,
    source: string,
  ): Promise<void> {
    const { names, api } = this.context;
    if (subject === undefined || !("of" in expectation) || names.isKnown(subject)) return;
    const seen = [
      ...timeline.pods.flatMap(({ id, workload }) => [id, workload ?? id]),
      ...timeline.workloads.map(({ id }) => id),
      ...timeline.nodes.map(({ name }) => `node/${name}`),
      ...timeline.events.map(({ about }) => about),
      ...this.existed,
    ];
    if (seen.includes(subject) || !this.recorder.isApiUp) return;
    const ref = names.resolve(expectation.of ?? "");
    if (await api.get(ref.resource, ref).catch(ignoreNotFound)) return void this.existed.add(subject);
    const kind = `${ref.resource.kind.toLowerCase()}/`;
    const alike = [...new Set([...names.knownIds(), ...seen])]
      .filter((id) => id.includes(kind))
      .map((id) => names.shorten(id));
    throw new UserError(
      located(source, `${expectation.of} never existed${suggestion(names.shorten(subject), alike, "")}`),
    );
  }

  private async diagnose(until: Expectation): Promise<Diagnosis | undefined> {
    if (!("of" in until) || until.of === undefined) return undefined;
    const { resource, namespace, name } = this.context.names.resolve(until.of);
    const { kind } = resource;
    return DIAGNOSED_KINDS.includes(kind) ? diagnoseLive(this.context, { kind, namespace, name }) : undefined;
  }

  private soFar(): Window {
    return { fromMs: this.phase.atMs, toMs: this.context.clock.now().epochMs + 1 };
  }

  private async sceneOf(expectation: Expectation, window: Window): Promise<JudgeInput> {
    const { names, api, timeline } = this.context;
    const ref =
      "of" in expectation && expectation.of !== undefined ? names.resolve(expectation.of) : undefined;
    const isRead = readsObject(expectation) || (ref?.resource.kind === "Job" && this.recorder.isApiUp);
    const object = ref && isRead ? await api.get(ref.resource, ref).catch(ignoreNotFound) : undefined;
    if (ref && object) this.existed.add(ref.id);
    return { timeline, window, subject: ref?.id, object, redact: this.redactionFor(expectation) };
  }

  private redactionFor(expectation: Expectation): JudgeInput["redact"] {
    const { redactor } = this.context;
    return (text) => {
      if (expectation.type === "field" && expectation.show) redactor.show(text);
      return redactor.redact(text, "quote");
    };
  }
}
