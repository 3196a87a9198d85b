// The page of `kubedrill compare`.
import type { Comparison } from "./comparison.ts";
import { MARKS, titleOf } from "./drill-lines.ts";
import { withDriver } from "./driver-note.ts";
import { markup, type Content, type Markup } from "./markup.ts";
import {
  badge,
  burstList,
  faint,
  notice,
  page,
  section,
  table,
  timelineSection,
  wideTable,
  type Assets,
} from "./page-parts.ts";
import { factsOf } from "./pages.ts";
import { runResultOf, type Report } from "./report.ts";
import { onOneScale, runChartsOf } from "./run-charts.ts";

interface Side {
  readonly report: Report;
  readonly label: string;
  /** The path that the user gave. */
  readonly path: string;
  /** The address of the run's own page. */
  readonly link?: string;
}

function identityCard({ report: { record }, label, path, link }: Side): Markup {
  const title = `${withDriver(titleOf(record), record)}${record.withoutFix ? ", without its fix" : ""}`;
  return section(
    label,
    markup`<p>${badge(record.verdict)} ${title}</p><p>${link ? markup`<a href="${link}">${path}</a>` : path}</p>`,
    faint(factsOf(record)),
  );
}

/** Gives a check's result the colour of the mark that it starts with. */
function coloured(cell: string, column: number): Content {
  const [outcome] = Object.entries(MARKS).find(([, mark]) => column > 0 && cell.startsWith(`${mark} `)) ?? [];
  return outcome ? markup`<span class="outcome ${outcome}">${cell}</span>` : cell;
}

export function comparisonPage(
  sides: readonly Side[],
  { figures, note, phases, checks, cautions }: Comparison,
  assets: Assets,
): string {
  const runCharts = onOneScale(sides.map(({ report }) => runChartsOf(report.record)));
  const histories = sides.map(({ report, label }, at) => {
    const own = runCharts[at];
    return markup`<article data-run>${section(`What happened in ${label}`, burstList(runResultOf(report)))}${own && timelineSection(own, `Timeline of ${label}`)}</article>`;
  });
  const phaseRows = [figures[0] ?? [], ...phases.flatMap(({ title, rows }) => [[title], ...rows.slice(1)])];
  const [checkHeading = [], ...checkRows] = checks;
  const title = [...new Set(sides.map(({ report }) => titleOf(report.record)))].join(" and ");
  const body = markup`<main class="wide"><header><h1>Two runs: ${title}</h1></header>
<div class="pair">${sides.map(identityCard)}</div>
${notice("inconclusive", "Before you compare", cautions)}
<div${phases.length > 0 && markup` class="pair"`}>${section("Figures", faint(note), table(figures))}${phases.length > 0 && section("Requests in each phase", table(phaseRows))}</div>
${checkRows.length > 0 && section("Checks", wideTable([checkHeading, ...checkRows.map((row) => row.map(coloured))]))}
<div class="pair sides">${histories}</div></main>`;
  return page(`Two runs: ${title}`, body, assets);
}
