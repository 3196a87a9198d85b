// Several runs in one table. Each table has a heading row, and is shown both in the terminal and on a page.
import { groupBy } from "#base/collections";
import { withDriver } from "./driver-note.ts";
import { ABSENT, cellOf, type Figure } from "./figures.ts";
import { headlineOf } from "./phase-figures.ts";
import type { RunResult } from "./report.ts";
import { firstFew, lengthText, neverBegan, tallyText } from "./wording.ts";

const MAX_REASONS = 2;
const HEADLINE_FIGURES = /^(error rate|p99 latency|least available|most replicas|restarts)/;

export const union = (lists: readonly (readonly string[])[]): string[] => [...new Set(lists.flat())];
export const namesOf = (figures: readonly (readonly Figure[])[]): string[] =>
  union(figures.map((own) => own.map(({ name }) => name)));
export const variableOf = ({ variables }: RunResult, name: string): string =>
  Object.hasOwn(variables, name) ? String(variables[name]) : ABSENT;

const nameOf = (run: RunResult): string =>
  withDriver(run.withoutFix ? `${run.name}, without its fix` : run.name, run);

interface RunTable<R> {
  /** The drill's name, for a matrix. */
  readonly title?: string;
  /** The run of each row after the heading. */
  readonly runs: readonly R[];
  readonly rows: readonly (readonly string[])[];
  /** What the table's figures leave out. */
  readonly note?: string;
}

/** The reason why a run did not pass. */
function reasonFor({ error, doubts, checks, reason }: RunResult): string {
  if (reason !== undefined) return error ?? reason;
  const expected = checks.flatMap((check) => (check.outcome === "fail" ? `expected ${check.expected}` : []));
  const failed = firstFew([...new Set(expected)], MAX_REASONS);
  return error ?? doubts[0] ?? (failed.join("; ") || (checks.find(({ doubt }) => doubt)?.doubt ?? ""));
}

/** The columns that every table of a matrix starts with. */
function keyColumns(runs: readonly RunResult[]): {
  heading: string[];
  cellsOf: (run: RunResult) => string[];
} {
  const variables = union(runs.map(({ matrix }) => Object.keys(matrix)));
  return {
    heading: ["verdict", ...variables],
    cellsOf: (run) => [run.verdict, ...variables.map((name) => variableOf(run, name))],
  };
}

function matrixTable<R extends RunResult>(runs: readonly R[]): RunTable<R> {
  const { heading, cellsOf } = keyColumns(runs);
  const { figures, note } = headlineOf(runs);
  // With two columns for each of many workloads, the table would be too wide to read.
  const isWorthAColumn = (name: string): boolean => {
    const all = figures.flat().filter((figure) => figure.name === name);
    return all.some(({ workload, value }) => workload === undefined || value !== all[0]?.value);
  };
  const names = namesOf(figures).filter((name) => HEADLINE_FIGURES.test(name) && isWorthAColumn(name));
  const rows = runs.map((run, at) => [
    ...cellsOf(run),
    ...names.map((name) => cellOf(figures[at] ?? [], name)),
    reasonFor(run),
  ]);
  return { title: runs[0] && nameOf(runs[0]), runs, rows: [[...heading, ...names, "why"], ...rows], note };
}

/** The cost and SLO of a matrix's runs, in a table of their own, as one table would be too wide to read. */
function costTable<R extends RunResult>(runs: readonly R[]): RunTable<R> {
  const { heading, cellsOf } = keyColumns(runs);
  const names = namesOf(runs.map(({ costs }) => costs));
  const rows = runs.map((run) => [...cellsOf(run), ...names.map((name) => cellOf(run.costs, name))]);
  return { title: `${runs[0]?.name}: cost and SLO`, runs, rows: [[...heading, ...names], ...rows] };
}

/** A table of the runs that are in no matrix, and a table for each matrix. */
export function runTables<R extends RunResult>(runs: readonly R[]): RunTable<R>[] {
  const inMatrix = ({ matrix }: R): boolean => Object.keys(matrix).length > 0;
  const plain = runs.filter((run) => !inMatrix(run));
  const rows = plain.map((run) => [
    run.verdict,
    nameOf(run),
    neverBegan(run) ? ABSENT : lengthText(run, run.clusterMs),
    tallyText(run),
    reasonFor(run),
  ]);
  // A run of a missing shard has no file, and belongs with the others of its name.
  const fileOf = ({ file, name }: R): string | undefined =>
    file ?? runs.find((other) => other.name === name && other.file)?.file;
  const matrices = groupBy(runs.filter(inMatrix), (run) => JSON.stringify([fileOf(run), run.name]));
  return [
    ...(plain.length > 0
      ? [{ runs: plain, rows: [["verdict", "drill", "time", "checks", "why"], ...rows] }]
      : []),
    ...[...matrices.values()].flatMap((matrix) => [
      matrixTable(matrix),
      ...(matrix.some(({ asksForCost }) => asksForCost) ? [costTable(matrix)] : []),
    ]),
  ];
}
