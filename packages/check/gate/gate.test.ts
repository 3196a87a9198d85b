import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { drillFolder } from "#drill/file/drill-folder.fixtures";
import { readBaseline } from "./baseline.ts";
import { gateOf } from "./gate.ts";
import { aRow, aScorecard } from "./scorecard.fixtures.ts";

const gate = (before, now, more = {}) =>
  gateOf(aScorecard(now), { baseline: before && aScorecard(before), ...more });
const statusesOf = ({ cells }) => cells.map(({ scenario, status }) => `${scenario} ${status}`);

test.each([
  ["pass", "pass", undefined, "pass"],
  ["pass", "fail replicas", "worse", "fail"],
  ["pass", "untested", "worse", "fail"],
  ["pass", "skipped", "worse", "fail"],
  ["pass", "pods", "worse", "fail"],
  ["pass", "inconclusive", "undecided", "inconclusive"],
  ["fail replicas", "fail replicas", "known", "pass"],
  ["fail replicas", "fail minReplicas", "known", "pass"],
  ["fail replicas preStop", "fail preStop", "known", "pass"],
  ["fail replicas", "fail replicas preStop", "worse", "fail"],
  ["fail replicas", "inconclusive replicas", "known", "pass"],
  ["fail replicas", "inconclusive preStop", "undecided", "inconclusive"],
  ["fail replicas", "untested", "undecided", "inconclusive"],
  ["fail replicas", "skipped", "undecided", "inconclusive"],
  ["fail replicas", "pods", "worse", "fail"],
  ["fail replicas", "pass", "fixed", "pass"],
  ["untested", "untested", "known", "pass"],
  ["untested", "pass", "fixed", "pass"],
  ["untested", "fail replicas", "worse", "fail"],
  ["inconclusive", "inconclusive", "undecided", "inconclusive"],
  ["inconclusive", "pass", undefined, "pass"],
  ["inconclusive", "fail replicas", "worse", "fail"],
  ["inconclusive replicas", "fail replicas", "known", "pass"],
  ["skipped", "fail replicas", "worse", "fail"],
  ["skipped", "skipped", undefined, "pass"],
])("a cell that goes from %s to %s is %s", (before, now, status, verdict) => {
  const result = gate(aRow({ drain: before }), aRow({ drain: now }));
  expect([result.cells[0]?.status, result.verdict]).toEqual([status, verdict]);
});

test("a workload that loses its load command, and has no other load, is worse", () => {
  const before = aRow({}, { route: undefined, command: "k6" });
  expect(gate(before, aRow({ rest: "pods" }, { route: undefined })).verdict).toBe("fail");
});

test("a known cause may show in another failed cell, but not in one that passed", () => {
  const before = aRow({ rollout: "fail preStop", drain: "fail replicas" });
  const now = aRow({ rollout: "fail preStop", drain: "fail replicas preStop", spike: "fail replicas" });
  expect(statusesOf(gate(before, now))).toEqual(["rollout known", "drain known", "spike worse"]);
});

test("a workload that stops starting is one regression, and one that starts at last is none", () => {
  const down = aRow({ start: "fail image", rest: "skipped" });
  expect(statusesOf(gate(aRow(), down))).toEqual(["start worse"]);
  expect(statusesOf(gate(down, aRow({ rollout: "fail preStop" })))).toEqual(["start fixed", "rollout known"]);
  expect(gate(aRow(), aRow({ start: "inconclusive", rest: "untested" })).verdict).toBe("inconclusive");
});

test("a known failure does not hide the passes that were lost behind it", () => {
  const before = aRow({ "pod-kill": "fail replicas" });
  const now = aRow({ start: "pass", "pod-kill": "fail replicas", rest: "skipped" });
  expect(gate(before, now).verdict).toBe("inconclusive");
  const worse = aRow({ start: "pass", "pod-kill": "fail replicas image", rest: "skipped" });
  expect(statusesOf(gate(before, worse))).toEqual(["pod-kill worse"]);
});

