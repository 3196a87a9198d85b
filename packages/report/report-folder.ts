import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { RunRecord } from "#record/record";
import { titleOf } from "./drill-lines.ts";
import { readAssets } from "./assets.ts";
import { folderNameFor } from "./folder-name.ts";
import { junitOf } from "./junit.ts";
import { GENERATOR, type Assets } from "./page-parts.ts";
import { indexPage, runPage } from "./pages.ts";
import { RECORD_FILE } from "#record/format";
import { runResultOf, reportOf, type RunResult } from "./report.ts";
import { numbered } from "./wording.ts";

export const PAGE_FILE = "report.html";

type GateResult = Required<Pick<RunResult, "verdict" | "reason">>;

interface WrittenRun extends RunResult {
  readonly gate?: GateResult;
  readonly files: { readonly record: string; readonly junit: string; readonly page: string };
}

/** The output folder of one command: a folder for each run, and an index of them. */
export class ReportFolder {
  readonly runs: WrittenRun[] = [];
  readonly index: string;
  private readonly names: string[] = [];

  /** Fails at once if the folder cannot be made, rather than after the first drill. */
  constructor(
    private readonly path: string,
    private readonly assets: Assets = readAssets(),
  ) {
    mkdirSync(path, { recursive: true });
    const index = join(path, "index.html");
    const isUsersFile = existsSync(index) && !readFileSync(index, "utf8").includes(GENERATOR);
    this.index = isUsersFile ? join(path, "kubedrill-index.html") : index;
  }

  /** Writes all of a run's reports, and rewrites the index. `gate` is what decides the exit code, if the run does not. */
  write(record: RunRecord, pageOf = runPage, gate?: GateResult): WrittenRun {
    const name = folderNameFor(record, this.path, this.names);
    const folder = join(this.path, name);
    const files = {
      record: join(folder, RECORD_FILE),
      junit: join(folder, "junit.xml"),
      page: join(folder, PAGE_FILE),
    };
    mkdirSync(folder, { recursive: true });
    // The record is written first, as the other files can be made again from it.
    writeFileSync(files.record, JSON.stringify(record));
    const report = reportOf(record);
    const run = { ...runResultOf(report), files, gate };
    writeFileSync(files.junit, junitOf(run, numbered([...this.runs, run].map(titleOf)).at(-1)));
    writeFileSync(files.page, pageOf(report, { ...this.assets, indexLink: `../${basename(this.index)}` }));
    this.runs.push(run);
    this.names.push(name);
    const linked = this.runs.map((each, at) => ({
      ...each,
      ...each.gate,
      link: `${encodeURI(this.names[at] ?? "")}/${PAGE_FILE}`,
    }));
    writeFileSync(this.index, indexPage(linked, this.assets));
    return run;
  }
}
