import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { aFault, aRecordedLoad, aRecordedPod, speeds } from "#record/timeline.fixtures";
import { junitOf } from "./junit.ts";
import { logOf, shortened } from "./log.ts";
import { runPage } from "./pages.ts";
import { parseRecord, readRecord } from "#record/read-record";
import { emptyTimeline } from "#record/record";
import { aCheck, aRecord, usage } from "./record.fixtures.ts";
import { runResultOf, reportOf } from "./report.ts";
import { ReportFolder } from "./report-folder.ts";
import { runChartsOf, onOneScale } from "./run-charts.ts";
import { summaryOf } from "./summary.ts";
import { comparisonOf } from "./comparison.ts";
import { runTables } from "./tables.ts";

const aRunResult = (more, timeline) => runResultOf(reportOf(aRecord(more, timeline)));
const lostNode = { loads: [aRecordedLoad(20, { 5: 40 })], faults: [aFault(5, "kill", "n1")] };
const mixed = [aCheck("pass"), aCheck("fail"), aCheck("inconclusive", { doubt: "too near" })];
const panel = ({ stack }, title) => stack.panels.find((each) => each.title.startsWith(title));

test.each([
  ["each check counts as it came out", { verdict: "fail", checks: mixed }, [3, 1, 0, 1]],
  [
    "a doubted run neither passes nor fails",
    { verdict: "inconclusive", checks: mixed, doubts: ["busy"] },
    [3, 0, 0, 3],
  ],
  [
    "a doubted run with no checks does not pass",
    { verdict: "inconclusive", checks: [], doubts: ["busy"] },
    [1, 0, 0, 1],
  ],
  ["an unfinished run is an error", { verdict: "error", error: "interrupted" }, [2, 0, 1, 0]],
])("in JUnit, %s", (_, record, [tests, failures, errors, skipped]) => {
  const xml = junitOf(aRunResult(record));
  expect(xml).toContain(`tests="${tests}" failures="${failures}" errors="${errors}" skipped="${skipped}"`);
  const counts = ["testcase", "failure", "error", "skipped"].map((tag) => xml.split(`<${tag} `).length - 1);
  expect(counts).toEqual([tests, failures, errors, skipped]);
});

test("in JUnit, each result says in its text what happened, since GitLab shows no more", () => {
  const xml = junitOf(aRunResult({ verdict: "error", error: "interrupted", checks: mixed }));
  const textOf = (tag) => new RegExp(`<${tag} [^>]*>([^<]*)`).exec(xml)[1].split("&#10;");
  expect(["failure", "skipped", "error"].map(textOf)).toEqual([
    ["expected error rate at most 1%; observed 2%"],
    ["inconclusive: too near", "expected error rate at most 1%; observed 2%"],
    ["interrupted"],
  ]);
});

