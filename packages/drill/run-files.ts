// `kubedrill run`: runs drill files one after another, and writes their reports.
import type { Output } from "#base/output";
import { formatTable, oneLine, tableLines } from "#base/text";
import { plural } from "#base/words";
import type { ClusterDriver } from "#driver/cluster-driver";
import type { OutputFlag } from "#input/flags";
import type { PrometheusDeps } from "#load/rate-series/prometheus";
import { mapAll } from "#input/validate";
import type { RunRecord } from "#record/record";
import { redactReport } from "#record/redaction/redact-report";
import { titleOf } from "#report/drill-lines";
import { withDriver } from "#report/driver-note";
import type { RunResult } from "#report/report";
import { headlineOf } from "#report/phase-figures";
import { ReportFolder } from "#report/report-folder";
import { drillsOfShard, folderOfShard, ShardLog, type Shard } from "#report/shards";
import { seedLines, spreadRows } from "#report/spread";
import { summaryOf } from "#report/summary";
import { runTables } from "#report/tables";
import { remarksOn, type Drill } from "./file/drill.ts";
import { drillFilesAt, libraryDrills } from "./file/library.ts";
import { loadDrills, readDrills, withPullFlag, type PullFlag, type ReadOptions } from "./file/read-drill.ts";
import { narratedRun } from "./narrated-run.ts";
import { refuseImpossibleFaults, refuseUnsupportedSteps } from "./run/requirements.ts";
import { seededRuns, type SeededRun, type SimulateFlags } from "./seeds.ts";
import { fetchTraffic, withTraffic } from "./traffic.ts";

export interface RunFlags extends ReadOptions, OutputFlag, PullFlag, SimulateFlags {
  readonly out: string;
  readonly dryRun?: boolean;
  readonly shard?: Shard;
}

/** The dependencies of `run` and `check`, which the command line chooses. */
export interface RunDeps {
  readonly driver: ClusterDriver;
  /** Present if the cluster is the user's. Gives a line for each thing that a drill would do there, or refuses it. */
  readonly review?: (drill: Drill, scenariosOfCheck?: Iterable<string>) => readonly string[];
  readonly output: Output;
  readonly prometheus: PrometheusDeps;
  /** Gives a signal that aborts at Ctrl-C. Called once the input has been read, just before a cluster starts. */
  readonly listenForInterrupt: () => AbortSignal;
}

/** Exit codes by verdict, worst first. The worst verdict among the runs decides. */
const EXIT_CODES = { error: 2, fail: 1, inconclusive: 3, pass: 0 };

export function exitCodeOf(records: readonly Pick<RunRecord, "verdict">[]): number {
  for (const [verdict, exitCode] of Object.entries(EXIT_CODES))
    if (records.some((record) => record.verdict === verdict)) return exitCode;
  return EXIT_CODES.pass;
}

/** A table of the library's drills, each with the first line of its `about`. */
export const libraryTable = (): string =>
  formatTable(
    [...libraryDrills()].map(([name, file]) => [name, readDrills(file)[0]?.about?.split("\n")[0] ?? ""]),
  );

export function comparisonLines({ runs, index }: ReportFolder): string[] {
  const tables = runTables(runs).flatMap(({ title, rows, note }) => [
    "",
    ...(title === undefined ? [] : [oneLine(title)]),
    ...tableLines(rows),
    ...(note === undefined ? [] : [oneLine(note)]),
  ]);
  return [...tables, "", `All reports: ${index}`];
}

/** Runs every drill at these paths, and gives the command's exit code. */
export async function runFiles(paths: readonly string[], flags: RunFlags, deps: RunDeps): Promise<number> {
  const { driver, output, listenForInterrupt } = deps;
  const { print, remark } = output;
  const printJson = (value: unknown): void => print(JSON.stringify(value, null, 2));
  const options = { ...flags, hasOtherNodes: deps.review !== undefined };
  const { shard } = flags;
  const all = await loadDrills(paths.flatMap(drillFilesAt), options, remark);
  const written = drillsOfShard(all, shard).map((drill) => ({
    ...drill,
    cluster: withPullFlag(drill.cluster, flags),
  }));
  const traffic = await fetchTraffic(flags.dryRun ? [] : written, deps.prometheus);
  const drills = written.map((drill) => withTraffic(drill, traffic));
  const reviews = mapAll(drills, (drill) => deps.review?.(drill));
  refuseUnsupportedSteps(
    driver,
    drills.flatMap(({ steps }) => steps),
  );
  const remarks = drills.flatMap(({ steps, redactor }) =>
    remarksOn(steps).map((text) => redactor.redact(text, "sentence")),
  );
  for (const text of new Set(remarks)) remark(text);
  const json = flags.output === "json";
  const write = json ? remark : print;
  if (flags.dryRun) {
    for (const [at, drill] of drills.entries()) {
      write(`${titleOf(drill)}: ${drill.manifests.length} objects, ${drill.steps.length} steps`);
      for (const line of reviews[at] ?? []) write(`  ${oneLine(line)}`);
    }
    if (json)
      printJson({
        runs: drills.map(({ name, file, matrix }, at) => ({ name, file, matrix, actions: reviews[at] })),
      });
    return 0;
  }
  await refuseImpossibleFaults(driver, drills, remark);
  const out = folderOfShard(flags.out, shard);
  const reports = new ReportFolder(out);
  const settings = {
    withoutFix: flags.withoutFix,
    driver: driver.description?.name,
    seed: flags.seed,
    seeds: flags.seeds,
  };
  const shardLog = shard && new ShardLog(out, shard, all, settings);
  if (drills.length === 0) write(`This shard has none of the ${plural(all.length, "drill")}.`);
  const signal = listenForInterrupt();
  const runOnce = async ({ drill, driver }: SeededRun, isNarrated: boolean): Promise<RunResult> => {
    const title = oneLine(titleOf(drill));
    if (isNarrated) write(`${reports.runs.length > 0 ? "\n" : ""}${title}`);
    const record = await narratedRun(drill, { driver, signal, output, write: isNarrated ? write : () => {} });
    const run = reports.write(redactReport(record, drill.redactor));
    if (isNarrated)
      write(`\n${summaryOf(run)}\n\nReport: ${run.files.page}, with run.json and junit.xml beside it`);
    else write(`${withDriver(title, run)}: ${run.verdict}`);
    return run;
  };
  const spreads: string[] = [];
  for (const [at, drill] of drills.entries()) {
    const runs: RunResult[] = [];
    for (const seeded of seededRuns(drill, driver, flags)) {
      if (!signal.aborted) runs.push(await runOnce(seeded, runs.length === 0));
    }
    if (!signal.aborted) shardLog?.noteDone(at, reports.runs.slice(-runs.length));
    if (flags.seeds === undefined || runs.length === 0) continue;
    const { figures, note } = headlineOf(runs);
    spreads.push(
      "",
      withDriver(oneLine(titleOf(drill)), { driver: driver.description }),
      ...tableLines(spreadRows(runs.map((run, index) => ({ ...run, figures: figures[index] ?? [] })))),
      ...(note === undefined ? [] : [oneLine(note)]),
      ...seedLines(runs),
    );
  }
  for (const line of [...(reports.runs.length > 1 ? comparisonLines(reports) : []), ...spreads]) write(line);
  const exitCode = signal.aborted ? EXIT_CODES.error : exitCodeOf(reports.runs);
  if (json) printJson({ exitCode, index: reports.index, runs: reports.runs });
  return exitCode;
}
