import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { drillFolder } from "#drill/file/drill-folder.fixtures";
import { readForCheck } from "#drill/manifests/manifests";
import { NameResolver } from "#drill/objects/names";
import { Redactor } from "#record/redaction/redactor";
import { junitOf } from "#report/junit";
import { aRecord } from "#report/record.fixtures";
import { reportOf, runResultOf } from "#report/report";
import { ReportFolder } from "#report/report-folder";
import { WEAK_APP } from "../../../test/charts/shop.ts";
import { gateOf } from "../gate/gate.ts";
import { gateSections } from "../gate/wording.ts";
import { anAdvice, aRow, aScorecard } from "../gate/scorecard.fixtures.ts";
import { githubAnnotations, gitlabCodeQuality } from "./annotations.ts";
import { findingsOf, placeToChange } from "./findings.ts";
import { junitGateOf } from "./junit-gate.ts";
import { asText, markdownOf } from "./markdown.ts";

const { write } = drillFolder();
const names = new NameResolver("default");

test("advice points at the field that its patch or its setting names", () => {
  const file = write("app.yaml", WEAK_APP);
  const { manifests } = readForCheck([file], names, new Redactor());
  const patched = (spec) => ({
    ...anAdvice("any"),
    patches: [{ ...anAdvice("any").patches[0], patch: { spec } }],
  });
  const advice = [
    patched({ replicas: 2 }),
    patched({ template: { spec: { containers: [{ name: "web", lifecycle: {} }] } } }),
    { ...anAdvice("readinessProbe"), patches: undefined },
    { ...anAdvice("resources.limits.cpu"), patches: undefined },
  ];
  expect(advice.map((each) => placeToChange(each, manifests, names))).toEqual(
    [7, 15, 19, 2].map((line) => `${file}:${line}`),
  );
});

test("a cause is one finding, and GitHub is not shown those that are known", () => {
  const now = aRow({
    rollout: "fail replicas",
    drain: "fail replicas",
    "node-loss": "fail spread",
    spike: "untested",
  });
  const gate = gateOf(aScorecard(now), { baseline: aScorecard(aRow({ "node-loss": "fail spread" })) });
  const findings = findingsOf(gate, [], names);
  expect(githubAnnotations(findings, (file) => `k8s/${file}`).split("\n")).toEqual([
    "::error file=k8s/web.yaml,line=1,title=deployment/web (rollout%2C drain)%3A fail::Its replicas is wrong. replicas: Change it.",
    "::error file=k8s/web.yaml,line=1,title=deployment/web (spike)%3A untested::It was pass in the baseline. It is untested.",
    "",
  ]);
  const issues = JSON.parse(gitlabCodeQuality(findings, (file) => file));
  expect(issues.map(({ severity }) => severity)).toEqual(["major", "major", "info"]);
  expect(new Set(issues.map(({ fingerprint }) => fingerprint)).size).toBe(3);
  expect(issues[0].location).toEqual({ path: "web.yaml", lines: { begin: 1 } });
});

test.each([
  [
    "known",
    { baseline: aScorecard(aRow({ drain: "fail replicas" })) },
    {},
    0,
    "known from the baseline: expected",
  ],
  ["waived", { waivers: [{ of: "web", reason: "one disk" }] }, {}, 0, "waived (one disk): expected"],
  ["new", { baseline: aScorecard(aRow()) }, {}, 2, "1 cell got worse"],
  [
    "known, beside a lost pass",
    { baseline: aScorecard(aRow({ drain: "fail replicas" })) },
    { spike: "untested" },
    1,
    "pass → untested",
  ],
])(
  "junit.xml has failures only if the gate fails, when a failure is %s",
  (_, input, more, failures, words) => {
    const gate = gateOf(aScorecard(aRow({ drain: "fail replicas", ...more })), input);
    const checks = [{ expected: "a pod", observed: "none", outcome: "fail", fromMs: 0, toMs: 1 }];
    const run = runResultOf(reportOf(aRecord({ verdict: "fail", checks })));
    const xml = junitOf(run, undefined, junitGateOf(gate, [{ target: "deployment/web", scenario: "drain" }]));
    expect(xml).toContain(`tests="2" failures="${failures}"`);
    expect(xml).toContain(words);
  },
);

test("users' text stays text in an annotation", () => {
  const text = "a,b::c%0A\r\n::add-mask::x";
  expect(
    githubAnnotations([{ level: "error", source: "<stdin>:3", title: text, message: text }], () => undefined),
  ).toBe("::error title=a%2Cb%3A%3Ac%250A %3A%3Aadd-mask%3A%3Ax::a,b::c%250A ::add-mask::x\n");
});

test.each([
  ["<img src=x> | *a* [b](c) `d`", "\\<img src=x\\> \\| \\*a\\* \\[b\\](c) \\`d\\`"],
  [
    "@team #12 :smile: https://a.test www.a.test",
    "@\u2060team \\#\u206012 \\:smile: https\\://a.test www\\.a.test",
  ],
  ["/close\n# title", "\\/close \\# title"],
])("users' text stays text in Markdown: %j", (text, escaped) => {
  expect(asText(text)).toBe(escaped);
});

test("the summary fits a comment, and a patch cannot leave its fence", () => {
  const summary = (rows, patch) => {
    const scorecard = aScorecard(rows);
    const gate = gateOf(scorecard, {});
    const [sections, findings] = [gateSections(gate), findingsOf(gate, [], names)];
    return markdownOf({
      scorecard,
      gate,
      tally: "",
      sections,
      findings,
      patches: new Map([["fix.diff", patch]]),
    });
  };
  expect(summary(aRow(), " ```\n")).toContain("````diff\n ```\n````");
  const many = Array.from({ length: 200 }, (_, at) => aRow({ rest: "fail a b c" }, { name: `web-${at}` }));
  const long = summary(many, "+ a line\n".repeat(10_000));
  expect(long.length).toBeLessThan(65_536);
  expect(long).toMatch(/^## kubedrill check: FAIL\n.*The rest is in report.html.\n$/s);
});

test("the index shows the gate's verdict, where that decides", () => {
  const folder = new ReportFolder(dirname(write("any.txt", "")), { script: "", style: "" });
  folder.write(aRecord({ verdict: "fail" }), () => "", { verdict: "pass", reason: "nothing got worse" });
  const index = readFileSync(folder.index, "utf8");
  expect(index).toContain("1 run: 1 passed");
  expect(index).toContain("nothing got worse");
});
