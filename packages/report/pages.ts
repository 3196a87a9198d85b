// The page of a run, and the index of runs.
import { formatMs } from "#base/amounts";
import { groupBy } from "#base/collections";
import { plural } from "#base/words";
import type { Finding } from "#diagnosis/finding";
import { outcomeOf } from "#judge/judge";
import { clusterMs } from "#judge/fast-forward";
import { isSimulated, type Advice, type Check, type RunRecord, type Window } from "#record/record";
import { COST_TITLE, costRowsOf } from "./cost.ts";
import { titleOf, variablesText } from "./drill-lines.ts";
import { driverText, standInNoticeOf, withDriver } from "./driver-note.ts";
import { FAULT_COUNTS_TITLE, faultCountRows } from "./fault-counts.ts";
import { cellOf, figureText, type Figure } from "./figures.ts";
import { detailLines, DETAILS_TITLE, MIX_TITLE, mixRows } from "./load-results.ts";
import { logOf, shortened } from "./log.ts";
import { markup, type Content, type Markup } from "./markup.ts";
import {
  badge,
  burstList,
  faint,
  list,
  logBlock,
  notice,
  outputBlock,
  page,
  section,
  standInBlock,
  table,
  timelineSection,
  wideTable,
  type Assets,
  type PageFrame,
} from "./page-parts.ts";
import { headlineOf, phaseTitle } from "./phase-figures.ts";
import { runResultOf, type RunResult, type Report } from "./report.ts";
import { REAL_IMAGES_TITLE, realImageLine } from "./real-images.ts";
import { LIVENESS_TITLE } from "./restarts.ts";
import { SIZING_TITLE, sizingNotes, sizingRows } from "./sizing.ts";
import { runChartsOf } from "./run-charts.ts";
import { namesOf, runTables } from "./tables.ts";
import {
  adviceIn,
  fastForwardedMs,
  firstFew,
  lengthText,
  neverBegan,
  spanText,
  tallyText,
  timeFormatterOf,
  WITHOUT_FIX_NOTE,
} from "./wording.ts";

const MAX_LOG_ENTRIES = 2000;
const MAX_REASONS = 3;
const VERDICT_WORDS = {
  fail: "failed",
  error: "did not finish",
  inconclusive: "inconclusive",
  pass: "passed",
};

/** When, for how long, where and with what a run was made, in one line. */
export function factsOf(record: RunRecord): string {
  const start = `${new Date(record.fromMs).toISOString().slice(0, 19).replace("T", " ")} UTC`;
  const length = lengthText(record, clusterMs(record.timeline, record));
  // A simulated run's date is not the day on which it was made.
  const times = isSimulated(record) ? [`${length} on a simulated clock, from ${start}`] : [start, length];
  const cluster = record.driver ? driverText(record) : `isolation: ${record.isolation}`;
  const facts = [
    ...(neverBegan(record) ? [] : [...times, cluster]),
    record.file,
    variablesText(record.variables),
  ];
  return facts.filter(Boolean).join(" · ");
}

export const header = (record: RunRecord): Markup =>
  markup`<header><h1>${badge(record.verdict)} ${withDriver(titleOf(record), record)}</h1>
${record.about && markup`<p class="lines">${record.about.trim()}</p>`}
${faint(factsOf(record))}</header>\n`;

/** The reason for a verdict that rests on the checks. A run's own error and doubts have their own notices. */
function verdictNotice({ verdict, checks, doubts }: RunRecord): Content {
  if (verdict === "pass" && checks.length === 0)
    return notice("inconclusive", "Nothing was checked", [
      "The drill has no expectation, so its pass means only that its steps were carried out.",
    ]);
  if (doubts.length > 0 || (verdict !== "fail" && verdict !== "inconclusive")) return undefined;
  const reasonOf = ({ phase, expected, observed, doubt }: Check): string =>
    `Expected ${expected}${phase ? ` in "${phase}"` : ""}, but ${doubt ?? `saw ${observed}`}`;
  const deciding = checks.filter(({ outcome }) => outcome === verdict);
  const reasons = firstFew(deciding.map(reasonOf), MAX_REASONS);
  const count = `${deciding.length} of ${plural(checks.length, "check")}`;
  return verdict === "fail"
    ? notice("error", `${count} failed`, reasons)
    : notice(
        "inconclusive",
        `Nothing failed, but ${count} could not be judged, so this is not a pass`,
        reasons,
      );
}

function findingBlock({ summary, path, alike = [], evidence, changes }: Finding): Markup {
  const place = [path.join(" → "), alike.length > 0 && `also ${firstFew(alike, 3).join(", ")}`];
  return markup`<div class="finding"><strong>${summary}</strong><small>${place.filter(Boolean).join("; ")}</small>
${list(evidence)}${changes.map((change) => markup`<p>→ ${change}</p>`)}</div>`;
}

function checkTable(record: RunRecord): Markup {
  const inClusterTime = (window: Window): Content => {
    const ms = fastForwardedMs(record.timeline, window);
    return ms !== undefined && `${formatMs(ms)} of cluster time`;
  };
  const rows = record.checks.flatMap((check, at) => {
    const outcome = outcomeOf(check, record);
    const ownOutcome =
      outcome !== check.outcome && (check.outcome === "pass" ? "it held" : "it did not hold");

    const startsPhase = check.phase !== record.checks[at - 1]?.phase;
    const row = [
      badge(outcome),
      markup`${check.expected}<small>${check.source}</small>`,
      markup`${check.observed}<small>${check.doubt ?? (ownOutcome && `${ownOutcome}, but the run proves nothing`)}</small>${check.diagnosis?.findings.map(findingBlock)}${check.logs?.map(logBlock)}${outputBlock(check)}`,
      markup`<time>${spanText(check, timeFormatterOf(record))}</time><small>${inClusterTime(check)}</small>`,
    ];
    return startsPhase ? [[check.phase ?? "The whole run"], row] : [row];
  });
  return wideTable([["Outcome", "Expected", "Observed", "When"], ...rows]);
}

