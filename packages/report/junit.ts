// Writes a run as JUnit XML, in the schema of Jenkins' xUnit plugin (junit-10.xsd). GitLab shows an element's text and
// not its `message`, so each text begins with the message.
import { findingLines } from "#diagnosis/format";
import { outcomeOf } from "#judge/judge";
import type { Check } from "#record/record";
import { adviceLines, logLines, outputLines, titleOf } from "./drill-lines.ts";
import { withDriver } from "./driver-note.ts";
import { markup, type Markup } from "./markup.ts";
import type { RunResult } from "./report.ts";
import { burstLines, summaryOf } from "./summary.ts";
import { checkName, numbered } from "./wording.ts";

interface TestCase {
  readonly name: string;
  /** The time at which the case was decided. */
  readonly toMs: number;
  readonly result?: {
    readonly type: "failure" | "error" | "skipped";
    readonly message: string;
    readonly details?: readonly string[];
  };
}

/** The decision of `check`'s baseline and waivers. */
export interface JunitGate {
  readonly verdict: RunResult["verdict"];
  readonly message: string;
  readonly details: readonly string[];
  /** For each check, why it does not count against the run, if it does not. */
  readonly excuses: readonly (string | undefined)[];
}

/** The result of an inconclusive case. JUnit has no such verdict, so it is reported as skipped. */
const inconclusive = (doubts: readonly string[], details?: readonly string[]): TestCase["result"] => ({
  type: "skipped",
  message: `inconclusive: ${doubts.join("; ")}`,
  details,
});

function resultOf(check: Check, run: RunResult): TestCase["result"] {
  const outcome = outcomeOf(check, run);
  const message = `expected ${check.expected}; observed ${check.observed}`;
  if (outcome === "pass") return undefined;
  const diagnosis = [
    ...(check.diagnosis?.findings.flatMap(findingLines) ?? []),
    ...(check.logs?.flatMap(logLines) ?? []),
    ...outputLines(check),
    ...(check.advice?.flatMap(adviceLines) ?? []),
  ];
  if (outcome === "inconclusive")
    return inconclusive([check.doubt ?? [], run.doubts].flat(), [message, ...diagnosis]);
  const burstsInWindow = run.bursts.filter(({ fromMs, toMs }) => fromMs < check.toMs && toMs > check.fromMs);
  return {
    type: "failure",
    message,
    details: [check.source ?? [], diagnosis, burstLines(burstsInWindow, run)].flat(),
  };
}

function casesOf(run: RunResult): TestCase[] {
  const names = numbered(run.checks.map(checkName));
  const cases = run.checks.map((check, index) => ({
    name: names[index] ?? "",
    toMs: check.toMs,
    result: resultOf(check, run),
  }));
  const whole = { name: "runs to its end", toMs: run.toMs };
  if (run.verdict === "error")
    return [...cases, { ...whole, result: { type: "error", message: run.error ?? "" } }];
  if (cases.length > 0) return cases;
  return [{ ...whole, result: run.doubts.length > 0 ? inconclusive(run.doubts) : undefined }];
}

/** Skips the cases that the gate accepts, and adds one for the gate, which can also fail for a pass that was lost. */
function gatedCasesOf(run: RunResult, { verdict, message, details, excuses }: JunitGate): TestCase[] {
  const cases = casesOf(run).map((each, index): TestCase => {
    const [{ result }, excuse] = [each, excuses[index]];
    return result && excuse
      ? { ...each, result: { ...result, type: "skipped", message: `${excuse}: ${result.message}` } }
      : each;
  });
  if (verdict === "error") return cases;
  const results = {
    pass: undefined,
    fail: { type: "failure", message, details },
    inconclusive: inconclusive([message], details),
  } as const;
  return [...cases, { name: "passes the gate", toMs: run.toMs, result: results[verdict] }];
}

const secondsText = (ms: number): string => (Math.max(0, ms) / 1000).toFixed(3);

/** The duration of each case: the time since the case before. Checks overlap, and CI systems add up the durations. */
function durationsMsOf(cases: readonly TestCase[], run: RunResult): number[] {
  let lastMs = run.fromMs;
  return cases.map(({ toMs }, index) => {
    const fromMs = lastMs;
    lastMs = index === cases.length - 1 ? run.toMs : Math.min(Math.max(fromMs, toMs), run.toMs);
    return lastMs - fromMs;
  });
}

/** A run as JUnit XML. Runs need titles that differ, as GitLab drops all but the first case with one class and name. */
export function junitOf(run: RunResult, ownTitle = titleOf(run), gate?: JunitGate): string {
  const title = withDriver(ownTitle, run);
  const cases = gate ? gatedCasesOf(run, gate) : casesOf(run);
  const durationsMs = durationsMsOf(cases, run);
  const count = (type: string): number => cases.filter(({ result }) => result?.type === type).length;
  const totals = markup`tests="${cases.length}" failures="${count("failure")}" errors="${count("error")}"`;
  const time = secondsText(run.toMs - run.fromMs);
  const testCase = ({ name, result }: TestCase, index: number): Markup => markup`
    <testcase classname="${title}" name="${name}" time="${secondsText(durationsMs[index] ?? 0)}">${
      result &&
      markup`<${result.type} message="${result.message}">${[result.message, ...(result.details ?? [])].join("\n")}</${result.type}>`
    }</testcase>`;
  const properties = Object.entries({
    ...run.variables,
    "kubedrill.verdict": run.verdict,
    ...(gate && { "kubedrill.gate": gate.verdict }),
    ...(run.driver && { "kubedrill.driver": run.driver.name }),
    ...(run.driver?.seed !== undefined && { "kubedrill.seed": run.driver.seed }),
    ...(run.withoutFix && { "kubedrill.withoutFix": true }),
  }).map(([name, value]) => markup`<property name="${name}" value="${String(value)}"/>`);
  return markup`<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="kubedrill" ${totals} time="${time}">
  <testsuite name="${title}" ${totals} skipped="${count("skipped")}" time="${time}" timestamp="${new Date(run.fromMs).toISOString().slice(0, 19)}">
    <properties>${properties}</properties>${cases.map(testCase)}
    <system-out>${summaryOf(run)}</system-out>
  </testsuite>
</testsuites>
`.text;
}
