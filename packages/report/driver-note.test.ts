import { expect, test } from "vitest";
import { aRecordedPod } from "#record/timeline.fixtures";
import { junitOf } from "./junit.ts";
import { comparisonPage } from "./comparison-page.ts";
import { indexPage, runPage } from "./pages.ts";
import { aRecord, usage } from "./record.fixtures.ts";
import { reportOf, runResultOf } from "./report.ts";
import { seedLines, spreadRows } from "./spread.ts";
import { summaryOf } from "./summary.ts";
import { comparisonOf } from "./comparison.ts";
import { runTables } from "./tables.ts";

const ASSETS = { script: "", style: "" };
const simulated = (profile, seed = 7) =>
  reportOf(
    aRecord(
      { driver: { name: "simulated", seed } },
      { pods: [aRecordedPod("a", "n1", { 0: "ready" }, { profile, usage: usage(3) })] },
    ),
  );

test("every output says that the run was simulated, and names the profile and its source", () => {
  const report = simulated({ cpuPerRequest: "5ms", measured: "on Tuesday" });
  const run = runResultOf(report);
  const outputs = [
    summaryOf(run),
    junitOf(run),
    runPage(report, ASSETS),
    indexPage([{ ...run, link: "" }], ASSETS),
    comparisonPage(
      ["A", "B"].map((label) => ({ report, label, path: "" })),
      comparisonOf(run, run),
      ASSETS,
    ),
  ];
  for (const text of outputs) {
    expect(text).toMatch(/simulated/);
    expect(text).toContain("cpuPerRequest=5ms (measured: on Tuesday)");
    expect(text).not.toMatch(/--pull|says nothing of capacity/);
  }
  expect(junitOf(run)).toContain('classname="drill [simulated]"');
  expect(runTables([run])[0].rows[1]).toContain("drill [simulated]");
});

test("a default profile is said to tell nothing of capacity", () => {
  expect(summaryOf(runResultOf(simulated({ startup: "3s" })))).toMatch(
    /\(not measured\)[^]*says nothing of capacity/,
  );
});

test("a comparison warns of different drivers, and of different seeds", () => {
  const [one, other, live] = [simulated({}), simulated({}, 8), reportOf(aRecord())].map(runResultOf);
  expect(comparisonOf(live, one).cautions).toContain(
    "A was live and B simulated, which may alone explain a difference",
  );
  expect(comparisonOf(one, other).cautions.join()).toContain("their seeds differ");
});

test("the spread gives each figure's range, and the seeds to repeat", () => {
  const runs = [30, 10, 20].map((value, at) => ({
    verdict: ["pass", "inconclusive", "fail"][at],
    driver: { name: "simulated", seed: at + 1 },
    figures: [
      { name: "p99 latency", value, unit: "ms" },
      ...(at === 0 ? [{ name: "failed", value: 3, unit: "count" }] : []),
    ],
  }));
  expect(spreadRows(runs).slice(1)).toEqual([
    ["p99 latency", "10ms", "20ms", "30ms"],
    ["failed (in 1 run)", "3", "3", "3"],
  ]);
  expect(seedLines(runs)).toEqual([
    "1 of 3 failed: seed 3.",
    "1 of 3 could not be judged: seed 2.",
    "To repeat one exactly, run the same command with `--seed 3` in place of `--seeds`.",
  ]);
  expect(seedLines(runs.slice(0, 1))).toEqual(["Every seed passed."]);
});
