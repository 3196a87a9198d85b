// Decides whether a run may pass, given the baseline and the waivers.
import type { Advice, RunRecord } from "#record/record";
import type { Scenario, Subject } from "../model/scenario-run.ts";
import { rowsOf, type Result, type Row, type Scorecard } from "../scorecard/scorecard.ts";
import { cellText } from "../scorecard/wording.ts";
import { isSameObject, pairRows, type Baseline, type BaselineRow } from "./baseline.ts";
import { compareCell, judgeAlone, type Comparison, type Status } from "./compare-cell.ts";
import { staleWaiversOf, waive, type StaleWaiver, type Waiver } from "./waivers.ts";

export interface GateCell {
  readonly target: string;
  readonly source: string;
  readonly scenario: Scenario;
  readonly status: Status;
  /** Absent if the baseline has no such cell. */
  readonly before?: string;
  readonly now: string;
  /** Why it has this status, or the reason of its waiver. */
  readonly note?: string;
  readonly advice: readonly Advice[];
}

export interface Gate {
  /** Decides the exit code. */
  readonly verdict: RunRecord["verdict"];
  readonly hasBaseline: boolean;
  /** The cells that have a status. The rest pass, or promise nothing. */
  readonly cells: readonly GateCell[];
  readonly added: readonly string[];
  readonly removed: readonly string[];
  readonly renamed: readonly { readonly from: string; readonly to: string }[];
  readonly staleWaivers: readonly StaleWaiver[];
  /** Why the comparison may mislead. */
  readonly cautions: readonly string[];
}

export interface GateInput {
  readonly baseline?: Baseline;
  /** The path of a baseline that was asked for, and does not exist. */
  readonly missingBaseline?: string;
  readonly waivers?: readonly Waiver[];
  /** The objects of the manifests that `--only` left out. */
  readonly unjudged?: readonly Subject[];
}

const driverOf = ({ driver }: Baseline): string => driver?.name ?? "live";

const withoutVersion = (image: string): string => image.replace(/@.*|:[^/]*$/g, "");

/** The images that had a stand-in in this run, though some version of them ran for real in the baseline. */
function replacedImagesOf({ standIns }: Scorecard, baseline: Baseline | undefined): string[] {
  const real = baseline?.programs?.map(({ image }) => withoutVersion(image)) ?? [];
  return [...new Set(standIns.map(({ image }) => image))].filter((image) =>
    real.includes(withoutVersion(image)),
  );
}

function cautionsOf(now: Scorecard, { baseline, missingBaseline }: GateInput): string[] {
  if (missingBaseline !== undefined)
    return [
      `There is no baseline at ${missingBaseline}, so every failure counts. This run's scorecard.json can be the next one's.`,
    ];
  if (!baseline) return [];
  const differs = (what: string, before: unknown, own: unknown): string[] =>
    before === own ? [] : [`The baseline's ${what} was ${String(before)}, and this run's is ${String(own)}.`];
  return [
    ...differs("driver", driverOf(baseline), driverOf(now)).map(
      (text) => `${text} What only one of them can measure is undecided, and nothing counts as fixed.`,
    ),
    ...(baseline.others
      ? []
      : [
          "The baseline is of version 0.1.0, which judged only Deployments and found fewer causes. Make it again.",
        ]),
    ...differs("rate", baseline.ratePerSecond, now.ratePerSecond),
    ...differs("--keep-alive", baseline.keepAlive ?? false, now.keepAlive),
    ...replacedImagesOf(now, baseline).map(
      (image) =>
        `A stand-in ran for ${image}, which ran for real in the baseline, so nothing counts as fixed.`,
    ),
    ...(now.scenarios ? [`Only these scenarios were run and compared: ${now.scenarios.join(", ")}.`] : []),
  ];
}

/** Another driver may lack what a scenario needs, with no change to the manifests. */
function acrossDrivers(comparison: Comparison | undefined, { outcome }: Result): Comparison | undefined {
  return comparison?.status === "worse" && outcome !== "fail"
    ? { ...comparison, status: "undecided" }
    : comparison;
}

function withWaivers(
  comparison: Comparison,
  row: Row,
  result: Result,
  waivers: readonly Waiver[],
): Comparison {
  if (comparison.status === "fixed") return comparison;
  const { reasons, rest } = waive(waivers, row, result, comparison.advice);
  if (reasons.length === 0) return comparison;
  return rest.length > 0
    ? { ...comparison, advice: rest }
    : { ...comparison, status: "waived", note: reasons.join("; ") };
}

