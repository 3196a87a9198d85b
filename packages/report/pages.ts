// The three pages: a run, an index of runs, and two runs side by side.
import { formatMs } from "#base/amounts";
import { groupBy } from "#base/collections";
import { plural } from "#base/words";
import type { Finding } from "#diagnosis/finding";
import { outcomeOf } from "#judge/judge";
import { clusterMs } from "#judge/fast-forward";
import { isSimulated, type Advice, type RunRecord } from "#record/record";
import { COST_TITLE, costRowsOf } from "./cost.ts";
import { titleOf, variablesText } from "./drill-lines.ts";
import { driverText, standInNoticeOf, withDriver, type StandInNotice } from "./driver-note.ts";
import { FAULT_COUNTS_TITLE, faultCountRows } from "./fault-counts.ts";
import { figureText, type Figure } from "./figures.ts";
import { detailLines, DETAILS_TITLE, MIX_TITLE, mixRows } from "./load-results.ts";
import { logOf, shortened } from "./log.ts";
import { markup, type Content, type Markup } from "./markup.ts";
import {
  badge,
  burstList,
  charts,
  list,
  logBlock,
  notice,
  outputBlock,
  page,
  section,
  table,
  type Assets,
} from "./page-parts.ts";
import { runResultOf, type RunResult, type Report } from "./report.ts";
import { REAL_IMAGES_TITLE, realImageLine } from "./real-images.ts";
import { LIVENESS_TITLE } from "./restarts.ts";
import { SIZING_TITLE, sizingNotes, sizingRows } from "./sizing.ts";
import { runChartsOf, onOneScale } from "./run-charts.ts";
import { comparisonOf, runTables } from "./tables.ts";
import { adviceIn, firstFew, spanText, tallyText, timeFormatterOf, WITHOUT_FIX_NOTE } from "./wording.ts";

const MAX_FIGURES = 16;
const MAX_LOG_ENTRIES = 2000;

export function header(record: RunRecord): Markup {
  const { fromMs, toMs, variables } = record;
  const [real, cluster] = [toMs - fromMs, clusterMs(record.timeline, record)].map(formatMs);
  const facts = [
    `${new Date(fromMs).toISOString().slice(0, 19).replace("T", " ")} UTC`,
    real === cluster ? real : `${real}, or ${cluster} of cluster time`,
    record.driver ? driverText(record) : `isolation: ${record.isolation}`,
    record.file,
    variablesText(variables),
  ];
  return markup`<header><h1>${badge(record.verdict)} ${withDriver(titleOf(record), record)}</h1>
${record.about && markup`<p class="lines">${record.about.trim()}</p>`}
<p class="faint">${facts.filter(Boolean).join(" · ")}</p></header>\n`;
}

function findingBlock({ summary, path, alike = [], evidence, changes }: Finding): Markup {
  const place = [path.join(" → "), alike.length > 0 && `also ${firstFew(alike, 3).join(", ")}`];
  return markup`<div class="finding"><strong>${summary}</strong><small>${place.filter(Boolean).join("; ")}</small>
${list(evidence)}${changes.map((change) => markup`<p>→ ${change}</p>`)}</div>`;
}

function checkTable(record: RunRecord): Markup {
  const rows = record.checks.map((check) => {
    const outcome = outcomeOf(check, record);
    const ownOutcome =
      outcome !== check.outcome && (check.outcome === "pass" ? "it held" : "it did not hold");

    return [
      badge(outcome),
      markup`${check.expected}<small>${check.source}</small>`,
      markup`${check.observed}<small>${check.doubt ?? (ownOutcome && `${ownOutcome}, but the run proves nothing`)}</small>${check.diagnosis?.findings.map(findingBlock)}${check.logs?.map(logBlock)}${outputBlock(check)}`,
      markup`<time>${spanText(check, timeFormatterOf(record))}</time><small>${check.phase}</small>`,
    ];
  });
  return table([["Outcome", "Expected", "Observed", "Over"], ...rows]);
}

function logTable(record: RunRecord): Content {
  const log = logOf(record);
  const time = timeFormatterOf(record);
  const rows = shortened(log, MAX_LOG_ENTRIES).map(({ atMs, source, text }) => [
    time(atMs),
    source,
    text.trim(),
  ]);
  const count = rows.length < log.length ? `${rows.length} of ${log.length}; run.json has all` : log.length;
  return markup`<details class="card log"><summary>Steps, faults, decisions and events (${count})</summary>${table([["Time", "Source", "What"], ...rows])}</details>`;
}

const adviceBlock = ({ of, because, evidence = [], setting, change }: Advice): Markup =>
  markup`<div class="cause fail"><h3>${of}: ${because}</h3>
<p>→ ${setting !== undefined && markup`<code>${setting}</code>: `}${change}</p>${list(evidence)}</div>`;

