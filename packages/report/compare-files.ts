// Compares two recorded runs, for `kubedrill compare`.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Output } from "#base/output";
import { oneLine, tableLines } from "#base/text";
import { readAssets } from "./assets.ts";
import { comparisonPage } from "./pages.ts";
import { readRecord } from "#record/read-record";
import { runResultOf, reportOf } from "./report.ts";
import { comparisonOf } from "./tables.ts";

export function compareFiles(
  [first, second]: readonly [string, string],
  out: string | undefined,
  { print }: Output,
): void {
  const a = reportOf(readRecord(first));
  const b = reportOf(readRecord(second));
  const { figures, checks, cautions } = comparisonOf(runResultOf(a), runResultOf(b));
  const parts = [
    [`A: ${first}`, `B: ${second}`].map(oneLine),
    tableLines(figures),
    checks.length > 1 ? tableLines(checks) : [],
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
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, comparisonPage([a, b], readAssets()));
  print(`\nPage: ${file}`);
}
