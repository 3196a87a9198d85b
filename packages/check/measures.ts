// What each scenario promises, judged on the whole timeline once the run is over.
import { plural } from "#base/words";
import { availabilityAdvice } from "#judge/advice/availability";
import { distinctAdvice } from "#judge/advice/drill-advice";
import { capacityAdvice, requestAdvice } from "#judge/advice/requests";
import { restartAdvice, unexpectedExitsOf } from "#judge/advice/restarts";
import { podsOfWorkload, type Workloads } from "#judge/advice/workloads";
import { busyHostText } from "#judge/host-doubts";
import { checkOf, judge } from "#judge/judge";
import { onQuietHost } from "#judge/quiet-host";
import { inForce, overlaps, type Advice, type Check, type Timeline, type Window } from "#record/record";
import { latestLogsOf } from "#record/recorder/container-logs";
import { excusedIn } from "./notes.ts";
import { judgeSpikeLatency } from "./spike-latency.ts";
import { isCandidate, type Attempt, type Candidate, type Trial } from "./trial.ts";

const SPIKE_ERROR_RATE = 0.01;
/** The requests that a spike left waiting can still get a pod killed. */
const SPIKE_AFTERMATH_MS = 60_000;

/** A check, and whether its promise held as measured, whatever the doubts. */
export interface TrialCheck extends Check {
  readonly held: boolean;
}

export class Measures {
  private readonly quiet: Timeline;

  constructor(
    private readonly timeline: Timeline,
    private readonly trials: readonly Trial[],
    private readonly workloads: Workloads,
  ) {
    this.quiet = onQuietHost(timeline);
  }

  checksOf(trial: Trial): TrialCheck[] {
    const { timeline } = this;
    const { subject, window, attempts = [], isMeasured, scenario } = trial;
    const measured =
      isCandidate(subject) && isMeasured
        ? [...this.ofPods(trial, subject), ...this.ofRequests(trial, subject)]
        : [];
    const isUp =
      isCandidate(subject) &&
      scenario === "start" &&
      attempts.length > 0 &&
      attempts.every(({ holds }) => holds);
    const all: (Attempt & { window?: Window })[] = [
      ...attempts,
      ...measured,
      ...(isUp ? this.ofStayingUp(trial, subject) : []),
    ];
    return all.map(({ window: own = window, diagnosis, logs, advice, ...finding }) => ({
      // Another workload's slow start says nothing of this one.
      ...checkOf(finding, {
        timeline: { ...timeline, pods: finding.holds ? podsOfWorkload(timeline, subject) : [] },
        window: own,
      }),
      held: finding.holds,
      phase: inForce(timeline.phases, window.fromMs)?.name,
      source: subject.source,
      diagnosis,
      logs: logs?.length ? logs : undefined,
      advice: !finding.holds && advice?.length ? advice : undefined,
    }));
  }

  /** `isOwn` picks the endings that this check answers for. */
  private ofEndings(
    { workload, target }: Candidate,
    window: Window,
    expected: string,
    isOwn: (atMs: number) => boolean = () => true,
  ): Attempt {
    const endingsIn = (timeline: Timeline): ReturnType<typeof unexpectedExitsOf> =>
      unexpectedExitsOf(timeline, podsOfWorkload(timeline, workload), window).filter(({ atMs }) =>
        isOwn(atMs),
      );
    const endings = endingsIn(this.timeline);
    const [first] = endings;
    if (!first) return { expected: `${expected} ${target}`, observed: "none did", holds: true };
    const span = { fromMs: first.atMs, toMs: Math.max(...endings.map(({ atMs }) => atMs)) + 1 };
    const phase = inForce(this.timeline.phases, first.atMs)?.name.replace(/:.*/, "");
    return {
      expected: `${expected} ${target}`,
      observed: `${plural(endings.length, "container")} did, first during the ${phase}`,
      holds: false,
      doubt:
        endingsIn(this.quiet).length === 0
          ? busyHostText(this.timeline, { ...span, fromMs: span.fromMs - 10_000 })
          : undefined,
      logs: latestLogsOf(
        this.timeline,
        endings.map(({ pod }) => pod),
        first.atMs,
      ),
      advice: restartAdvice(workload, this.timeline, span),
    };
  }

