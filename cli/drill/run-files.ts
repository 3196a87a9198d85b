// The body of `kubedrill run`.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Clock } from "#kit/clock";
import { titleOf } from "../output/drill-lines.ts";
import { formatTable, print } from "../output/terminal.ts";
import { readDrills, type ReadOptions } from "./file/read-drill.ts";
import { formatMs } from "./judge/measurement.ts";
import { drillFilesAt, library } from "./library.ts";
import { interruption, narratedRun } from "./narrated-run.ts";
import type { RunRecord } from "./record.ts";

export interface RunFlags extends ReadOptions {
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

export async function runFiles(paths: readonly string[], flags: RunFlags, clock: Clock): Promise<number> {
  const drills = paths.flatMap(drillFilesAt).flatMap((file) => readDrills(file, flags));
  if (flags.dryRun) {
    for (const drill of drills)
      print(`${titleOf(drill)}: ${drill.manifests.length} objects, ${drill.steps.length} steps`);
    return 0;
  }
  mkdirSync(flags.out, { recursive: true });
  const signal = interruption();
  const records: RunRecord[] = [];
  for (const drill of drills) {
    if (signal.aborted) break;
    print(`${records.length > 0 ? "\n" : ""}${titleOf(drill)}`);
    const record = await narratedRun(drill, { clock, signal, write: print });
    records.push(record);
    const folder = join(
      flags.out,
      titleOf(drill)
        .replace(/[^\w=-]+/g, "-")
        .replace(/-$/, ""),
    );
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, "run.json"), JSON.stringify(record));
    print(
      [
        `\n${record.verdict.toUpperCase()} in ${formatMs(record.toMs - record.fromMs)}`,
        record.error ?? [],
        ...record.doubts,
      ]
        .flat()
        .join("\n  "),
    );
  }
  return signal.aborted ? EXIT_CODES.error : exitCodeOf(records);
}