/** The passes that a workload has lost by becoming a custom kind that cannot be tried, such as a Rollout. */
function lostCellsOf(old: BaselineRow, { notTried }: Scorecard, waivers: readonly Waiver[]): GateCell[] {
  const successor = notTried.find(({ name }) => name.endsWith(` ${old.namespace}/${old.name}`));
  if (!successor || old.results.length === 1) return [];
  const note = `${successor.name} has its name, and was not tried`;
  const row = { ...old, results: [] };
  return old.results
    .filter(({ outcome }) => outcome === "pass")
    .map((before) => {
      const scenario = before.scenario as Scenario;
      const result = { scenario, outcome: "untested", checks: [], advice: [], notes: [] } as const;
      const comparison = withWaivers({ status: "worse", note, advice: [] }, row, result, waivers);
      return {
        target: old.target,
        source: successor.source,
        scenario,
        before: cellText(before),
        now: "untested",
        ...comparison,
      };
    });
}

/** Leaves out the cells of a row that a new failure is in the way of, as they add nothing to that failure. */
function withoutBlocked(cells: readonly GateCell[]): readonly GateCell[] {
  const hasNewFailure = cells.some(({ status, now }) => status === "worse" && now === "fail");
  return hasNewFailure ? cells.filter(({ now }) => now !== "skipped") : cells;
}

/** Whether no cell has a verdict. Such a run shows nothing, even if the baseline showed no more. */
const judgedNothing = (scorecard: Scorecard): boolean =>
  !rowsOf(scorecard).some(({ results }) => results.some(({ outcome }) => /^(pass|fail)$/.test(outcome)));

function verdictOf(scorecard: Scorecard, cells: readonly GateCell[]): Gate["verdict"] {
  const { verdict, doubts } = scorecard;
  if (verdict === "error") return "error";
  if (cells.some(({ status }) => status === "worse")) return "fail";
  if (judgedNothing(scorecard)) return "inconclusive";
  return doubts.length > 0 || cells.some(({ status }) => status === "undecided") ? "inconclusive" : "pass";
}

export function gateOf(scorecard: Scorecard, input: GateInput): Gate {
  const { baseline, waivers = [], unjudged = [] } = input;
  const rows = rowsOf(scorecard);
  const earlier = [...(baseline?.deployments ?? []), ...(baseline?.others ?? [])].filter(
    (old) => !unjudged.some((object) => isSameObject(object, old)),
  );
  const pairs = pairRows(rows, earlier);
  const isLeftOut = (scenario: Scenario): boolean => scorecard.scenarios?.includes(scenario) === false;
  const isSameDriver = !baseline || driverOf(baseline) === driverOf(scorecard);
  const mayShowFixes = isSameDriver && replacedImagesOf(scorecard, baseline).length === 0;

  const cellOf = (row: Row, result: Result): GateCell | undefined => {
    const { scenario, reason } = result;
    if (isLeftOut(scenario)) return undefined;
    const old = pairs.get(row);
    const before = old?.results.find((each) => each.scenario === scenario);
    let comparison = old && before ? compareCell(result, row, before, old) : judgeAlone(result);
    if (!isSameDriver) comparison = acrossDrivers(comparison, result);
    if (!comparison || (comparison.status === "fixed" && !mayShowFixes)) return undefined;
    const { status, note = reason, advice } = withWaivers(comparison, row, result, waivers);
    const { target, source } = row;
    return {
      target,
      source,
      scenario,
      status,
      before: before && cellText(before),
      now: cellText(result),
      note,
      advice,
    };
  };
  const gone = earlier.filter((old) => ![...pairs.values()].includes(old));
  const cells = [
    ...rows.flatMap((row) => withoutBlocked(row.results.flatMap((result) => cellOf(row, result) ?? []))),
    ...gone.flatMap((old) => lostCellsOf(old, scorecard, waivers)),
  ];
  const isWaived = (row: Row, result: Result): boolean => cellOf(row, result)?.status === "waived";
  const lost = gone.filter((old) => cells.some(({ target }) => target === old.target));
  const hasFinished = scorecard.verdict !== "error";
  return {
    verdict: verdictOf(scorecard, cells),
    hasBaseline: baseline !== undefined,
    cells,
    added: baseline ? rows.filter((row) => !pairs.has(row)).map(({ target }) => target) : [],
    removed: hasFinished ? gone.map(({ target }) => target) : [],
    renamed: [...pairs]
      .filter(([row, old]) => row.name !== old.name)
      .map(([row, old]) => ({ from: old.target, to: row.target })),
    staleWaivers: hasFinished
      ? staleWaiversOf(waivers, rows, [...unjudged, ...lost], isLeftOut, isWaived)
      : [],
    cautions: [
      ...cautionsOf(scorecard, input),
      ...(hasFinished && judgedNothing(scorecard)
        ? ["No cell passed or failed, so this run shows nothing."]
        : []),
    ],
  };
}
