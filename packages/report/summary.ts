// A run's outcome as plain text, for the terminal and for JUnit.
import { formatMs } from "#base/amounts";
import { plural } from "#base/words";
import type { Window } from "#record/record";
import { oneLine, tableLines } from "#base/text";
import { COST_TITLE } from "./cost.ts";
import { driverText, standInNoticeOf } from "./driver-note.ts";
import { figureText } from "./figures.ts";
import { adviceLines } from "./drill-lines.ts";
import { burstHeadline, EXPECTED_BURST_NOTE, largestBursts, type Burst } from "./bursts.ts";
import type { RunResult } from "./report.ts";
import { REAL_IMAGES_TITLE, realImageLine } from "./real-images.ts";
import { LIVENESS_TITLE } from "./restarts.ts";
import { SIZING_TITLE, sizingNotes, sizingRows } from "./sizing.ts";
import {
  adviceIn,
  checkName,
  firstFew,
  spanText,
  tallyText,
  timeFormatterOf,
  WITHOUT_FIX_NOTE,
} from "./wording.ts";

const MAX_BURSTS = 6;
const MAX_EVIDENCE = 3;
const MAX_ITEMS = 10;

const indent = (line: string): string => `  ${line}`;

export function burstLines(bursts: readonly Burst[], run: Window): string[] {
  const time = timeFormatterOf(run);
  const shown = largestBursts(bursts, MAX_BURSTS);
  const lines = shown.flatMap((burst) => {
    const after = burst.afterStep ? `, after "${burst.afterStep.text}" at ${time(burst.afterStep.atMs)}` : "";
    return [
      oneLine(`${spanText(burst, time)} ${burstHeadline(burst)}${after}`),
      indent(`${burst.why}${burst.evidence.length > 0 ? ":" : "."}`),
      ...firstFew(burst.evidence, MAX_EVIDENCE).map((line) => indent(indent(oneLine(line)))),
      ...(burst.isExpected ? [indent(`${EXPECTED_BURST_NOTE}.`)] : []),
    ];
  });
  const hidden = bursts.length - shown.length;
  return hidden > 0 ? [...lines, `and ${plural(hidden, "smaller burst")}`] : lines;
}

export function summaryOf(run: RunResult): string {
  const section = (title: string, lines: readonly string[]): string[] =>
    lines.length === 0 ? [] : ["", title, ...lines.map(indent)];
  const list = (items: readonly string[]): string[] => firstFew(items, MAX_ITEMS).map(oneLine);
  const checks = (outcome: string): string[] =>
    run.checks
      .filter((check) => check.outcome === outcome)
      .map((check) =>
        [
          `${checkName(check)}: ${check.observed}`,
          check.doubt && `; ${check.doubt}`,
          check.source && ` (${check.source})`,
        ].join(""),
      );
  const standIns = standInNoticeOf(run);
  const driver = run.driver ? ` (${oneLine(driverText(run))})` : "";
  return [
    `${run.verdict.toUpperCase()} in ${formatMs(run.toMs - run.fromMs)}${driver}; checks: ${tallyText(run)}`,
    ...(run.withoutFix ? [indent(`${WITHOUT_FIX_NOTE}.`)] : []),
    ...(run.error?.split("\n").map(indent) ?? []),
    ...section("Why this run proves nothing", list(run.doubts)),
    ...section(LIVENESS_TITLE, list(run.livenessRestarts)),
    ...section(run.doubts.length > 0 ? "Did not hold, though inconclusive" : "Failed", list(checks("fail"))),
    ...section("Could not be judged", list(checks("inconclusive"))),
    ...section("What happened", burstLines(run.bursts, run)),
    ...section("What to change", adviceIn(run).flatMap(adviceLines)),
    ...section(
      COST_TITLE,
      run.asksForCost ? tableLines(run.costs.map((figure) => [figure.name, figureText(figure)])) : [],
    ),
    ...section("Warnings", list(run.warnings)),
    ...section(REAL_IMAGES_TITLE, list(run.realImages.map(realImageLine))),
    ...section(standIns.title, [...list(standIns.lines), ...standIns.advice.map(oneLine)]),
    ...section(
      SIZING_TITLE,
      run.sizings.length > 0
        ? [...tableLines(sizingRows(run.sizings)), ...list(sizingNotes(run.sizings))]
        : [],
    ),
  ].join("\n");
}
