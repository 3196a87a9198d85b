// The scorecard of a run of `check`: a row for each object, and each cause of failure once.
import { groupBy } from "#base/collections";
import { commandName } from "#drill/file/command-steps";
import { causeKeyOf, distinctAdvice } from "#judge/advice/drill-advice";
import type { Workloads } from "#judge/advice/workloads";
import { outcomeOf, verdictOf } from "#judge/judge";
import {
  inForce,
  isSimulated,
  type Advice,
  type Check,
  type ContainerLog,
  type Outcome,
  type RunRecord,
} from "#record/record";
import { standInNoticeOf } from "#report/driver-note";
import { standInsOf } from "#report/stand-ins";
import type { CheckPlan } from "../model/check-plan.ts";
import {
  isWorkloadSubject,
  SCENARIOS,
  scenarioWords,
  type Omission,
  type PortProtocol,
  type Scenario,
  type ScenarioRun,
  type Subject,
} from "../model/scenario-run.ts";
import { excusedIn, notesOnDescheduler, notesOnRollout, type Excused } from "./notes.ts";
import { programsOf, type Program } from "./programs.ts";
import { ScenarioJudge, type ScenarioCheck } from "./scenario-judge.ts";

/**
 * `untested` means that the scenario applies but was not measured. `skipped` means that it does not apply, or that an
 * earlier failure prevents it.
 */
export type CellOutcome = Outcome | "untested" | "skipped";

export interface Result {
  readonly scenario: Scenario;
  readonly outcome: CellOutcome;
  /** Set if the workload serves nothing by design, so that no request was judged. */
  readonly podsOnly?: true;
  /** Set if its load only opened connections, so that no query was judged. */
  readonly connectionsOnly?: true;
  readonly node?: string;
  /** Why the result is inconclusive, untested or skipped. */
  readonly reason?: string;
  readonly checks: readonly Pick<
    ScenarioCheck,
    "expected" | "observed" | "outcome" | "held" | "logs" | "output"
  >[];
  /** Advice on the checks that did not hold. In an inconclusive result, the host may be the cause instead. */
  readonly advice: readonly Advice[];
  readonly excused?: Excused;
  readonly notes: readonly string[];
}

export interface Row extends Omit<Subject, "id"> {
  readonly route?: string;
  /** Set if `route` is only a probe's path, or answers only with a redirect. */
  readonly doesNoWork?: true;
  /** The protocol of the load on `route`. */
  readonly protocol?: PortProtocol["protocol"];
  readonly tls?: true;
  /** The user's command, if that was its load. */
  readonly command?: string;
  /** Why the workload got no load, though it serves requests. */
  readonly unloaded?: string;
  /** A workload has a result for each scenario, and any other object has one, for the start. */
  readonly results: readonly Result[];
}

/** A reason for failure, listed once however many cells it fails. */
export interface Cause extends Pick<Advice, "because" | "setting" | "change"> {
  /** False if only inconclusive results show it. */
  readonly isCertain: boolean;
  /** The objects to change. */
  readonly objects: readonly {
    readonly target: string;
    readonly source?: string;
    readonly scenarios: readonly Scenario[];
    readonly evidence: readonly string[];
    readonly logs: readonly ContainerLog[];
  }[];
}

export interface Scorecard {
  readonly verdict: RunRecord["verdict"];
  readonly error?: string;
  /** Absent for a live cluster. */
  readonly driver?: RunRecord["driver"];
  /** The scenarios that were run, if some were left out. */
  readonly scenarios?: readonly Scenario[];
  readonly ratePerSecond: number;
  readonly keepAlive: boolean;
  readonly deployments: readonly Row[];
  /** Every other workload, the Services, and the HPAs and budgets that match no workload. */
  readonly others: readonly Row[];
  readonly causes: readonly Cause[];
  readonly notTried: readonly { readonly name: string; readonly source: string; readonly reason: string }[];
  readonly standIns: readonly Program[];
  /** Set in a simulated run: the profile of each image, and what the run cannot tell. */
  readonly profiles?: readonly string[];
  /** The command that would run the real images in place of the stand-ins. */
  readonly realImageAdvice?: string;
  /** The images that ran as the user's own program or as a built-in. */
  readonly programs: readonly Program[];
  /** Why the whole run proves nothing. */
  readonly doubts: readonly string[];
  readonly warnings: readonly string[];
}

export const rowsOf = ({ deployments, others }: Scorecard): Row[] => [...deployments, ...others];