test("an app that now answers only its probe's path is worse, and has fixed nothing", () => {
  const shallow = aRow({ spike: "skipped" }, { route: "svc/web:80/healthz", doesNoWork: true });
  const { cells } = gate(aRow({ rollout: "fail preStop", spike: "skipped" }), shallow);
  expect([...new Set(cells.map(({ status }) => status))]).toEqual(["worse"]);
  expect(gate(shallow, shallow).verdict).toBe("pass");
});

test("a workload that gets no load may mend its pods, but not stop being tried", () => {
  const row = (drain, checks) => {
    const own = aRow({ start: "untested", drain }, { route: undefined, unloaded: "it is UDP" });
    return [{ ...own, results: own.results.map((each) => ({ ...each, checks })) }];
  };
  expect(gate(row("fail replicas", [{}]), row("untested", [{}])).verdict).toBe("pass");
  expect(gate(row("fail replicas", [{}]), row("untested", [])).verdict).toBe("inconclusive");
});

test("a run that proves nothing, or did not finish, never passes", () => {
  const baseline = aScorecard(aRow({ rest: "fail replicas" }));
  const doubted = aScorecard(aRow({ rest: "inconclusive" }), { doubts: ["the proxy died"] });
  expect(gateOf(doubted, { baseline }).verdict).toBe("inconclusive");
  expect(gateOf(aScorecard([], { verdict: "error" }), { baseline })).toMatchObject({
    verdict: "error",
    removed: [],
  });
});

test.each(["untested", "fail replicas"])(
  "a run that tried nothing does not pass after one that was %s",
  (rest) => {
    expect(gate(aRow({ rest }), aRow({ rest: "untested" }))).toMatchObject({
      verdict: "inconclusive",
      cautions: [expect.stringContaining("shows nothing")],
    });
  },
);

describe("the objects", () => {
  const weak = (more) => aRow({ drain: "fail replicas" }, more);

  test("a new one is judged alone, and a removed one is only listed", () => {
    expect(gate(weak(), weak({ name: "api" }))).toMatchObject({
      verdict: "fail",
      added: ["deployment/api"],
      removed: ["deployment/web"],
    });
    expect(gate([weak(), aRow({}, { name: "api" })], weak())).toMatchObject({
      verdict: "pass",
      removed: ["deployment/api"],
    });
  });

  test("a renamed or moved one keeps its baseline, unless it could be either of two", () => {
    const renamed = (name) => weak({ name, source: "web.yaml:9" });
    expect(gate(weak(), renamed("shop"))).toMatchObject({
      verdict: "pass",
      renamed: [{ from: "deployment/web", to: "deployment/shop" }],
    });
    expect(gate(weak(), weak({ namespace: "pr-7", source: "other.yaml:1" })).verdict).toBe("pass");
    expect(gate(weak(), [renamed("a"), renamed("b")])).toMatchObject({ verdict: "fail", renamed: [] });
  });

  test("one that --only left out is not removed, and one that can no longer be tried is worse", () => {
    const other = aRow({}, { name: "api" });
    expect(gate([aRow(), other], other, { unjudged: [aRow()] })).toMatchObject({
      verdict: "pass",
      removed: [],
    });
    const notTried = [{ name: "Rollout default/web", source: "web.yaml:1", reason: "" }];
    expect(gateOf(aScorecard(other, { notTried }), { baseline: aScorecard([aRow(), other]) }).verdict).toBe(
      "fail",
    );
  });
});

test("scenarios that were left out are not compared", () => {
  const now = aScorecard(aRow({ start: "pass", rest: "skipped" }), { scenarios: ["start"] });
  expect(gateOf(now, { baseline: aScorecard(aRow()) })).toMatchObject({ verdict: "pass", cells: [] });
});

test("across drivers a failure is still compared, but nothing is fixed and a gap is undecided", () => {
  const baseline = aScorecard(aRow({ drain: "fail replicas", rollout: "fail preStop" }));
  const now = aRow({ rollout: "fail preStop", spike: "untested" });
  const result = gateOf(aScorecard(now, { driver: { name: "simulated" } }), { baseline });
  expect(statusesOf(result)).toEqual(["rollout known", "spike undecided"]);
  expect(result.cautions[0]).toContain("driver was live, and this run's is simulated");
});

