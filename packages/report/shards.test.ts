import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { emptyTimeline } from "#record/record";
import { testFolder } from "../../test/support/folders.ts";
import { ReportFolder } from "./report-folder.ts";
import { drillsOfShard, folderOfShard, mergedRecords, ShardLog } from "./shards.ts";

const ASSETS = { script: "", style: "" };
const DRILLS = ["a", "same", "same", "b", "c"].map((name, at) => ({ name, matrix: {}, about: `${at}` }));
const passOf = (drill) => ({
  ...{ format: 1, variables: {}, isolation: "namespaces", fromMs: 0, toMs: 1, verdict: "pass" },
  ...{ doubts: [], checks: [], warnings: [], timeline: emptyTimeline(), ...drill },
});

/** Writes a shard's reports as `run` does, for at most `limit` of its drills. */
function runShard(out, index, { limit = Infinity, settings = {} } = {}) {
  const shard = { index, count: 2 };
  const log = new ShardLog(folderOfShard(out, shard), shard, DRILLS, settings);
  const reports = new ReportFolder(folderOfShard(out, shard), ASSETS);
  for (const [at, drill] of drillsOfShard(DRILLS, shard).slice(0, limit).entries())
    log.noteDone(at, [reports.write(passOf(drill))]);
  return out;
}

const merged = (...folders) => [...mergedRecords(folders)].map(({ about, error }) => error ?? about);

test("shards from any folders give each drill once, in order", () => {
  expect(merged(runShard(testFolder(), 2), runShard(testFolder(), 1))).toEqual(["0", "1", "2", "3", "4"]);
});

test("a shard that is missing or was cut short is an error in the index and in JUnit, whatever it ran before", () => {
  const out = runShard(runShard(testFolder(), 1), 1, { limit: 2 });
  const missing = "shard 2/2 is missing";
  expect(merged(out, join(out, "absent"))).toEqual([
    "0",
    missing,
    "2",
    missing,
    "shard 1/2 ended before this drill did",
  ]);
  const reports = new ReportFolder(out, ASSETS);
  for (const record of mergedRecords([out])) reports.write(record);
  expect(readFileSync(reports.index, "utf8")).toContain("5 runs: 3 did not finish, 2 passed");
  expect(readFileSync(reports.runs[1].files.junit, "utf8")).toContain(`<error message="${missing}">`);
});

test("shards of different commands, a shard given twice, and no shard at all are refused", () => {
  const out = runShard(testFolder(), 1);
  expect(() => merged(out, runShard(testFolder(), 2, { settings: { withoutFix: true } }))).toThrow(
    "different commands",
  );
  cpSync(join(out, "shard-1-of-2"), join(out, "again"), { recursive: true });
  expect(() => merged(out)).toThrow("are both shard 1");
  expect(() => merged(testFolder())).toThrow("there are no reports");
});