/** The part of a `StandardSet` that scoring reads. */
export interface ScenarioResults {
  readonly plan: Pick<CheckPlan, "notTried" | "ratePerSecond" | "keepAlive"> &
    Partial<Pick<CheckPlan, "scenarios">>;
  readonly subjects: readonly Subject[];
  readonly scenarioRuns: readonly ScenarioRun[];
  readonly workloads: Workloads;
}

function untestedReasonOf({ scenario, subject, untested, isMeasured }: ScenarioRun): string | undefined {
  if (untested !== undefined || !isWorkloadSubject(subject)) return untested;
  const { traffic } = subject;
  if (traffic.type === "command") return isMeasured || scenario === "start" ? traffic.unproven : undefined;
  return isMeasured && traffic.type === "unloaded" ? traffic.reason : undefined;
}

/** The parts of a row that say what its load was. */
function loadOf(subject: Subject): Pick<Row, "route" | "doesNoWork" | "protocol" | "tls" | "command"> {
  if (!isWorkloadSubject(subject)) return {};
  const { traffic } = subject;
  if (traffic.type === "command") return { command: commandName(traffic.command) };
  if (traffic.type !== "loaded") return {};
  const { route, request, isProbePath, isRedirected } = traffic;
  const doesNoWork = isProbePath || isRedirected ? true : undefined;
  return { route, doesNoWork, protocol: request?.protocol ?? "http", tls: request?.tls };
}

/** A check's advice. A failure with none is still listed as a cause, in the check's own words. */
const adviceOn = ({ advice, expected, observed }: ScenarioCheck, of: string): readonly Advice[] =>
  advice ?? [
    {
      of,
      because: `This was expected, and did not hold: ${expected}`,
      evidence: [observed],
      change: "See what happened on the report's page.",
    },
  ];

/** A cell passes only if its checks did and nothing was left out. */
function cellOutcomeOf(measured: Outcome, { untested, skipped }: Omission): CellOutcome {
  if (measured !== "pass") return measured;
  if (untested !== undefined) return "untested";
  return skipped === undefined ? "pass" : "skipped";
}

function resultOf(scenarioRun: ScenarioRun, checks: readonly ScenarioCheck[], record: RunRecord): Result {
  const { scenario, node, skipped, subject, notes = [] } = scenarioRun;
  const measured = verdictOf(checks, checks.length > 0 ? record.doubts : []);
  const untested = untestedReasonOf(scenarioRun);
  const outcome = cellOutcomeOf(measured, { untested, skipped });
  const unmet = checks.filter(({ held, outcome: own }) => !held && (measured !== "fail" || own === "fail"));
  const advised = unmet.filter(({ advice }) => advice);
  const doubt = record.doubts[0] ?? checks.find((check) => check.doubt)?.doubt;
  const isWorker = isWorkloadSubject(subject) && subject.traffic.type === "none";
  return {
    scenario,
    outcome,
    podsOnly: isWorker && outcome === "pass" ? true : undefined,
    connectionsOnly: loadOf(subject).protocol === "tcp" && outcome === "pass" ? true : undefined,
    node,
    reason: { pass: undefined, fail: undefined, inconclusive: doubt, untested, skipped }[outcome],
    checks: checks.map((check) => {
      const { expected, observed, held, logs, output } = check;
      return { expected, observed, held, logs, output, outcome: outcomeOf(check, record) };
    }),
    advice: distinctAdvice(
      (advised.length > 0 ? advised : unmet).flatMap((check) => adviceOn(check, subject.target)),
    ),
    excused: excusedIn(scenarioRun, record.timeline),
    notes: [
      ...notes,
      ...notesOnDescheduler(scenarioRun, record.timeline),
      ...(outcome === "pass" ? notesOnRollout(scenarioRun, record.timeline) : []),
    ],
  };
}

function causesOf(rows: readonly Row[]): Cause[] {
  const given = rows.flatMap((row) =>
    row.results.flatMap((result) => result.advice.map((advice) => ({ row, result, advice }))),
  );
  const causes = [...groupBy(given, ({ advice }) => causeKeyOf(advice)).values()].map((group): Cause => {
    const { because, setting, change } = group[0].advice;
    const certain = group.filter(({ result }) => result.outcome === "fail");
    const objects = [...groupBy(certain.length > 0 ? certain : group, ({ advice }) => advice.of)].map(
      ([target, own]) => {
        const [{ advice, result, row }] = own;
        return {
          target,
          source: rows.find((each) => each.target === target)?.source,
          scenarios: SCENARIOS.filter((scenario) => own.some((each) => each.result.scenario === scenario)),
          evidence: advice.evidence ?? [],
          // Where the advice has a patch, the log adds nothing.
          logs:
            advice.patches || row.target !== target
              ? []
              : (result.checks.find(({ logs }) => logs)?.logs ?? []),
        };
      },
    );
    return { because, setting, change, isCertain: certain.length > 0, objects };
  });
  // Causes that keep an app from starting come first, and then liveness probes, whose restarts cause much else.
  const rank = ({ isCertain, objects, setting }: Cause): number =>
    (isCertain ? 0 : 10) +
    (objects.some(({ scenarios }) => scenarios.includes("start")) ? 0 : 2) +
    (setting === "livenessProbe" ? 0 : 1);
  return causes.sort((a, b) => rank(a) - rank(b));
}

