// The page of `check`: the scorecard first, and the run behind it below.
import { DEFAULT_PROFILE_ADVICE, SIMULATED_TITLE, withDriver } from "#report/driver-note";
import { markup, type Content, type Markup } from "#report/markup";
import {
  badge,
  list,
  logBlock,
  outputBlock,
  notice,
  page,
  section,
  standInBlock,
  wideTable,
  type Assets,
} from "#report/page-parts";
import { evidenceSections, header } from "#report/pages";
import type { Report } from "#report/report";
import { scenarioWords } from "../model/scenario-run.ts";
import { rowsOf, type Cause, type Result, type Row, type Scorecard } from "./scorecard.ts";
import * as words from "./wording.ts";

function cell(scorecard: Scorecard, { target }: Row, result: Result): Markup {
  const { outcome, advice, reason } = result;
  const mark = badge(outcome, words.cellText(result));
  const at = scorecard.causes.findIndex(
    ({ because, change }) => because === advice[0]?.because && change === advice[0].change,
  );
  const title = `${target}, ${scenarioWords(result.scenario)}: ${reason ?? advice[0]?.because ?? outcome}`;
  const settings = [...new Set(advice.flatMap(({ setting }) => setting ?? []))].join(", ");
  return markup`<a class="cell" href="#${at < 0 ? "checks" : `cause-${at + 1}`}" title="${title}">${mark}</a><small>${settings}</small>`;
}

function causeBlock({ because, setting, change, isCertain, objects }: Cause, at: number): Markup {
  const places = objects.map(
    (object) =>
      markup`${words.placeText(object)}${object.evidence.map((line) => markup`<small>${line}</small>`)}${object.logs.map(logBlock)}`,
  );
  return markup`<div class="cause ${isCertain ? "fail" : "inconclusive"}" id="cause-${at + 1}"><h3>${!isCertain && "If a quiet host shows the same: "}${because}</h3>
<p>→ ${setting !== undefined && markup`<code>${setting}</code>: `}${change}</p>${list(places)}</div>`;
}

const remarkList = (remarks: readonly words.Remark[]): Markup[] =>
  remarks.map(({ text, places }) => markup`${text}${places.map((place) => markup`<small>${place}</small>`)}`);

const unlessEmpty = (title: string, items: readonly Content[]): Content =>
  items.length > 0 && section(title, list(items));

function checkDetails(scorecard: Scorecard): Markup {
  const rows = rowsOf(scorecard).flatMap(({ target, results }) =>
    results.flatMap(({ scenario, node, checks }) =>
      checks.map(({ outcome, expected, observed, output }) => [
        badge(outcome),
        target,
        `${scenarioWords(scenario)}${node ? ` (${node})` : ""}`,
        expected,
        markup`${observed}${outputBlock({ outcome, output })}`,
      ]),
    ),
  );
  return markup`<details class="card log"><summary id="checks">Every check (${rows.length})</summary>${wideTable([["Outcome", "Object", "Scenario", "Expected", "Observed"], ...rows])}</details>`;
}

/** `lead` comes before the scorecard. */
export function scorecardPage(
  scorecard: Scorecard,
  report: Report,
  assets: Assets,
  lead: Content = [],
): string {
  const { verdict, error, doubts, causes, notTried, standIns, programs } = scorecard;
  const tables = words
    .tablesOf(scorecard)
    .map(({ heading, rows }) =>
      wideTable([
        heading,
        ...rows.map((row) => [
          markup`${row.target}<small>${row.source}</small>`,
          ...row.results.map((result) => cell(scorecard, row, result)),
        ]),
      ]),
    );
  const ran = [
    ...programs.map(words.programLine),
    ...words
      .standInGroups(standIns)
      .map(
        ({ images, assumed }) =>
          markup`${images.join(", ")}: <strong>a stand-in, not your app</strong><small>Assumed: it ${assumed.join("; ")}.</small>`,
      ),
  ];
  const body = [
    header(report.record),
    notice("error", "The run did not finish", error === undefined ? [] : [error]),
    notice("inconclusive", "Why this run proves nothing", doubts),
    scorecard.profiles
      ? standInBlock({
          title: SIMULATED_TITLE,
          lines: scorecard.profiles.filter((line) => line !== DEFAULT_PROFILE_ADVICE),
          advice: scorecard.profiles.filter((line) => line === DEFAULT_PROFILE_ADVICE),
        })
      : notice(
          "inconclusive",
          words.STAND_INS_TITLE,
          [
            [...new Set(standIns.map(({ image }) => image))].join(", "),
            scorecard.realImageAdvice ?? "",
          ].filter(Boolean),
        ),
    lead,
    section(
      `Scorecard: ${words.tallyOf(scorecard)}`,
      tables,
      words.hasPodsOnly(scorecard) && markup`<p class="faint">${words.PODS_ONLY_NOTE}</p>`,
    ),
    causes.length > 0 && section("What to change", causes.map(causeBlock)),
    unlessEmpty("What was not judged, and why", [
      ...remarkList(
        (["inconclusive", "untested", "skipped"] as const).flatMap((outcome) =>
          words.reasonsFor(scorecard, outcome),
        ),
      ),
      ...notTried.map(
        ({ name, source, reason }) => markup`not tried, as ${reason}<small>${name} at ${source}</small>`,
      ),
    ]),
    unlessEmpty(words.EXCUSED_TITLE, words.excusedLines(scorecard)),
    unlessEmpty("Notes", remarkList(words.notesOf(scorecard))),
    unlessEmpty(scorecard.profiles ? "What was modelled" : "What ran", ran),
    unlessEmpty(words.loadTitle(scorecard), words.loadLines(scorecard)),
    checkDetails(scorecard),
    evidenceSections(report),
  ];
  return page(
    withDriver(`${verdict.toUpperCase()} check`, scorecard),
    markup`<main data-run>${body}</main>`,
    assets,
  );
}
