// Two runs side by side, as tables that are shown both in the terminal and on a page.
import { resolve, sep } from "node:path";
import { formatMs } from "#base/amounts";
import { outcomeOf } from "#judge/judge";
import { RECORD_FILE } from "#record/format";
import { isSimulated } from "#record/record";
import { MARKS, titleOf } from "./drill-lines.ts";
import { driverText, modelledProfileText } from "./driver-note.ts";
import { ABSENT, cellOf, figureText, type Figure } from "./figures.ts";
import { headlineOf, phaseTitle } from "./phase-figures.ts";
import type { RunResult } from "./report.ts";
import { profileText } from "./stand-ins.ts";
import { namesOf, union, variableOf } from "./tables.ts";
import { checkName, numbered } from "./wording.ts";

export type Pair<T> = readonly [T, T];
type Rows = readonly (readonly string[])[];

const PHASE_FIGURES = ["requests", "error rate", "p99 latency"];

/** Each table starts with a heading row. */
export interface Comparison {
  readonly figures: Rows;
  /** What those figures leave out. */
  readonly note?: string;
  /** A table for each phase with requests, unless each run had only one. */
  readonly phases: readonly { readonly title: string; readonly rows: Rows }[];
  readonly checks: Rows;
  /** The reasons why a difference may mislead. */
  readonly cautions: readonly string[];
}

/** Names two runs by the part in which their paths differ, as in `A (before)` and `B (after)`. */
export function labelsOf(paths: Pair<string>): Pair<string> {
  const partsOf = (path: string): string[] =>
    resolve(path)
      .split(sep)
      .filter((part) => part !== RECORD_FILE);
  const [a, b] = [partsOf(paths[0]), partsOf(paths[1])];
  const canDrop = (at: number): boolean => a.length > 1 && b.length > 1 && a.at(at) === b.at(at);
  while (canDrop(0)) for (const parts of [a, b]) parts.shift();
  while (canDrop(-1)) for (const parts of [a, b]) parts.pop();
  return [`A (${a.join("/")})`, `B (${b.join("/")})`];
}

function changeText(first: Figure | undefined, second: Figure | undefined): string {
  if (!first || !second || figureText(first) === figureText(second)) return "";
  const difference = figureText({
    ...first,
    unit: first.unit === "goodShare" ? "share" : first.unit,
    value: Math.abs(second.value - first.value),
  });
  return `${second.value > first.value ? "+" : "-"}${difference.replace("%", " points")}`;
}

function figureRow(name: string, figures: readonly (readonly Figure[])[]): string[] {
  const [first, second] = figures.map((own) => own.find((figure) => figure.name === name));
  return [name, ...figures.map((own) => cellOf(own, name)), changeText(first, second)];
}

function phaseTables(runs: Pair<RunResult>, heading: readonly string[]): Comparison["phases"] {
  const all = runs.flatMap(({ phases }) => phases);
  if (runs.every(({ phases }) => phases.length < 2) && !all.some(({ isMeantToFail }) => isMeantToFail))
    return [];
  return [...new Set(all.map(({ name }) => name))].map((name) => {
    const both = runs.map(({ phases }) => phases.find((phase) => phase.name === name));
    const title = phaseTitle({ name, isMeantToFail: both.some((phase) => phase?.isMeantToFail) });
    const figures = both.map((phase) => phase?.figures ?? []);
    return { title, rows: [heading, ...PHASE_FIGURES.map((figure) => figureRow(figure, figures))] };
  });
}

function checkRows(runs: Pair<RunResult>): Rows {
  const checks = runs.map((run) => {
    const names = numbered(run.checks.map(checkName));
    return new Map(
      run.checks.map((check, at) => [names[at] ?? "", `${MARKS[outcomeOf(check, run)]} ${check.observed}`]),
    );
  });
  return union(checks.map((byName) => [...byName.keys()])).map((name) => [
    name,
    ...checks.map((byName) => byName.get(name) ?? ABSENT),
  ]);
}