test("JUnit has only the attributes that Jenkins allows, and its cases' times add up to the run's", () => {
  const checks = [aCheck("pass", { toMs: 5000 }), aCheck("fail", { toMs: 4000 }), aCheck("pass")];
  const xml = junitOf(aRunResult({ checks }));
  const attributesOf = (tag) => new RegExp(`<${tag} [^>]*>`).exec(xml)[0].match(/\w+(?==")/g);
  expect(["testsuites", "testsuite", "testcase"].map(attributesOf)).toEqual([
    ["name", "tests", "failures", "errors", "time"],
    ["name", "tests", "failures", "errors", "skipped", "time", "timestamp"],
    ["classname", "name", "time"],
  ]);
  expect(xml.match(/(?<=<testcase .*time=")[\d.]+/g)).toEqual(["5.000", "0.000", "15.000"]);
});

test("the summary ties failures to their cause, and keeps a user's text on its line", () => {
  const record = {
    verdict: "fail",
    checks: [aCheck("fail", { source: "d.yaml:9" })],
    warnings: ["odd\nPASS in 1s"],
  };
  expect(summaryOf(aRunResult(record, lostNode))).toBe(`FAIL in 20s; checks: 1 failed

Failed
  error rate at most 1%: 2% (d.yaml:9)

What happened
  0:05 40 requests to svc/web failed (40 timeout)
    They went to pods on a node that was down:
      n1 was killed at 0:05; the cluster had not marked it NotReady

Warnings
  odd PASS in 1s

Stand-ins ran in place of these images, so the results are not those of your app
  web (deployment/web app): it ended before its profile was read
  To use the real image, run \`kubedrill image pull web\`.`);
});

test("a matrix is tabulated apart from other runs", () => {
  const of = (replicas) => ({ matrix: { replicas }, variables: { replicas } });
  const failed = { ...of(1), verdict: "fail", checks: [aCheck("fail")] };
  const [others, matrix] = runTables([
    aRunResult(failed, lostNode),
    aRunResult({ name: "other" }),
    aRunResult(of(2)),
  ]);
  expect(others.rows[1]).toEqual(["pass", "other", "20s", "1 passed", ""]);
  expect(matrix.rows).toEqual([
    [
      "verdict",
      "replicas",
      "error rate",
      "p99 latency",
      "least available",
      "most replicas",
      "restarts",
      "why",
    ],
    ["fail", "1", "2%", "5s", "1", "2", "0", "expected error rate at most 1%"],
    ["pass", "2", "0%", "9.98ms", "2", "2", "0", ""],
  ]);
});

test.each([
  [{ verdict: "error", error: "interrupted", doubts: ["busy"] }, "interrupted"],
  [{ verdict: "inconclusive", checks: mixed, doubts: ["busy"] }, "busy"],
  [{ verdict: "inconclusive", checks: mixed.slice(2) }, "too near"],
])("a table says what kept run %# from passing", (record, why) => {
  expect(runTables([aRunResult(record)])[0].rows[1].at(-1)).toBe(why);
});

test("a comparison gives changes, leaves out what was not measured, and cautions", () => {
  const { figures, checks, cautions } = comparisonOf(
    aRunResult({ doubts: ["busy"] }, lostNode),
    aRunResult({ checks: [] }),
  );
  expect(figures).toContainEqual(["error rate", "2%", "0%", "-2 points"]);
  expect(checks[1]).toEqual(["error rate at most 1%", "? 2%", "–"]);
  expect(cautions[0]).toBe("A proves nothing: busy");
  expect(comparisonOf(aRunResult(), aRunResult({}, { loads: [] })).figures).toContainEqual([
    "failed",
    "0",
    "–",
    "",
  ]);
});

test("the charts show a dead node's pod, fast-forwards and usage between readings", () => {
  const pods = [
    aRecordedPod(
      "a",
      "n1",
      { 0: "ready" },
      { usage: usage(4, (at) => ({ atMs: 1200 + at * 1000, cpuMillis: at < 2 ? 50 : 70 })) },
    ),
  ];
  const charts = runChartsOf(aRecord({}, { ...lostNode, pods, speeds: speeds({ 0: 1, 8: 30, 12: 1 }) }));
  expect(charts.stack.shadedSpans).toEqual([
    { fromMs: 8000, toMs: 12_000, label: "30× fast-forward: 2m of cluster time" },
  ]);
  expect(panel(charts, "Pods").rows[0].segments).toMatchObject([
    { toMs: 5000, tone: "good" },
    { fromMs: 5000, toMs: 20_000, tone: "bad" },
  ]);
  expect(panel(charts, "CPU (stand-in)").series[0].points).toEqual([
    [0, 50],
    [2000, 70],
    [4000, null],
  ]);
  expect(panel(charts, "Failures").series).toMatchObject([
    {
      label: "timeout",
      points: [
        [0, 0],
        [5000, 40],
        [6000, 0],
        [20_000, null],
      ],
    },
  ]);
});

test("of too many pods, the charts keep those that failed requests, and say what they left out", () => {
  const pods = [...Array.from({ length: 250 }, (_, at) => `p${at}`), "a"].map((name) =>
    aRecordedPod(name, "n1", { 0: "ready" }),
  );
  const charts = runChartsOf(aRecord({}, { ...lostNode, pods }));
  expect(charts.omitted).toEqual(["51 pods"]);
  expect(panel(charts, "Pods").rows.at(-1).label).toBe("a");
});

test("the charts of two runs get the same axes", () => {
  const runs = onOneScale([aRecord({}, lostNode), aRecord({ toMs: 5000 })].map(runChartsOf));
  expect(runs.map(({ stack }) => stack.span.toMs)).toEqual([20_000, 20_000]);
  expect(panel(runs[1], "Latency").minAxisTop).toBeGreaterThan(4900);
  expect(panel(runs[1], "Replicas").series[0].points.at(-1)).toEqual([5000, null]);
});

test("runs get folders of their own inside the one named, and a user's index is left alone", ({
  onTestFinished,
}) => {
  const out = mkdtempSync(join(tmpdir(), "kubedrill-reports-"));
  onTestFinished(() => rmSync(out, { recursive: true }));
  writeFileSync(join(out, "index.html"), "mine");
  const folder = new ReportFolder(out, { script: "", style: "" });
  const names = ["a b", "a/b", "A-B", "a-b-2", "../..", "負荷", "x".repeat(300)];
  const files = names.map((name) => folder.write(aRecord({ name })).files.record);
  expect(files.map((file) => relative(out, join(file, "..")))).toEqual([
    "a-b",
    "a-b-2",
    "A-B-3",
    "a-b-2-2",
    "run",
    "負荷",
    "x".repeat(100),
  ]);
  expect(files.map((file) => readRecord(join(file, "..")).name)).toEqual(names);
  expect(readFileSync(join(out, "index.html"), "utf8")).toBe("mine");
  expect(existsSync(folder.index)).toBe(true);
  expect(readFileSync(folder.runs[0].files.page, "utf8")).toContain('href="../kubedrill-index.html"');
  expect(() => readRecord(out)).toThrow("holds no run.json");
});

test("a later command overwrites only the reports of the same drill", ({ onTestFinished }) => {
  const out = mkdtempSync(join(tmpdir(), "kubedrill-reports-"));
  onTestFinished(() => rmSync(out, { recursive: true }));
  writeFileSync(join(out, "notes"), "mine");
  const command = (name) => new ReportFolder(out, { script: "", style: "" }).write(aRecord({ name }));
  const folders = {
    負荷試験: "負荷試験",
    "отказ узла": "отказ-узла",
    "Отказ узла": "Отказ-узла-2",
    "🔥": "run",
    "💥": "run-2",
    "caf\u00e9": "caf\u00e9",
    "cafe\u0301": "caf\u00e9-2",
    notes: "notes-2",
    [`${"試".repeat(200)}a`]: "試".repeat(33),
    [`${"試".repeat(200)}b`]: `${"試".repeat(33)}-2`,
  };
  for (const [name, folder] of [...Object.entries(folders), ...Object.entries(folders).reverse()])
    expect(command(name).files.record).toBe(join(out, folder, "run.json"));
  expect(Object.values(folders).map((folder) => readRecord(join(out, folder)).name)).toEqual(
    Object.keys(folders),
  );
  expect(readFileSync(join(out, "index.html"), "utf8")).toContain(
    `href="${encodeURI("負荷試験")}/report.html"`,
  );
});

test("runs of one name are different classes in JUnit, as GitLab drops a case that repeats", ({
  onTestFinished,
}) => {
  const out = mkdtempSync(join(tmpdir(), "kubedrill-reports-"));
  onTestFinished(() => rmSync(out, { recursive: true }));
  const folder = new ReportFolder(out, { script: "", style: "" });
  const classOf = ({ files }) => /classname="(.*?)"/.exec(readFileSync(files.junit, "utf8"))[1];
  expect([aRecord(), aRecord()].map((record) => classOf(folder.write(record)))).toEqual([
    "drill",
    "drill #2",
  ]);
});

const whole = JSON.stringify(aRecord());
test.each([
  ["cut short", whole.slice(0, 200), "run.json is damaged, or is not a run.json"],
  ["empty", "", "run.json is damaged"],
  ["something else", "[1]", "is not the run.json of a drill"],
  ["newer", '{"format": 2}', "has format 2, and this kubedrill reads only 1"],
  [
    "wrong within",
    whole.replace('"sent":100', '"sent":"x"'),
    "timeline.loads[0].seconds[0].sent must be a number",
  ],
])("a record that is %s is refused, with the reason", (_, text, message) => {
  expect(() => parseRecord(Buffer.from(text), "run.json")).toThrow(message);
});

test("a summary leads with the restarts that liveness caused, and ends with each piece of advice once", () => {
  const advice = [
    { of: "deployment/web", because: "It has one pod", setting: "replicas", change: "Raise it." },
  ];
  const pods = [
    aRecordedPod(
      "a",
      "n1",
      { 0: "ready" },
      { restartsAtMs: [9000], exits: [{ atMs: 9000, reason: "Error", exitCode: 137 }] },
    ),
  ];
  const events = [
    { atMs: 7000, about: "default/pod/a", reason: "Unhealthy", message: "Liveness probe failed: timed out" },
    {
      atMs: 8000,
      about: "default/pod/a",
      reason: "Killing",
      message: "Container app failed liveness probe, will be restarted",
    },
  ];
  const summary = summaryOf(
    aRunResult(
      { verdict: "fail", checks: [aCheck("fail", { advice }), aCheck("fail", { advice })] },
      { pods, events },
    ),
  );
  expect(summary.split("\n").slice(2, 4)).toEqual([
    "A liveness probe caused restarts",
    "  container app of deployment/web was restarted 1 time, first at 0:09; Liveness probe failed: timed out",
  ]);
  expect(summary.split("→ replicas: Raise it.")).toHaveLength(2);
});

test("every form of a report says that the fix was left out", () => {
  const [record, assets] = [aRecord({ withoutFix: true }), { script: "", style: "" }];
  const run = runResultOf(reportOf(record));
  for (const text of [summaryOf(run), junitOf(run), runPage(reportOf(record), assets)])
    expect(text).toContain("The fix was left out");
  expect(comparisonOf(run, aRunResult()).cautions).toContain("A ran with its fix left out");
  expect(summaryOf(aRunResult())).not.toContain("fix");
});

test("the figure for least available pods does not count a workload's start-up", () => {
  const pods = ["a", "b"].map((name) => aRecordedPod(name, "n1", { 0: "starting", 3: "ready" }));
  expect(aRunResult({}, { pods }).figures).toContainEqual({
    name: "least available",
    value: 2,
    unit: "count",
  });
});

test.each([
  ["a run that served requests", "fail", 0, 1],
  ["an inconclusive run", "inconclusive", 0, 0],
  ["an unfinished run", "error", 0, 0],
  ["a server that answered only errors", "fail", 100, 0],
])("sizes from %s", (_, verdict, failed, count) => {
  const pods = [
    {
      ...aRecordedPod("a", "n1", { 0: "ready" }, { program: "own", usage: usage(20) }),
      services: ["default/service/web"],
    },
  ];
  const loads = [{ ...aRecordedLoad(20), pods: [{ pod: "a", requests: 100, failed }] }];
  expect(aRunResult({ verdict }, { pods, loads }).sizings).toHaveLength(count);
});

test("a run.json of the first release opens whole, and is explained as it was", () => {
  const bytes = gunzipSync(readFileSync(new URL("format-1.json.gz", import.meta.url)));
  const record = parseRecord(bytes, "run.json");
  expect(record).toMatchObject(JSON.parse(bytes.toString()));
  expect(reportOf(record).bursts[0].why).toBe("They went to pods that were shutting down");
  expect(runPage(reportOf(record), { script: "", style: "" })).toContain("rollout-drops-requests");
});

test("the page counts what an API fault struck, by pod", () => {
  const hits = [
    { peer: "pod/a", count: 2 },
    { peer: "pod/b", count: 5 },
  ];
  const rule = {
    id: 1,
    enforcer: "api",
    verb: "reject",
    target: "sa/app",
    amount: 1,
    options: {},
    fromMs: 0,
    hits,
  };
  const page = runPage(reportOf(aRecord({}, { rules: [rule] })), { script: "", style: "" });
  expect(page).toMatch(/What the faults struck.*reject sa\/app.*7 requests.*pod\/b: 5, pod\/a: 2/s);
});

const aPass = (second, current, proposed, desired, more = {}) => ({
  ...{
    atMs: second * 1000,
    namespace: "default",
    name: "web",
    current,
    proposed,
    stabilized: proposed,
    desired,
  },
  metrics: [
    {
      ...{ metric: "cpu", target: { type: "Utilization", averageUtilization: 50 }, replicas: proposed },
      ...{
        usage: { averageUtilization: (50 * proposed) / current },
        ratio: proposed / current,
        times: current,
      },
    },
  ],
  ...more,
});

test("the log and the charts give each new decision not to scale, with its arithmetic", () => {
  const capped = { limitedBy: "TooManyReplicas" };
  const decisions = [aPass(1, 2, 2, 2), aPass(2, 2, 2, 2), aPass(3, 2, 8, 4, capped)];
  decisions.push(...[4, 5, 6].map((second) => aPass(second, 4, 8, 4, capped)));
  const record = aRecord({}, { decisions });
  expect(logOf(record).map(({ atMs, text }) => [atMs, ...text.split("\n")])).toEqual([
    [
      1000,
      "stays at 2: 50% against a target of 50%",
      "cpu: 50% ÷ target 50% = 1; ceil(1 × 2) = 2",
      "each pass until 0:02 came to the same result",
    ],
    [
      3000,
      "2 → 4: 8 proposed, capped by maxReplicas",
      "cpu: 200% ÷ target 50% = 4; ceil(4 × 2) = 8",
      "capped by maxReplicas: 4",
    ],
    [
      4000,
      "stays at 4: 8 proposed, capped by maxReplicas",
      "cpu: 100% ÷ target 50% = 2; ceil(2 × 4) = 8",
      "capped by maxReplicas: 4",
      "each pass until 0:06 came to the same result",
    ],
  ]);
  expect(panel(runChartsOf(record), "Drill").rows[0].marks).toMatchObject([
    { atMs: 1000, symbol: "◇", details: ["cpu: 50% ÷ target 50% = 1; ceil(1 × 2) = 2"] },
    { atMs: 3000, symbol: "▲" },
    { atMs: 4000, symbol: "◇", tone: "warn" },
  ]);
  expect(shortened(logOf(record), 2).map(({ atMs }) => atMs)).toEqual([1000, 3000]);
});

test("pods of one name in two namespaces can be told apart in the charts", () => {
  const pods = ["eu", "us"].map((namespace) => ({
    ...aRecordedPod("db-0", "n1", { 0: "ready" }),
    id: `${namespace}/pod/db-0`,
  }));
  expect(panel(runChartsOf(aRecord({}, { pods })), "Pods").rows.map(({ label }) => label)).toEqual([
    "eu/db-0",
    "us/db-0",
  ]);
});

const pageOf = (more, timeline) => runPage(reportOf(aRecord(more, timeline)), { script: "", style: "" });
const manyWorkloads = (least) => ({
  workloads: Array.from({ length: 12 }, (_, at) => ({
    id: `default/deployment/w${at}`,
    desired: [{ atMs: 0, replicas: at === 11 ? least : 1 }],
  })),
});

test("a page has every figure, however many workloads there are", () => {
  const page = pageOf({}, manyWorkloads(7));
  expect(page).toContain("<dt>OOM kills</dt>");
  expect(page).toContain("<td>deployment/w11</td><td>0</td><td>7</td>");
});

test("a matrix has columns only for the workloads that differ, and a row for a run that never began", () => {
  const runs = [1, 2].map((n) =>
    aRunResult({ file: "d.yaml", matrix: { n }, variables: { n } }, manyWorkloads(n)),
  );
  const missing = aRunResult(
    { matrix: { n: 3 }, variables: { n: 3 }, toMs: 0, verdict: "error", error: "missing" },
    emptyTimeline(),
  );
  const [{ rows }, ...others] = runTables([...runs, missing]);
  expect(rows[0]).toEqual([
    "verdict",
    "n",
    "error rate",
    "p99 latency",
    "most replicas of deployment/w11",
    "restarts",
    "why",
  ]);
  expect([rows[3], others]).toEqual([["error", "3", "–", "–", "–", "–", "missing"], []]);
});

test("a table gives only the first reasons of a run with many", () => {
  const checks = ["a", "a", "b", "c", "d"].map((expected) => aCheck("fail", { expected, phase: "rollout" }));
  expect(runTables([aRunResult({ verdict: "fail", checks })])[0].rows[1].at(-1)).toBe(
    "expected a; expected b; and 2 more",
  );
});

test("the page of a run that never began gives no date and no figure", () => {
  expect(pageOf({ toMs: 0, verdict: "error", error: "missing", checks: [] }, emptyTimeline())).not.toMatch(
    /1970|<dd>|Timeline|No load/,
  );
});

test.each([
  [{ verdict: "fail", checks: mixed }, /1 of 3 checks failed.*Expected error rate at most 1%, but saw 2%/],
  [
    { verdict: "inconclusive", checks: mixed.slice(2) },
    /Nothing failed, but 1 of 1 check could not be judged.*too near/,
  ],
  [{ checks: [] }, /Nothing was checked/],
])("a page leads with the reason for verdict %#", (record, reason) => {
  expect(pageOf(record).split("<dl")[0]).toMatch(reason);
});
