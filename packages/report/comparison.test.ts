import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { evaluate } from "#judge/judge";
import { SERVICE_CAUSES } from "#load/causes";
import { parseRecord } from "#record/read-record";
import { aFault, aRecordedLoad, aTimeline, speeds } from "#record/timeline.fixtures";
import { styleOfCause } from "./cause-styles.ts";
import { comparisonOf, labelsOf } from "./comparison.ts";
import { headlineOf } from "./phase-figures.ts";
import { expectsFailures } from "./phases.ts";
import { aCheck, aRecord } from "./record.fixtures.ts";
import { reportOf, runResultOf } from "./report.ts";
import { runChartsOf } from "./run-charts.ts";
import { summaryOf } from "./summary.ts";
import { runTables } from "./tables.ts";

const phases = [
  { atMs: 0, name: "broken" },
  { atMs: 10_000, name: "mended" },
];
const demonstration = aCheck("pass", {
  phase: "broken",
  toMs: 10_000,
  expected: "failed requests at least 1",
});
const aRun = (load, more = {}, timeline = {}) =>
  runResultOf(
    reportOf(aRecord({ checks: [demonstration], ...more }, { phases, loads: [load], ...timeline })),
  );
const rowOf = ({ figures }, name) => figures.find((row) => row[0] === name);

test.each([
  [{ type: "failedRequests", atLeast: 1 }, true],
  [{ type: "failedRequests", equals: 3, cause: "reset", load: "at least 0" }, true],
  [{ type: "errorRate", atLeast: 0.001, atMost: 0.5 }, true],
  [{ type: "errorRate", atLeast: 0, atMost: 0.5 }, false],
  [{ type: "errorRate", atMost: 0.5, load: "from 1" }, false],
  [{ type: "failedRequests", equals: 0 }, false],
  [{ type: "restarts", atLeast: 1, of: "deploy/web" }, true],
  [{ type: "oomKills", equals: 1 }, true],
  [{ type: "restarts", atMost: 1 }, false],
  [{ type: "nodes", atLeast: 1 }, false],
])("whether %j means its phase to fail is read from the judge's words", (expectation, wanted) => {
  const input = { timeline: aTimeline(), window: { fromMs: 0, toMs: 1 } };
  expect(expectsFailures([evaluate(expectation, input)])).toBe(wanted);
});

test("a phase whose requests must survive its restarts is not meant to fail", () => {
  expect(
    expectsFailures([{ expected: "restarts at least 1" }, { expected: "failed requests at most 0" }]),
  ).toBe(false);
});

test("a phase that is meant to fail does not give the fixed run the worse error rate", () => {
  const unfixed = aRun(aRecordedLoad(20, { 1: 10, 12: 20 }));
  const fixed = aRun(aRecordedLoad(20, { 1: 90 }));
  const comparison = comparisonOf(unfixed, fixed);
  expect(rowOf(comparison, "error rate")).toEqual(["error rate", "2%", "0%", "-2 points"]);
  expect(comparison.note).toContain(
    `cover only the phase "mended", as the drill expects failures in the phase "broken"`,
  );
  expect(comparison.phases.map(({ title, rows }) => [title, ...rows[2]])).toEqual([
    ["broken (meant to fail)", "error rate", "1%", "9%", "+8 points"],
    ["mended", "error rate", "2%", "0%", "-2 points"],
  ]);
  expect(fixed.figures).toContainEqual({ name: "failed", value: 90, unit: "count" });
  expect(summaryOf(fixed)).toContain("The drill expects failures in this phase.");
});

test("its outage counts neither in the least available pods, nor in a matrix", () => {
  const faults = [aFault(2, "pause", "n1"), aFault(5, "resume", "n1")];
  const run = aRun(aRecordedLoad(20, { 1: 90 }), { matrix: { n: 1 }, variables: { n: 1 } }, { faults });
  expect(run.figures).toContainEqual({ name: "least available", value: 1, unit: "count" });
  const [{ rows, note }] = runTables([run]);
  expect(rows[1].slice(0, 5)).toEqual(["pass", "1", "0%", "9.98ms", "2"]);
  expect(note).toContain("broken");
});

