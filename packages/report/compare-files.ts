// Compares two recorded runs, for `kubedrill compare`.
import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import type { Output } from "#base/output";
import { oneLine, tableLines } from "#base/text";
import { RECORD_FILE } from "#record/format";
import { readRecord } from "#record/read-record";
import { readAssets } from "./assets.ts";
import { comparisonOf, labelsOf, type Pair } from "./comparison.ts";
import { comparisonPage } from "./comparison-page.ts";
import { runResultOf, reportOf } from "./report.ts";
import { PAGE_FILE } from "./report-folder.ts";

const indent = (line: string): string => `  ${line}`;

/** The link from a page to a run's own, if that lies beside its record. */
function linkTo(path: string, fromFile: string): string | undefined {
  const isFolder = statSync(path).isDirectory();
  const page = join(isFolder ? path : dirname(path), PAGE_FILE);
  if (!existsSync(page) || (!isFolder && basename(path) !== RECORD_FILE)) return undefined;
  return relative(dirname(fromFile), page).split(sep).map(encodeURIComponent).join("/");
}

export function compareFiles(paths: Pair<string>, out: string | undefined, { print }: Output): void {
  const reports = [reportOf(readRecord(paths[0])), reportOf(readRecord(paths[1]))] as const;
  const labels = labelsOf(paths);
  const comparison = comparisonOf(runResultOf(reports[0]), runResultOf(reports[1]), labels);
  const { figures, note, phases, checks, cautions } = comparison;
  const parts = [
    [`A: ${paths[0]}`, `B: ${paths[1]}`].map(oneLine),
    [...tableLines(figures), ...(note ? [oneLine(note)] : [])],
    ...phases.map(({ title, rows }) => [oneLine(`Phase: ${title}`), ...tableLines(rows).map(indent)]),
    // What a check observed can fill a line, so the two are not set side by side.
    checks
      .slice(1)
      .flatMap(([name = "", a, b]) => [
        oneLine(`Check: ${name}`),
        ...[`A ${a}`, `B ${b}`].map(oneLine).map(indent),
      ]),
    cautions.map(oneLine),
  ];
  print(
    parts
      .filter((lines) => lines.length > 0)
      .map((lines) => lines.join("\n"))
      .join("\n\n"),
  );
  if (out === undefined) return;
  // `run --out` names a folder, so this may too. That also keeps a mistyped path from overwriting a run.json.
  const file = /\.html?$/i.test(out) ? out : join(out, "comparison.html");
  const sides = ([0, 1] as const).map((at) => ({
    report: reports[at],
    label: labels[at],
    path: paths[at],
    link: linkTo(paths[at], file),
  }));
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, comparisonPage(sides, comparison, readAssets()));
  print(`\nPage: ${file}`);
}