/** The sections that every run's page shows below its checks. */
export function evidenceSections(report: Report): Content {
  const { record, sizings } = report;
  const { logs } = record.timeline;
  const struck = faultCountRows(record);
  const [mixes, details] = [mixRows(record.timeline), detailLines(record.timeline)];
  return [
    section("What happened", burstList(runResultOf(report))),
    details.length > 0 && section(DETAILS_TITLE, list(details)),
    section("Timeline", charts(runChartsOf(record))),
    struck.length > 0 && section(FAULT_COUNTS_TITLE, table(struck)),
    mixes.length > 0 && section(MIX_TITLE, table(mixes)),
    sizings.length > 0 && section(SIZING_TITLE, table(sizingRows(sizings)), list(sizingNotes(sizings))),
    record.warnings.length > 0 && section("Warnings", list(record.warnings)),
    logs.length > 0 &&
      markup`<details class="card"><summary>Logs of containers (${logs.length})</summary>${logs.map(logBlock)}</details>`,
    logTable(record),
  ];
}

const tiles = (figures: readonly Figure[]): Markup =>
  markup`<dl class="figures">${figures.map((figure) => markup`<div><dt>${figure.name}</dt><dd>${figureText(figure)}</dd></div>`)}</dl>\n`;

export const standInBlock = ({ title, lines, advice }: StandInNotice): Content =>
  notice("inconclusive", title, [...lines, ...advice]);

export function runPage(report: Report, assets: Assets): string {
  const { record, figures, realImages, standIns, livenessRestarts } = report;
  const advice = adviceIn(record);
  const costs = section(COST_TITLE, tiles(report.costs), table(costRowsOf(record)));
  const body = [
    header(record),
    notice("error", "The run did not finish", record.error === undefined ? [] : [record.error]),
    notice(
      "inconclusive",
      WITHOUT_FIX_NOTE,
      record.withoutFix ? ["The steps marked `fix: true` were not taken."] : [],
    ),
    notice("inconclusive", "Why this run proves nothing", record.doubts),
    notice("error", LIVENESS_TITLE, livenessRestarts),
    standInBlock(standInNoticeOf({ ...record, standIns })),
    tiles(figures.slice(0, MAX_FIGURES)),
    record.checks.length > 0 && section(`Checks: ${tallyText(record)}`, checkTable(record)),
    advice.length > 0 && section("What to change", advice.map(adviceBlock)),
    record.asksForCost && costs,
    evidenceSections(report),
    !record.asksForCost && costs,
    realImages.length > 0 && section(REAL_IMAGES_TITLE, list(realImages.map(realImageLine))),
  ];
  return page(
    `${record.verdict.toUpperCase()} ${withDriver(titleOf(record), record)}`,
    markup`<main data-run>${body}</main>`,
    assets,
  );
}

/** The page that lists several runs. Each `link` leads to that run's own page. */
export function indexPage(runs: readonly (RunResult & { readonly link: string })[], assets: Assets): string {
  const counts = [...groupBy(runs, ({ verdict }) => verdict)].map(
    ([verdict, { length }]) => `${length} ${verdict}`,
  );
  const title = withDriver(`${plural(runs.length, "run")}: ${counts.join(", ")}`, runs[0] ?? {});
  const tables = runTables(runs).map(({ title = "Drills", runs, rows: [heading = [], ...rows] }) => {
    const linked = runs.map(({ link, verdict }, index) => [
      badge(verdict),
      ...(rows[index]?.slice(1) ?? []),
      markup`<a href="${link}">report</a>`,
    ]);
    return section(title, table([[...heading, ""], ...linked]));
  });
  // The runs of one command have one driver.
  const { driver, isolation = "" } = runs[0] ?? {};
  const all = runs.flatMap((run) => run.standIns);
  const full = standInNoticeOf({ driver, isolation, standIns: all });
  const standIns = standInBlock(
    isSimulated({ driver }) ? full : { ...full, lines: [...new Set(all.map(({ image }) => image))] },
  );
  return page(title, markup`<main><header><h1>${title}</h1></header>${standIns}${tables}</main>`, assets);
}

export function comparisonPage(reports: readonly [Report, Report], assets: Assets): string {
  const { figures, checks, cautions } = comparisonOf(runResultOf(reports[0]), runResultOf(reports[1]));
  const runCharts = onOneScale(reports.map(({ record }) => runChartsOf(record)));
  const sides = reports.map((report, index) => {
    const { record } = report;
    const own = runCharts[index];
    return markup`<article data-run><h2>${index === 0 ? "A" : "B"}: ${withDriver(titleOf(record), record)} ${badge(record.verdict)}</h2>
${section("What happened", burstList(runResultOf(report)))}${section("Timeline", own && charts(own))}</article>`;
  });
  const title = [...new Set(reports.map(({ record }) => titleOf(record)))].join(" and ");
  const body = markup`<main class="wide"><header><h1>Two runs: ${title}</h1></header>
${notice("inconclusive", "Before you compare", cautions)}
<div class="pair">${section("Figures", table(figures))}${section("Checks", table(checks))}</div>
<div class="pair sides">${sides}</div></main>`;
  return page(title, body, assets);
}