export interface ScoredRun {
  readonly record: RunRecord;
  readonly scorecard: Scorecard;
  /** The cell that each of the record's checks belongs to. */
  readonly cellsOfChecks: readonly { readonly target: string; readonly scenario: Scenario }[];
}

/** Scores a run. The scorecard, the page and JUnit all come from this result, so they agree. */
export function score(
  unscored: RunRecord,
  { plan, subjects, scenarioRuns, workloads }: ScenarioResults,
): ScoredRun {
  const { timeline, error, warnings } = unscored;
  const scenarioJudge = new ScenarioJudge(timeline, scenarioRuns, workloads);
  const checksByRun = new Map(
    scenarioRuns.map((scenarioRun) => [scenarioRun, scenarioJudge.checksOf(scenarioRun)]),
  );
  const recordedChecksOf = (scenarioRun: ScenarioRun): Check[] => {
    const own = (checksByRun.get(scenarioRun) ?? []).map(({ held, ...check }) => check);
    const reason = untestedReasonOf(scenarioRun);
    if (reason === undefined) return own;
    const { scenario, subject, window, isMeasured } = scenarioRun;
    const phase = isMeasured ? inForce(timeline.phases, window.fromMs)?.name : undefined;
    const expected = `${subject.target} passes the ${scenarioWords(scenario)}`;
    return [
      ...own,
      {
        ...window,
        expected,
        observed: "untested",
        outcome: "inconclusive",
        doubt: reason,
        phase,
        source: subject.source,
      },
    ];
  };
  const checks = scenarioRuns.flatMap(recordedChecksOf);
  const cellsOfChecks = scenarioRuns.flatMap((each) =>
    recordedChecksOf(each).map(() => ({ target: each.subject.target, scenario: each.scenario })),
  );
  const doubts = [
    ...unscored.doubts,
    // The steps of `check` record a check only when their effect was not seen.
    ...unscored.checks.map(({ expected }) => `it was not seen that ${expected}`),
    ...(checks.length === 0 && error === undefined ? ["no scenario could be tried"] : []),
  ];
  const verdict = error === undefined ? verdictOf(checks, doubts) : "error";
  const record: RunRecord = { ...unscored, checks, doubts, verdict };

  const rows = subjects.map((subject): Row => {
    const { target, kind, name, namespace, source } = subject;
    const results = (isWorkloadSubject(subject) ? SCENARIOS : (["start"] as const)).map((scenario) => {
      const scenarioRun = scenarioRuns.find((each) => each.subject === subject && each.scenario === scenario);
      return resultOf(
        scenarioRun ?? { scenario, subject, window: record, untested: "the run ended first" },
        (scenarioRun && checksByRun.get(scenarioRun)) ?? [],
        record,
      );
    });
    if (!isWorkloadSubject(subject)) return { target, kind, name, namespace, source, results };
    const unloaded = subject.traffic.type === "unloaded" ? subject.traffic.reason : undefined;
    return { target, kind, name, namespace, source, ...loadOf(subject), unloaded, results };
  });
  const notice = standInNoticeOf({ ...record, standIns: standInsOf(timeline) });
  const programs = programsOf(timeline, workloads);
  const scorecard = {
    verdict,
    error,
    driver: record.driver,
    scenarios: plan.scenarios?.length === SCENARIOS.length ? undefined : plan.scenarios,
    ratePerSecond: plan.ratePerSecond,
    keepAlive: plan.keepAlive,
    deployments: rows.filter(({ kind }) => kind === "Deployment"),
    others: rows.filter(({ kind }) => kind !== "Deployment"),
    causes: causesOf(rows),
    notTried: plan.notTried.map(({ name, source, reason }) => ({ name, source, reason })),
    standIns: programs.filter(({ assumed }) => assumed),
    ...(isSimulated(record)
      ? { profiles: [...notice.lines, ...notice.advice] }
      : { realImageAdvice: notice.advice[0] }),
    programs: programs.filter(({ assumed }) => !assumed),
    doubts,
    warnings,
  } as const;
  return { record, scorecard, cellsOfChecks };
}