  /** A container that ends between its workload's own scenarios, as when a Service that it calls is disrupted. */
  private ofStayingUp(
    { window: start, steadyMs = start.toMs }: Trial,
    candidate: Candidate,
  ): (Attempt & { window: Window })[] {
    if (/Job$/.test(candidate.kind)) return [];
    const judged = this.trials
      .filter(({ subject, isMeasured }) => subject === candidate && isMeasured)
      .map(({ scenario, window }) => ({
        ...window,
        toMs: window.toMs + (scenario === "spike" ? SPIKE_AFTERMATH_MS : 0),
      }));
    const isOwn = (atMs: number): boolean =>
      !judged.some((window) => overlaps(window, { fromMs: atMs, toMs: atMs + 1 }));
    const window = { fromMs: steadyMs, toMs: Infinity };
    return [
      {
        ...this.ofEndings(candidate, window, "between its scenarios, no container ends by itself in", isOwn),
        window: start,
      },
    ];
  }

  private ofPods({ window }: Trial, candidate: Candidate): Attempt[] {
    const { timeline } = this;
    const { id, target: of, workload } = candidate;
    const survival = judge(
      { type: "leastAvailable", atLeast: 1, of },
      { timeline, window, subject: id },
      this.quiet,
    );
    const endings = this.ofEndings(candidate, window, "no container ends by itself in");
    const advice = [...(endings.advice ?? []), ...availabilityAdvice(workload, timeline, window)];
    const observed = survival.holds ? `it had at least ${survival.observed}` : "at one time it had none";
    return [
      endings,
      {
        ...survival,
        expected: `${of} always has a pod available`,
        observed,
        advice: survival.holds ? undefined : advice,
      },
    ];
  }

  private ofRequests(
    trial: Trial,
    { traffic, target: name, workload }: Candidate,
  ): (Attempt & { window: Window })[] {
    if (traffic.type !== "loaded") return [];
    const { timeline, workloads } = this;
    const { scenario, window: whole, judgedFromMs = whole.fromMs } = trial;
    const window = { fromMs: judgedFromMs, toMs: whole.toMs };
    const scene = { timeline, window };
    const findings =
      scenario === "spike"
        ? [
            judge({ type: "errorRate", atMost: SPIKE_ERROR_RATE, load: name }, scene, this.quiet),
            judgeSpikeLatency(scene, name, this.quiet),
          ]
        : [judge({ type: "failedRequests", atMost: 0, load: name }, scene, this.quiet)];
    const advise = (): Advice[] => {
      const load = timeline.loads.findLast((each) => each.name === name && each.fromMs < window.toMs);
      const ofOutage = availabilityAdvice(workload, timeline, whole);
      const ofRequests = load
        ? requestAdvice({ timeline, workloads, window, sinceMs: whole.fromMs, load })
        : [];
      const ofRestarts = restartAdvice(workload, timeline, whole);
      const isOverloaded =
        scenario === "spike" &&
        ofRequests.length === 0 &&
        !ofRestarts.some(({ setting }) => setting !== "livenessProbe");
      return distinctAdvice([
        ...ofRestarts,
        ...ofOutage,
        ...ofRequests,
        ...(isOverloaded ? [capacityAdvice(workload, timeline, window)] : []),
      ]);
    };
    const excused = excusedIn(trial, timeline);
    return findings.map((finding) => {
      const observed = excused
        ? `${finding.observed}, once routes had caught up; ${excused.failed} of ${excused.sent} failed before that, and are excused`
        : finding.observed;
      return { ...finding, observed, window, advice: finding.holds ? undefined : advise() };
    });
  }
}
