// The page of a search.
import { chunksWithin, sum } from "#base/collections";
import type { Chart, Point } from "#charts/model";
import { withoutNamespace } from "#record/record";
import { MINUTE_MS } from "#record/slo-tallies";
import { SIMULATED_TITLE } from "#report/driver-note";
import { markup, type Content } from "#report/markup";
import {
  badge,
  charts,
  list,
  notice,
  page,
  section,
  table,
  wideTable,
  type Assets,
} from "#report/page-parts";
import type { RequestCounts, RunHistory } from "../trial/run-history.ts";
import { plotOf } from "./plot.ts";
import {
  comparisonRows,
  confirmationTitle,
  coverageLines,
  detailLines,
  headlineOf,
  triedRows,
  type TuneReport,
} from "./text.ts";

const MAX_POINTS = 720;
const MAX_WORKLOADS = 6;

/** The runs to chart, by their label. */
export type Histories = readonly (readonly [label: string, history: RunHistory])[];

function perSecond({ minutes }: RunHistory, of: keyof RequestCounts): Point[] {
  const size = Math.ceil(minutes.length / MAX_POINTS);
  return [...chunksWithin(minutes, size, () => 1)].map((some, index) => [
    index * size * MINUTE_MS,
    Number((sum(some, (counts) => counts[of]) / (60 * Math.max(1, some.length))).toPrecision(3)),
  ]);
}

function chartsOf(histories: Histories): Content {
  const [, first] = histories[0] ?? [];
  if (!first) return undefined;
  const chart = (title: string, unit: Chart["unit"], pointsOf: (history: RunHistory) => Point[]): Chart => ({
    type: "chart",
    title,
    unit,
    series: histories.map(([label, history]) => ({ label, points: pointsOf(history) })),
  });
  const scaled = first.workloads.toSorted((a, b) => b.desired.length - a.desired.length).map(({ id }) => id);
  const replicas = scaled
    .slice(0, MAX_WORKLOADS)
    .map((id) =>
      chart(`Replicas: ${withoutNamespace(id)}`, "count", ({ workloads, fromMs }) =>
        (workloads.find((each) => each.id === id)?.desired ?? []).map((each) => [
          each.atMs - fromMs,
          each.replicas,
        ]),
      ),
    );
  const sent = { label: "sent", points: perSecond(first, "sent"), filled: true };
  const panels: Chart[] = [
    { type: "chart", title: "Requests", unit: "perSecond", series: [sent] },
    ...replicas,
    chart("Bad requests", "perSecond", (history) => perSecond(history, "bad")),
  ];
  const span = { fromMs: 0, toMs: first.toMs - first.fromMs };
  const omitted = scaled.slice(MAX_WORKLOADS).map(withoutNamespace);
  return section("Over time", charts({ stack: { span, originMs: 0, panels, shadedSpans: [] }, omitted }));
}

export function tunePage(
  report: TuneReport,
  { verdict, histories }: { verdict: Parameters<typeof badge>[0]; histories: Histories },
  assets: Assets,
): string {
  const { name, patch, confirmation } = report;
  const plot = plotOf(report);
  const body = [
    markup`<header><h1>${badge(verdict)} ${name}, tuned</h1><p>${headlineOf(report)}.</p></header>\n`,
    notice("inconclusive", SIMULATED_TITLE, report.profiles),
    plot && section("Cost against SLO", plot),
    markup`<div class="pair">`,
    section("Settings", table(comparisonRows(report)), list(detailLines(report))),
    markup`<div>`,
    section("The search", list([...coverageLines(report), ...report.cautions])),
    patch &&
      patch.lines.length > 0 &&
      section("The patch", patch.text !== "" && markup`<pre>${patch.text}</pre>`, list(patch.lines)),
    markup`</div></div>`,
    confirmation &&
      section(
        confirmationTitle(confirmation),
        confirmation.rows.length > 0 && table(confirmation.rows),
        list(confirmation.notes),
      ),
    chartsOf(histories),
    section("Every setting that was tried", wideTable(triedRows(report))),
  ];
  return page(`${name}, tuned`, markup`<main data-run>${body}</main>`, assets);
}