function driverCautions(a: RunResult, b: RunResult): string[] {
  if (a.driver?.name !== b.driver?.name)
    return [
      `A was ${a.driver?.name ?? "live"} and B ${b.driver?.name ?? "live"}, which may alone explain a difference`,
    ];
  if (!isSimulated(a)) return [];
  const seeds =
    a.driver?.seed === b.driver?.seed ? "" : "; their seeds differ, so a small difference may be chance";
  return [`Both were simulated, and no program ran${seeds}`];
}

/** A total over different phases is no like-for-like figure, as when one run ended early. */
function phaseCautions(a: RunResult, b: RunResult): string[] {
  const counted = ({ phases }: RunResult): string =>
    JSON.stringify(phases.filter(({ isMeantToFail }) => !isMeantToFail).map(({ name }) => name));
  const haveSeveral = a.phases.length > 1 || b.phases.length > 1;
  return haveSeveral && counted(a) !== counted(b)
    ? ["The runs sent requests in different phases, so compare phases rather than totals"]
    : [];
}

function cautionsOf(a: RunResult, b: RunResult): string[] {
  const runs = [a, b];
  const standIns = runs.map((run) =>
    run.standIns
      .map((each) => `${each.container}: ${(isSimulated(run) ? modelledProfileText : profileText)(each)}`)
      .sort()
      .join("; "),
  );
  const bothHad = runs.every(isSimulated)
    ? "Both followed these profiles"
    : "Both ran stand-ins, not your app";
  const labelled = Object.entries({ A: a, B: b });
  return [
    ...labelled.flatMap(([label, { doubts, error, withoutFix }]) => [
      ...(withoutFix ? [`${label} ran with its fix left out`] : []),
      ...doubts.map((doubt) => `${label} proves nothing: ${doubt}`),
      ...(error === undefined ? [] : [`${label} did not finish: ${error}`]),
    ]),
    ...phaseCautions(a, b),
    ...driverCautions(a, b),
    ...(a.isolation === b.isolation || a.driver || b.driver
      ? []
      : [`A ran with isolation ${a.isolation}, and B with ${b.isolation}`]),
    ...(standIns[0] === standIns[1]
      ? standIns.slice(1).flatMap((text) => (text ? [`${bothHad}: ${text}`] : []))
      : labelled.map(
          ([label, run], at) =>
            `${isSimulated(run) ? "Profiles" : "Stand-ins"} in ${label}: ${standIns[at] || "none"}`,
        )),
  ];
}

export function comparisonOf(a: RunResult, b: RunResult, labels: Pair<string> = ["A", "B"]): Comparison {
  const runs = [a, b] as const;
  const row = (name: string, cell: (run: RunResult) => string): string[] => [name, ...runs.map(cell), ""];
  const heading = ["", ...labels, "change"];
  const headline = headlineOf(runs);
  const hasCosts = runs.some(({ asksForCost }) => asksForCost);
  const figures = runs.map(({ costs }, at) => [...(headline.figures[at] ?? []), ...(hasCosts ? costs : [])]);
  const fastForwarded = runs.some(({ fromMs, toMs, clusterMs }) => clusterMs - (toMs - fromMs) >= 1000);
  return {
    figures: [
      heading,
      row("drill", titleOf),
      ...((a.driver ?? b.driver) ? [row("cluster", driverText)] : []),
      row("verdict", ({ verdict }) => verdict),
      row("time", ({ fromMs, toMs }) => formatMs(toMs - fromMs)),
      ...(fastForwarded ? [row("cluster time", ({ clusterMs }) => formatMs(clusterMs))] : []),
      ...union(runs.map(({ variables }) => Object.keys(variables)))
        .filter((name) => variableOf(a, name) !== variableOf(b, name))
        .map((name) => row(`\${${name}}`, (run) => variableOf(run, name))),
      ...namesOf(figures).map((name) => figureRow(name, figures)),
    ],
    note: headline.note && `${headline.note}${hasCosts ? " Cost and SLO are of the whole run." : ""}`,
    phases: phaseTables(runs, heading),
    checks: [["check", ...labels], ...checkRows(runs)],
    cautions: cautionsOf(a, b),
  };
}
