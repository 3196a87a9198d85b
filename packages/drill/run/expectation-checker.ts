import { formatMs } from "#base/amounts";
import { UserError } from "#base/errors";
import { DIAGNOSED_KINDS } from "#diagnosis/diagnose";
import type { Diagnosis } from "#diagnosis/finding";
import { diagnoseLive, diagnoseRefusedWorkload } from "#driver/snapshot";
import { located, suggestion } from "#input/validate";
import { adviceForDrain, adviceForExpectation } from "#judge/advice/drill-advice";
import { readWorkloads, type Workloads } from "#judge/advice/workloads";
import type { Expectation } from "#judge/expectations";
import { hostDelayMs } from "#judge/host-delay";
import { busyHostText, isOfRequests } from "#judge/host-doubts";
import { checkOf, evaluate, judge, readsObject } from "#judge/judge";
import type { Evaluation, JudgeInput } from "#judge/measurement";
import { missedFaultDoubt } from "#judge/missed-faults";
import { whyUnmeetable, holdsOnAnyHost } from "#judge/unmeetable-waits";
import { podsOf } from "#judge/workload-measures";
import { ignoreNotFound, isExpected } from "#kube/api-error";
import { changesSomething, type Check, type Window } from "#record/record";
import type { RunRecorder } from "#record/recorder/run-recorder";
import type { LocatedExpectation } from "../file/drill.ts";
import type { RunContext } from "./run-context.ts";
import { waitOutHostDelay, falseIfRefused, waitUntil } from "./waiting.ts";

interface WaitOptions {
  readonly limitMs: number;
  readonly speed?: number;
  /** Gives true while the expectation may hold only because the previous step has yet to take effect. */
  readonly isTooSoon?: () => boolean;
  /**
   * Whether the limit is kubedrill's own and not the user's. If so, a busy host that needs longer makes nothing
   * inconclusive.
   */
  readonly isSetUp?: boolean;
}

type Details = Pick<Check, "source" | "diagnosis" | "logs" | "advice" | "output"> & {
  readonly window?: Window;
};

/** Judges expectations against the running cluster and its timeline, and keeps the resulting checks. */
export class ExpectationChecker {
  readonly checks: Check[] = [];
  /** The start and name of the phase that is being judged. */
  phase: { readonly atMs: number; readonly name?: string } = { atMs: 0 };
  /** The ids of objects that a step or a check has found to exist. */
  readonly existed = new Set<string>();

  constructor(
    private readonly context: RunContext,
    private readonly recorder: RunRecorder,
    private readonly onCheck: (check: Check) => void,
  ) {}

  async expect(expected: readonly LocatedExpectation[], toMs: number): Promise<void> {
    const window = { fromMs: this.phase.atMs, toMs };
    // Every expectation is judged before any failure is diagnosed, as a diagnosis takes time.
    const judged = [];
    for (const { expectation, source } of expected) {
      const input = await this.inputFor(expectation, window);
      await this.requireSubject(expectation, input, source);
      judged.push({ expectation, source, input, evaluation: judge(expectation, input) });
    }
    for (const { expectation, source, input, evaluation } of judged) {
      if (evaluation.holds) this.record(evaluation, { source, window });
      else await this.recordUnmet(expectation, input, evaluation, source);
    }
  }

  /** Describes the condition that a wait is for. */
  describeExpectation(until: Expectation): string {
    const input = { timeline: this.context.timeline, window: { fromMs: 0, toMs: 0 } };
    return evaluate(until, { ...input, redact: this.redactionFor(until) }).expected;
  }

  /**
   * Waits for an expectation, and gives whether it came to hold. A wait that times out, or can no longer be met, is
   * recorded as a failed check.
   */
  async waitFor(until: Expectation, source: string, options: WaitOptions): Promise<boolean> {
    const { clock, timeline } = this.context;
    const fromMs = clock.now().epochMs;
    let last = { input: { timeline, window: this.phaseSoFar() } as JudgeInput, observed: "", holds: false };
    let unmeetableReason: string | undefined;
    const poll = async (): Promise<boolean> => {
      try {
        const input = await this.inputFor(until, this.phaseSoFar());
        const evaluation = evaluate(until, input);
        const isTooSoon = evaluation.holds && Boolean(options.isTooSoon?.());
        const observed = isTooSoon ? "the step before has yet to take effect" : evaluation.observed;
        last = { input, observed, holds: evaluation.holds && !isTooSoon };
        unmeetableReason = evaluation.holds ? undefined : whyUnmeetable(until, input, evaluation);
      } catch (error) {
        // The API server may be down, and be coming back.
        if (!isExpected(error)) throw error;
        last = { ...last, observed: error.message, holds: false };
      }
      return last.holds || unmeetableReason !== undefined;
    };
    await waitUntil(poll, options, this.context);
    if (unmeetableReason !== undefined) {
      // The timeline may lag behind the object that was just read.
      await this.recorder.catchUpWithEvents();
      await poll();
    }
    await this.requireSubject(until, last.input, source);
    if (last.holds) return true;

    const { input, observed } = last;
    const diagnosis = await this.diagnose(until);
    const expected = `${this.describeExpectation(until)} within ${formatMs(options.limitMs)}`;
    const afterDelay =
      unmeetableReason ??
      (holdsOnAnyHost(diagnosis) ? "not-done" : await waitOutHostDelay(poll, fromMs, this.context));
    if (last.holds && options.isSetUp) return true;
    const isUnsure = last.holds || afterDelay === "unsure";
    const doubt = isUnsure
      ? busyHostText(timeline, { fromMs, toMs: clock.now().epochMs })
      : judge(until, input).doubt;
    const evaluation = {
      expected,
      observed: unmeetableReason ? `${observed}; it cannot be met, as ${unmeetableReason}` : observed,
      holds: false,
      doubt,
    };
    this.record(evaluation, { source, ...(await this.explain(until, input, evaluation, diagnosis)) });
    return last.holds;
  }

