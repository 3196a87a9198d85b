// The parts of a scorecard that the terminal and the page both show.
import { formatMs } from "#base/amounts";
import { groupBy, sum } from "#base/collections";
import { plural } from "#base/words";
import { isMultiplexed } from "#load/protocols";
import { SCENARIOS, scenarioWords, SPIKE_FACTOR, type Scenario } from "../model/scenario-run.ts";
import type { Program } from "./programs.ts";
import { rowsOf, type Cause, type CellOutcome, type Result, type Row, type Scorecard } from "./scorecard.ts";

const OUTCOMES: readonly CellOutcome[] = ["pass", "fail", "inconclusive", "untested", "skipped"];

export function cellText({
  outcome,
  podsOnly,
  connectionsOnly,
}: Pick<Result, "outcome"> & Partial<Record<"podsOnly" | "connectionsOnly", boolean>>): string {
  if (podsOnly) return "pass (pods)";
  return connectionsOnly ? "pass (connections)" : outcome;
}

export const scenariosText = (scenarios: readonly Scenario[]): string =>
  scenarios.map(scenarioWords).join(", ");

/** A sentence that is true of several cells, listed once. */
export interface Remark {
  readonly text: string;
  /** The cells, such as `deployment/web, deployment/api (rollout, drain)`. */
  readonly places: readonly string[];
}

function placesOf(cells: readonly { readonly row: Row; readonly result: Result }[]): string[] {
  const byRow = [...groupBy(cells, ({ row }) => row)].map(([row, own]) => ({
    target: row.target,
    scenarios:
      own.length === row.results.length
        ? ""
        : ` (${scenariosText(own.map(({ result }) => result.scenario))})`,
  }));
  return [...groupBy(byRow, ({ scenarios }) => scenarios)].map(
    ([scenarios, rows]) => rows.map(({ target }) => target).join(", ") + scenarios,
  );
}

function remarksOf(scorecard: Scorecard, textsOf: (result: Result) => readonly string[]): Remark[] {
  const cells = rowsOf(scorecard).flatMap((row) =>
    row.results.flatMap((result) => textsOf(result).map((text) => ({ row, result, text }))),
  );
  return [...groupBy(cells, ({ text }) => text)].map(([text, own]) => ({ text, places: placesOf(own) }));
}

/** Why cells have that outcome. */
export const reasonsFor = (scorecard: Scorecard, outcome: CellOutcome): Remark[] =>
  remarksOf(scorecard, (result) => (result.outcome === outcome ? [`${outcome}, as ${result.reason}`] : []));

export const notesOf = (scorecard: Scorecard): Remark[] => remarksOf(scorecard, ({ notes }) => notes);

export const EXCUSED_TITLE =
  "Excused: no manifest can save the requests that go to a dead pod before the cluster knows. Only a client's retries can.";

export const excusedLines = (scorecard: Scorecard): string[] =>
  rowsOf(scorecard).flatMap(({ target, results }) => {
    const parts = results.flatMap(({ scenario, excused }) =>
      excused
        ? `${excused.failed} of ${excused.sent} failed in the first ${formatMs(excused.overMs)} of the ${scenarioWords(scenario)}`
        : [],
    );
    return parts.length > 0 ? `${target}: ${parts.join("; ")}` : [];
  });

/** Whether the row's workload was sent a spike. Its HPA is judged in that cell either way. */
const hadSpike = ({ results }: Row): boolean =>
  results.some(
    ({ scenario, checks }) =>
      scenario === "spike" && checks.some(({ expected }) => !expected.startsWith("the HPA")),
  );

export function loadTitle(scorecard: Scorecard): string {
  const { ratePerSecond, keepAlive } = scorecard;
  const spike = rowsOf(scorecard).some(hadSpike) ? `, and ${ratePerSecond * SPIKE_FACTOR} in a spike` : "";
  return `Load: ${ratePerSecond} requests a second${spike}, ${keepAlive ? "on kept-alive connections" : "each on a new connection unless it goes through an Ingress"}`;
}

function loadText(row: Row): string | undefined {
  const { route, protocol = "http", tls, command } = row;
  if (command !== undefined)
    return `\`${command}\`, at its own rate${hadSpike(row) ? `, and ${SPIKE_FACTOR} copies in a spike` : ""}`;
  if (route === undefined) return undefined;
  const text = {
    http: `GET ${route}`,
    h2: `GET ${route} over HTTP/2`,
    grpc: `gRPC ${route.split("/").length > 2 ? "calls of" : "health checks of"} ${route}`,
    tcp: `TCP connections to ${route}, with no query`,
  }[protocol];
  return `${text}${tls ? ", with TLS" : ""}${isMultiplexed(protocol) ? ", each on a new connection" : ""}`;
}

export const loadLines = (scorecard: Scorecard): string[] =>
  rowsOf(scorecard).flatMap((row) => (loadText(row) === undefined ? [] : `${row.target}: ${loadText(row)}`));

export const PODS_ONLY_NOTE = '"pass (pods)": it serves nothing by design, so only its pods were judged.';

export const hasPodsOnly = (scorecard: Scorecard): boolean =>
  rowsOf(scorecard).some(({ results }) => results.some(({ podsOnly }) => podsOnly));

export const STAND_INS_TITLE =
  "A stand-in ran in place of these images, so the results test your manifests and not your app";

/** Groups the images whose stand-ins share their assumptions. */
export const standInGroups = (
  standIns: readonly Program[],
): { images: string[]; assumed: readonly string[] }[] =>
  [...groupBy(standIns, ({ assumed }) => assumed?.join()).values()].map((group) => ({
    images: [...new Set(group.map(({ image }) => image))],
    assumed: group[0].assumed ?? [],
  }));

const PROGRAM_WORDS: Partial<Record<string, string>> = {
  own: "your own program",
  "built-in": "kubedrill's built-in",
};

export const programLine = ({ image, program, digest }: Program): string =>
  `${image}: ${digest ? `the image itself, ${digest}` : (PROGRAM_WORDS[program ?? ""] ?? "a real program")}`;

export const placeText = ({ target, source, scenarios }: Cause["objects"][number]): string =>
  `${target}${source ? ` at ${source}` : ""} (${scenariosText(scenarios)})`;

/** The scorecard's tables. Objects that have no pods get their own table, since they have only one result. */
export function tablesOf(scorecard: Scorecard): { heading: string[]; rows: Row[] }[] {
  const rows = rowsOf(scorecard);
  return [
    {
      heading: ["workload", ...SCENARIOS.map(scenarioWords)],
      rows: rows.filter(({ results }) => results.length > 1),
    },
    { heading: ["object", "start"], rows: rows.filter(({ results }) => results.length === 1) },
  ].filter((table) => table.rows.length > 0);
}

/** Counts the causes and the cells of each outcome, for the scorecard's last line. */
export function tallyOf(scorecard: Scorecard): string {
  const outcomes = rowsOf(scorecard).flatMap(({ results }) => results.map(({ outcome }) => outcome));
  const counts = OUTCOMES.flatMap((outcome) => {
    const count = sum(outcomes, (each) => Number(each === outcome));
    return count > 0 ? `${count} ${outcome}` : [];
  });
  const causes = scorecard.causes.filter(({ isCertain }) => isCertain).length;
  const { length: notTried } = scorecard.notTried;
  return [
    causes > 0 ? `${plural(causes, "cause")} to mend` : [],
    `cells: ${counts.join(", ") || "none"}`,
    notTried > 0 ? `${notTried} not tried` : [],
  ]
    .flat()
    .join("; ");
}