function logTable(record: RunRecord): Content {
  const log = logOf(record);
  const time = timeFormatterOf(record);
  const rows = shortened(log, MAX_LOG_ENTRIES).map(({ atMs, source, text }) => {
    const [first, ...more] = text.trim().split("\n");
    return [time(atMs), source, [first, more.map((line) => markup`<small>${line}</small>`)]];
  });
  const count = rows.length < log.length ? `${rows.length} of ${log.length}; run.json has all` : log.length;
  if (rows.length === 0) return undefined;
  return markup`<details class="card log"><summary>Steps, faults, decisions and events (${count})</summary>${wideTable([["Time", "Source", "What"], ...rows])}</details>`;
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
    !neverBegan(record) && section("What happened", burstList(runResultOf(report))),
    details.length > 0 && section(DETAILS_TITLE, list(details)),
    timelineSection(runChartsOf(record)),
    struck.length > 0 && section(FAULT_COUNTS_TITLE, wideTable(struck)),
    mixes.length > 0 && section(MIX_TITLE, wideTable(mixes)),
    sizings.length > 0 && section(SIZING_TITLE, wideTable(sizingRows(sizings)), list(sizingNotes(sizings))),
    record.warnings.length > 0 && section("Warnings", list(record.warnings)),
    logs.length > 0 &&
      markup`<details class="card"><summary>Logs of containers (${logs.length})</summary>${logs.map(logBlock)}</details>`,
    logTable(record),
  ];
}

const tiles = (figures: readonly Figure[]): Markup =>
  markup`<dl class="figures">${figures.map((figure) => markup`<div><dt>${figure.name}</dt><dd>${figureText(figure)}</dd></div>`)}</dl>\n`;

function phaseSection({ phases }: Report): Content {
  const names = namesOf(phases.map(({ figures }) => figures));
  const rows = phases.map((phase) => [
    phaseTitle(phase),
    ...names.map((name) => cellOf(phase.figures, name)),
  ]);
  return rows.length > 1 && section("Requests in each phase", wideTable([["phase", ...names], ...rows]));
}

/** The figures of a run with several workloads, which would be too many for tiles. */
function workloadSection(figures: readonly Figure[], note: string | undefined): Content {
  const byWorkload = groupBy(
    figures.filter(({ workload }) => workload !== undefined),
    ({ workload }) => workload,
  );
  const rows = [...byWorkload].map(([workload, own]) => [workload, ...own.map(figureText)]);
  return (
    rows.length > 0 &&
    section(
      "Replicas of each workload",
      faint(note),
      table([["workload", "least available", "most replicas"], ...rows]),
    )
  );
}

export function runPage(report: Report, frame: PageFrame): string {
  const { record, realImages, standIns, livenessRestarts } = report;
  const {
    figures: [figures = []],
    note,
  } = headlineOf([report]);
  const advice = adviceIn(record);
  const costs =
    record.timeline.pods.length > 0 &&
    section(COST_TITLE, tiles(report.costs), wideTable(costRowsOf(record)));
  const body = [
    header(record),
    notice("error", "The run did not finish", record.error === undefined ? [] : [record.error]),
    verdictNotice(record),
    notice(
      "inconclusive",
      WITHOUT_FIX_NOTE,
      record.withoutFix ? ["The steps marked `fix: true` were not taken."] : [],
    ),
    notice("inconclusive", "Why this run proves nothing", record.doubts),
    notice("error", LIVENESS_TITLE, livenessRestarts),
    !neverBegan(record) && standInBlock(standInNoticeOf({ ...record, standIns })),
    tiles(figures.filter(({ workload }) => workload === undefined)),
    note && markup`<p class="faint caption">${note}</p>`,
    record.checks.length > 0 && section(`Checks: ${tallyText(record)}`, checkTable(record)),
    advice.length > 0 && section("What to change", advice.map(adviceBlock)),
    record.asksForCost && costs,
    phaseSection(report),
    evidenceSections(report),
    workloadSection(figures, note),
    !record.asksForCost && costs,
    realImages.length > 0 && section(REAL_IMAGES_TITLE, list(realImages.map(realImageLine))),
  ];
  return page(
    `${record.verdict.toUpperCase()} ${withDriver(titleOf(record), record)}`,
    markup`<main data-run>${body}</main>`,
    frame,
  );
}

/** The page that lists several runs. Each `link` leads to that run's own page. */
export function indexPage(runs: readonly (RunResult & { readonly link: string })[], assets: Assets): string {
  const counts = Object.entries(VERDICT_WORDS).flatMap(([verdict, words]) => {
    const { length } = runs.filter((run) => run.verdict === verdict);
    return length > 0 ? [`${length} ${words}`] : [];
  });
  const title = withDriver(`${plural(runs.length, "run")}: ${counts.join(", ")}`, runs[0] ?? {});
  const tables = runTables(runs).map(({ title = "Drills", runs, note, rows: [heading = [], ...rows] }) => {
    // The link comes first, where a wide table cannot push it out of view.
    const linked = runs.map(({ link, verdict }, index) => [
      markup`<span class="unbroken"><a href="${link}">report</a> ${badge(verdict)}</span>`,
      ...(rows[index]?.slice(1) ?? []),
    ]);
    return section(title, faint(note), wideTable([heading, ...linked]));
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