  async recordDrain(
    evaluation: Evaluation,
    {
      source,
      window,
      node,
      wasBlocked,
    }: { source: string; window: Window; node: string; wasBlocked: boolean },
  ): Promise<void> {
    const { timeline } = this.context;
    if (!wasBlocked)
      return this.record({ ...evaluation, doubt: missedFaultDoubt({ timeline, window }) }, { source });
    if (evaluation.holds) return this.record(evaluation, { source });
    const advice = adviceForDrain(timeline, await this.workloads(), node);
    const wasSlowed = hostDelayMs(timeline, window) > (window.toMs - window.fromMs) / 4;
    const doubt = wasSlowed && advice.length === 0 ? busyHostText(timeline, window) : undefined;
    this.record({ ...evaluation, doubt }, { source, advice });
  }

  record(evaluation: Evaluation, { window = this.phaseSoFar(), ...details }: Details): void {
    const check = {
      ...checkOf(evaluation, { timeline: this.context.timeline, window }),
      phase: this.phase.name,
      ...details,
    };
    this.checks.push(check);
    this.onCheck(check);
  }

  /**
   * Records an expectation that does not hold. A busy host may only have made it late, so it first gets the time that
   * the host's delay cost.
   */
  private async recordUnmet(
    expectation: Expectation,
    input: JudgeInput,
    evaluation: Evaluation,
    source: string,
  ): Promise<void> {
    const { timeline, window } = input;
    const explanation = await this.explain(expectation, input, evaluation);
    const isFinal =
      evaluation.doubt !== undefined ||
      isOfRequests(expectation) ||
      expectation.type === "timeToRecover" ||
      expectation.type === "idlePods" ||
      whyUnmeetable(expectation, input, evaluation) !== undefined;
    let { doubt } = evaluation;
    if (!isFinal && !holdsOnAnyHost(await this.diagnose(expectation))) {
      const fromMs = timeline.steps.findLast(changesSomething)?.atMs ?? window.fromMs;
      const holds = async (): Promise<boolean> =>
        evaluate(expectation, await this.inputFor(expectation, this.phaseSoFar())).holds;
      const afterDelay = await waitOutHostDelay(() => holds().catch(falseIfRefused), fromMs, this.context);
      if (afterDelay !== "not-done") doubt = busyHostText(timeline, { fromMs, toMs: window.toMs });
    }
    this.record({ ...evaluation, doubt }, { source, window, ...explanation });
  }

  private async explain(
    expectation: Expectation,
    input: JudgeInput,
    evaluation: Evaluation,
    diagnosis?: Diagnosis,
  ): Promise<Details> {
    const isOfPods = input.subject !== undefined || ["restarts", "oomKills"].includes(expectation.type);
    const logs = isOfPods && this.recorder.isApiUp ? await this.recorder.logs.of(podsOf(input), 0) : [];
    const advice = adviceForExpectation(expectation, input, evaluation, await this.workloads(), diagnosis);
    return {
      logs: logs.length > 0 ? logs : undefined,
      advice: advice.length > 0 ? advice : undefined,
      diagnosis: diagnosis ?? (await this.diagnoseOperator(expectation)),
    };
  }

  /** A custom object waits for an operator, which RBAC may be refusing. That is shown, and decides no verdict. */
  private async diagnoseOperator(expectation: Expectation): Promise<Diagnosis | undefined> {
    if (!("of" in expectation) || expectation.of === undefined || !this.recorder.isApiUp) return undefined;
    const { names } = this.context;
    const isCustom = names.customSchemaOf(names.resolve(expectation.of).resource) !== undefined;
    return isCustom ? diagnoseRefusedWorkload(this.context) : undefined;
  }

  private async workloads(): Promise<Workloads> {
    if (!this.recorder.isApiUp) return new Map();
    return (await readWorkloads(this.context).catch(falseIfRefused)) || new Map();
  }

  /** Throws a `UserError` if the expectation's object never existed, as then it could hold or fail only by mistake. */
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
    if (await api.get(ref.resource, ref).catch(ignoreNotFound)) {
      this.existed.add(subject);
      return;
    }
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

  private phaseSoFar(): Window {
    return { fromMs: this.phase.atMs, toMs: this.context.clock.now().epochMs + 1 };
  }

  private async inputFor(expectation: Expectation, window: Window): Promise<JudgeInput> {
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
