// The body of `kubedrill run`.
import type { Clock } from "#base/clock";
import { interruption } from "#host/interruption";
import type { OutputFlag } from "#input/flags";
import { redactReport } from "#record/redaction/redact-report";
import { ReportFolder } from "#report/report-folder";
import { summaryOf } from "#report/summary";
import { runTables } from "#report/tables";
import { titleOf } from "#report/drill-lines";
import { formatTable, oneLine, print, printJson, remark, tableLines } from "../../cli/output/terminal.ts";
import { remarksOn } from "./drill.ts";
import { readDrills, type ReadOptions } from "./file/read-drill.ts";
import { drillFilesAt, library } from "./library.ts";
import { narratedRun } from "./narrated-run.ts";
import type { RunRecord } from "#record/record";

export interface RunFlags extends ReadOptions, OutputFlag {
  readonly out: string;
  readonly dryRun?: boolean;
}

/** The worst verdict decides, in this order. */
const EXIT_CODES = { error: 2, fail: 1, inconclusive: 3, pass: 0 };

export const exitCodeOf = (records: readonly Pick<RunRecord, "verdict">[]): number =>
  Object.entries(EXIT_CODES).find(([verdict]) => records.some((record) => record.verdict === verdict))?.[1] ??
  0;

export function listLibrary(): void {
  print(
    formatTable(
      [...library()].map(([name, file]) => [name, readDrills(file)[0]?.about?.split("\n")[0] ?? ""]),
    ),
  );
}

function conclusion({ runs, index }: ReportFolder): string[] {
  if (runs.length < 2) return [];
  const tables = runTables(runs).flatMap(({ title, rows }) => [
    "",
    ...(title === undefined ? [] : [oneLine(title)]),
    ...tableLines(rows),
  ]);
  return [...tables, "", `All reports: ${index}`];
}

export async function runFiles(paths: readonly string[], flags: RunFlags, clock: Clock): Promise<number> {
  const drills = paths.flatMap(drillFilesAt).flatMap((file) => readDrills(file, flags));
  const remarks = drills.flatMap(({ steps, redactor }) =>
    remarksOn(steps).map((text) => redactor.redact(text, "sentence")),
  );
  for (const text of new Set(remarks)) remark(text);
  const json = flags.output === "json";
  const write = json ? remark : print;
  if (flags.dryRun) {
    for (const drill of drills)
      write(`${titleOf(drill)}: ${drill.manifests.length} objects, ${drill.steps.length} steps`);
    if (json) printJson({ runs: drills.map(({ name, file, matrix }) => ({ name, file, matrix })) });
    return 0;
  }
  const reports = new ReportFolder(flags.out);
  const signal = interruption(clock);
  for (const drill of drills) {
    if (signal.aborted) break;
    write(`${reports.runs.length > 0 ? "\n" : ""}${oneLine(titleOf(drill))}`);
    const record = await narratedRun(drill, { clock, signal, write });
    const run = reports.write(redactReport(record, drill.redactor));
    write(`\n${summaryOf(run)}\n\nReport: ${run.files.page}, with run.json and junit.xml beside it`);
  }
  for (const line of conclusion(reports)) write(line);
  const exitCode = signal.aborted ? EXIT_CODES.error : exitCodeOf(reports.runs);
  if (json) printJson({ exitCode, index: reports.index, runs: reports.runs });
  return exitCode;
}