test("nor does the part of the outage that lasts into the repair", () => {
  const load = aRecordedLoad(20, { 1: 90 });
  load.seconds.splice(10, 5);
  const timeline = {
    phases: [phases[0], { atMs: 10_000, name: "repair" }, { atMs: 15_000, name: "mended" }],
    faults: [aFault(2, "pause", "n1"), aFault(12, "resume", "n1")],
  };
  const { figures, note } = headlineOf([aRun(load, {}, timeline)]);
  expect(figures[0]).toContainEqual({ name: "least available", value: 2, unit: "count" });
  expect(note).toContain(`only the phase "mended",`);
});

test("a run that ended in that phase has no error rate to set against the other's", () => {
  const comparison = comparisonOf(aRun(aRecordedLoad(10, { 1: 10 })), aRun(aRecordedLoad(20, { 1: 10 })));
  expect(rowOf(comparison, "error rate")).toEqual(["error rate", "–", "0%", ""]);
  expect(comparison.cautions.join()).toContain("different phases");
});

test("a run with no such phase is counted whole, and the note says so", () => {
  const comparison = comparisonOf(
    aRun(aRecordedLoad(20, { 1: 20 }), { checks: [] }),
    aRun(aRecordedLoad(20, { 1: 90 })),
  );
  expect(rowOf(comparison, "error rate")).toEqual(["error rate", "1%", "0%", "-1 points"]);
  expect(comparison.note).toContain("A run with no such phase is counted whole");
});

test("runs with no other requests are compared whole", () => {
  const comparison = comparisonOf(aRun(aRecordedLoad(10, { 1: 10 })), aRun(aRecordedLoad(10, { 1: 50 })));
  expect([rowOf(comparison, "error rate"), comparison.note]).toEqual([
    ["error rate", "1%", "5%", "+4 points"],
    undefined,
  ]);
});

test("in a run.json of the first release, the phase that is meant to fail is found too", () => {
  const bytes = gunzipSync(readFileSync(new URL("format-1.json.gz", import.meta.url)));
  const { figures, note } = headlineOf([reportOf(parseRecord(bytes, "run.json"))]);
  expect(figures[0].slice(0, 2).map(({ value }) => value)).toEqual([460, 0]);
  expect(note).toContain("With no preStop hook");
});

test("a fast-forward shows in the comparison and in the table of runs", () => {
  const [real, fast] = [{}, { speeds: speeds({ 0: 18 }) }].map((timeline) =>
    aRun(aRecordedLoad(20), {}, timeline),
  );
  expect(rowOf(comparisonOf(real, fast), "cluster time")).toEqual(["cluster time", "20s", "6m", ""]);
  expect(runTables([fast])[0].rows[1][2]).toBe("20s, or 6m of cluster time");
});

test.each([
  ["before/node-loss", "after/node-loss/run.json", "A (before)", "B (after)"],
  ["out/hpa-n=1", "./out/hpa-n=2/", "A (hpa-n=1)", "B (hpa-n=2)"],
  ["out/web", "out/old/web", "A (web)", "B (old/web)"],
  ["/a/one.json", "/a/one.json", "A (one.json)", "B (one.json)"],
])("%s and %s are named by what differs", (first, second, ...labels) => {
  expect(labelsOf([first, second])).toEqual(labels);
});

test("a cause looks the same whichever failed most, and unlike any other cause", () => {
  const looksIn = (refused) => {
    const load = aRecordedLoad(20, { 1: 10, 2: refused });
    load.seconds[2].failures[0].cause = "refused";
    const { panels } = runChartsOf(aRecord({}, { loads: [load] })).stack;
    return panels.find(({ title }) => title.startsWith("Failures")).series.map(({ points, ...look }) => look);
  };
  expect(looksIn(1)).toEqual(looksIn(99));
  const causes = [
    ...SERVICE_CAUSES,
    "overloaded",
    "hollow",
    "proxy-down",
    "ingress-down",
    "of a later release",
  ];
  expect(new Set(causes.map((cause) => JSON.stringify(styleOfCause(cause)))).size).toBe(causes.length);
});