test("a stand-in cannot show that the real program's failure is fixed", () => {
  const baseline = aScorecard(aRow({ spike: "fail resources" }), {
    programs: [{ image: "host:5000/web:1" }],
  });
  const result = gateOf(aScorecard(aRow(), { standIns: [{ image: "host:5000/web:2" }] }), { baseline });
  expect(result).toMatchObject({
    cells: [],
    cautions: [expect.stringContaining("A stand-in ran for host:5000/web:2")],
  });
});

test("with no baseline yet, every failure counts", () => {
  const result = gate(undefined, aRow({ drain: "fail replicas" }), { missingBaseline: "main.json" });
  expect(result).toMatchObject({
    verdict: "fail",
    cautions: [expect.stringContaining("no baseline at main.json")],
  });
});

describe("a waiver", () => {
  const waived = (cells, waiver, more) =>
    gate(undefined, aRow(cells), {
      waivers: [{ of: "web", reason: "why", source: "c:1", ...waiver }],
      ...more,
    });

  test.each([
    [{ drain: "fail replicas", spike: "untested" }, {}, "pass", []],
    [{ drain: "fail replicas", spike: "fail replicas" }, { scenarios: ["drain"] }, "fail", []],
    [{ drain: "fail replicas" }, { of: "default/deployment/web", setting: "replicas" }, "pass", []],
    [{ drain: "fail replicas preStop" }, { setting: "replicas" }, "fail", []],
    [{ drain: "untested" }, { setting: "replicas" }, "inconclusive", []],
    [{ drain: "fail preStop" }, { setting: "replicas" }, "fail", ["web fails nothing because of replicas"]],
    [{ spike: "skipped" }, {}, "pass", ["web fails nothing"]],
    [
      { drain: "fail replicas" },
      { scenarios: ["drain", "node-loss"] },
      "pass",
      ["web does not fail the node loss"],
    ],
    [{ start: "fail image", rest: "skipped" }, { scenarios: ["drain"] }, "fail", []],
    [{ drain: "fail replicas" }, { of: "wbe" }, "fail", ["there is no wbe; did you mean web?"]],
  ])("%j under %j gives %s", (cells, waiver, verdict, stale) => {
    const result = waived(cells, waiver);
    expect([result.verdict, result.staleWaivers.map(({ text }) => text)]).toEqual([verdict, stale]);
  });

  test("of a workload that --only left out is not stale", () => {
    expect(waived({}, { of: "db" }, { unjudged: [aRow({}, { name: "db" })] }).staleWaivers).toEqual([]);
  });
});

describe("a baseline's file", () => {
  const { folder, write } = drillFolder();

  test("may be missing, a folder, or saved by PowerShell", () => {
    expect(readBaseline(join(folder, "none.json"))).toBeUndefined();
    write("scorecard.json", Buffer.from(`\ufeff${JSON.stringify(aScorecard(aRow()))}`, "utf16le"));
    expect(readBaseline(folder).deployments).toHaveLength(1);
  });

  test("may be one that version 0.1.0 wrote", () => {
    const baseline = readBaseline(join(import.meta.dirname, "scorecard-0.1.0.fixtures.json"));
    const now = aRow({
      start: "untested",
      rollout: "fail lifecycle.preStop",
      "node-loss": "fail readinessProbe",
      spike: "skipped",
    });
    const result = gateOf(aScorecard(now, { ratePerSecond: 20 }), { baseline });
    expect(statusesOf(result)).toEqual([
      "start worse",
      "pod-kill fixed",
      "rollout known",
      "node-loss worse",
      "drain fixed",
    ]);
    expect(result).toMatchObject({
      added: [],
      renamed: [],
      cautions: [expect.stringContaining("version 0.1.0")],
    });
  });

  test.each([
    ["", "is empty"],
    ["<html>", "is not JSON"],
    ['{ "format": 1 }', "is not the scorecard.json"],
    [JSON.stringify(aScorecard(aRow({ drain: "good" }))), "deployments[0].results[4].outcome must be one of"],
    [JSON.stringify(aScorecard([], { verdict: "error" })), "did not finish"],
  ])("%# is refused", (text, message) => {
    expect(() => readBaseline(write("bad.json", text))).toThrow(message);
  });
});
