// The pieces of HTML that the reports' pages share.
import { createHash } from "node:crypto";
import type { Check, ContainerLog } from "#record/record";
import { printable } from "#base/text";
import { logTitle, MARKS } from "./drill-lines.ts";
import { burstHeadline, EXPECTED_BURST_NOTE, largestBursts } from "./bursts.ts";
import { failuresTitle } from "./charts.ts";
import type { StandInNotice } from "./driver-note.ts";
import { Markup, markup, type Content } from "./markup.ts";
import type { RunResult } from "./report.ts";
import type { RunCharts } from "./run-charts.ts";
import { firstFew, spanText, timeFormatterOf } from "./wording.ts";

/** The browser bundle, which is inlined into each page. */
export interface Assets {
  readonly script: string;
  readonly style: string;
}

/** What a page needs besides its own content. */
export interface PageFrame extends Assets {
  /** The address of the index that lists the page. */
  readonly indexLink?: string;
}

export const GENERATOR = '<meta name="generator" content="kubedrill">';
const MAX_BURSTS = 100;
const MAX_EVIDENCE = 8;
const MAX_UNFOLDED_STAND_INS = 3;

export function page(title: string, body: Content, { script, style, indexLink }: PageFrame): string {
  const hash = createHash("sha256").update(script).digest("base64");
  const policy = `default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-${hash}'`;
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
${new Markup(GENERATOR)}
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>${title} · kubedrill</title>
<style>${new Markup(style)}</style>
</head>
<body>
${indexLink !== undefined && markup`<nav><a href="${indexLink}">← Index of runs</a></nav>`}
${body}
<script>${new Markup(script)}</script>
</body>
</html>
`.text;
}

export const badge = (outcome: keyof typeof MARKS, text: string = outcome): Markup =>
  markup`<span class="badge ${outcome}">${MARKS[outcome]} ${text}</span>`;

export const logBlock = (log: ContainerLog): Markup =>
  markup`<small>${logTitle(log)}</small>${log.lines.length > 0 && markup`<pre>${log.lines.join("\n")}</pre>`}`;

export const outputBlock = ({ output, outcome }: Pick<Check, "output" | "outcome">): Content =>
  output &&
  (output.lines.length === 0
    ? markup`<small>It wrote nothing.</small>`
    : markup`<details${outcome !== "pass" && markup` open`}><summary>Output</summary><pre>${output.lines.join("\n")}</pre></details>`);

export const section = (title: string, ...content: Content[]): Markup =>
  markup`<section class="card"><h2>${title}</h2>${content}</section>\n`;

export const faint = (text: string | undefined): Content => text && markup`<p class="faint">${text}</p>`;

/** Sets what a message has in backticks as code. */
const withCode = (text: string): Content =>
  text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 === 1 ? markup`<code>${part}</code>` : part));

export const list = (items: readonly Content[]): Markup =>
  markup`<ul>${items.map((item) => markup`<li>${typeof item === "string" ? withCode(item) : item}</li>`)}</ul>`;

const noticeCard = (kind: string, title: string, content: Content): Markup =>
  markup`<section class="card notice ${kind}"><h2>${title}</h2>${content}</section>\n`;

export const notice = (kind: "error" | "inconclusive", title: string, items: readonly string[]): Content =>
  items.length > 0 && noticeCard(kind, title, list(items));

/** A long list of stand-ins is folded, so that it does not push the results off the screen. */
export function standInBlock({ title, lines, advice }: StandInNotice): Content {
  if (lines.length <= MAX_UNFOLDED_STAND_INS) return notice("inconclusive", title, [...lines, ...advice]);
  const folded = markup`<details><summary>Show the list of ${lines.length}</summary>${list(lines)}</details>`;
  return noticeCard("inconclusive", title, [folded, list(advice)]);
}

type Rows = readonly (readonly Content[])[];

/** A row of one cell, in a table of more columns, is a heading for the rows below it. */
function tableOf([heading = [], ...rows]: Rows, isStacked: boolean): Markup {
  const labels = heading.map(
    (cell) => isStacked && typeof cell === "string" && markup` data-label="${cell}"`,
  );
  const cellsOf = (row: readonly Content[]): Content =>
    row.length === 1 && heading.length > 1
      ? markup`<th colspan="${heading.length}">${row}</th>`
      : row.map((cell, at) => markup`<td${labels[at]}>${cell}</td>`);
  const body = rows.map((row) => markup`<tr>${cellsOf(row)}</tr>\n`);
  const head = heading.map((cell) => markup`<th>${cell}</th>`);
  return markup`<div class="scrolls${isStacked && " stacked"}"><table><thead><tr>${head}</tr></thead><tbody>${body}</tbody></table></div>`;
}

export const table = (rows: Rows): Markup => tableOf(rows, false);

/** A table too wide for a phone, on which each row becomes a block of labelled lines. */
export const wideTable = (rows: Rows): Markup => tableOf(rows, true);

export function burstList(run: RunResult): Markup {
  if (run.bursts.length === 0) {
    const loaded = run.figures.some(({ name }) => name === "requests");
    return markup`<p class="faint">${loaded ? "No request failed." : "No load was sent."}</p>`;
  }
  const time = timeFormatterOf(run);
  const shown = largestBursts(run.bursts, MAX_BURSTS);
  const items = shown.map((burst) => {
    const { fromMs, toMs, load, phase, isExpected, afterStep, why, evidence } = burst;
    const context = [
      phase ?? [],
      isExpected ? EXPECTED_BURST_NOTE : [],
      afterStep ? `after “${afterStep.text}” at ${time(afterStep.atMs)}` : [],
    ].flat();
    return markup`<li data-from="${fromMs}" data-to="${toMs}" data-chart="${failuresTitle(load)}"${isExpected && markup` class="expected"`}><time>${spanText(burst, time)}</time><div>
<p><strong>${burstHeadline(burst)}.</strong> ${why}.</p>
${list(firstFew(evidence, MAX_EVIDENCE))}<p class="faint">${context.join(" · ")}</p></div></li>\n`;
  });
  const hidden = run.bursts.length - shown.length;
  return markup`<ol class="bursts">${items}</ol>${hidden > 0 && markup`<p class="faint">Smaller bursts left out: ${hidden}.</p>`}`;
}

export function charts({ stack, omitted }: RunCharts): Markup {
  const data = JSON.stringify(stack, (_, value: unknown) =>
    typeof value === "string" ? printable(value) : value,
  );
  return markup`<div data-stack="${data}"><p class="faint">The charts need scripts, which this viewer does not run. Save the page and open it.</p></div>${
    omitted.length > 0 &&
    markup`<p class="faint">Left out of the charts, as they changed least: ${omitted.join(", ")}. They are in run.json.</p>`
  }`;
}

/** The charts of a run, with how to read them. Nothing if the run recorded none. */
export function timelineSection(runCharts: RunCharts, title = "Timeline"): Content {
  const { panels, shadedSpans } = runCharts.stack;
  const help = [
    "Times count from the first step.",
    shadedSpans.length > 0 && "They are real time, and in the grey bands the cluster's clock ran faster.",
    "Point at a chart for its values, or at a bar or symbol for its text.",
  ];
  return panels.length > 0 && section(title, faint(help.filter(Boolean).join(" ")), charts(runCharts));
}
