// A rate series: a CSV file of times and requests a second, as a spreadsheet or a dashboard exports it.
import { parse } from "csv-parse/sync";
import { MAX_DURATION_SECONDS, MAX_RATE_PER_SECOND } from "#cluster/load-limits";
import { MAX_RATE_POINTS, type RatePoint } from "#cluster/load-shape";
import { messageOf, UserError } from "#kit/errors";
import { parseGoDuration } from "#kube/go-duration";
import { readTextFile } from "./text-file.ts";

interface Row {
  readonly line: number;
  readonly cells: readonly string[];
}

const DELIMITERS = ["\t", ";", ",", "|"];
const TIMESTAMP = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?$/;
const CLOCK_TIME = /^(\d{1,2}):(\d\d):(\d\d)$/;
const RATE_HEADING = /rate|rps|qps|req|value|load/i;
const TIME_HEADING = /^\W*(time|sec|minute|hour|elapsed|offset|date|at\b|t\b)/i;
/** Units that a heading can name in place of seconds, in milliseconds. */
const UNITS: readonly (readonly [RegExp, number])[] = [
  [/\b(ms|millis\w*)\b/i, 1],
  [/\b(mins?|minutes?)\b/i, 60_000],
  [/\b(h|hrs?|hours?)\b/i, 3_600_000],
];
/** A spreadsheet counts days from 1900. */
const DAY_NUMBERS_FROM = 30_000;
const AMBIGUOUS = /^[1-9]\d{0,2},\d{3}$/;

/** A decimal comma is read too, except where it could as well separate thousands. */
function numberIn(cell: string): number | undefined {
  if (!/^\+?(\d+([.,]\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(cell) || AMBIGUOUS.test(cell)) return undefined;
  return Number(cell.replace(",", "."));
}

function timeMsIn(cell: string): number | undefined {
  const [, hours, minutes, seconds] = CLOCK_TIME.exec(cell) ?? [];
  if (hours) return parseGoDuration(`${hours}h${minutes}m${seconds}s`);
  if (TIMESTAMP.test(cell))
    return Date.parse(cell.replace(" ", "T").replace(/T[\d:.]+$/, "$&Z")) || undefined;
  const number = numberIn(cell);
  // No run is that long, and no Unix time in seconds that large: it is one in milliseconds.
  return number === undefined ? parseGoDuration(cell) : number * (number > 1e11 ? 1 : 1000);
}

const unitMsIn = (words = ""): number | undefined =>
  UNITS.find(([pattern]) => pattern.test(words.replaceAll("_", " ")))?.[1];

/** The seconds that a rate is counted over: 60 under `rpm` or `requests per minute`. */
function periodOf(heading = ""): number {
  const unit = /(?:\/|per[ _])\s*([a-z]+)/i.exec(heading)?.[1];
  return /\b[rq]pm\b/i.test(heading) || unit === "m" ? 60 : (unitMsIn(unit) ?? 1000) / 1000;
}

const isData = ({ cells }: Row): boolean =>
  cells.length >= 2 && cells.some((cell) => timeMsIn(cell) !== undefined && !/^\s*$/.test(cell));

function rowsOf(text: string, delimiter: string): Row[] {
  const records = parse(text, {
    delimiter,
    trim: true,
    info: true,
    comment: "#",
    comment_no_infix: true,
    relax_column_count: true,
    relax_quotes: true,
  }) as unknown as { record: string[]; info: { lines: number } }[];
  return records
    .map(({ record, info }) => ({ line: info.lines, cells: record.map((cell) => cell.trim()) }))
    .filter(({ cells }) => cells.some(Boolean));
}

/** Of the delimiters that give the most rows of data, a comma comes late, as it may be a decimal one. */
function tableOf(text: string, file: string): Row[] {
  let failure: unknown;
  const tables = DELIMITERS.map((delimiter) => {
    try {
      return rowsOf(text, delimiter);
    } catch (error) {
      failure = error;
      return [];
    }
  });
  const [best = []] = tables.toSorted((a, b) => b.filter(isData).length - a.filter(isData).length);
  if (best.filter(isData).length >= 2) return best;
  const why = failure ? messageOf(failure) : "it needs at least two rows, each with a time and a rate";
  throw new UserError(`${file} is not a rate series: ${why}`);
}

function columnsOf(
  data: readonly Row[],
  heading: Row | undefined,
  file: string,
): [time: number, rate: number] {
  const width = data.reduce((most, { cells }) => Math.max(most, cells.length), 0);
  const filled = Array.from({ length: width }, (_, column) => column).filter((column) =>
    data.some(({ cells }) => cells[column]),
  );
  const titled = (pattern: RegExp): number[] =>
    filled.filter((column) => pattern.test(heading?.cells[column] ?? ""));
  const [time = filled[0] ?? 0] = titled(TIME_HEADING);
  const others = filled.filter((column) => column !== time);
  const rates = others.length === 1 ? others : titled(RATE_HEADING).filter((column) => column !== time);
  if (rates.length === 1 && rates[0] !== undefined) return [time, rates[0]];
  throw new UserError(
    `${file}:${data[0]?.line}: ${others.length === 0 ? "the rates are missing" : `there are ${filled.length} columns; keep two, or head the right ones time and rate`}`,
  );
}

/** The rate runs straight from each row to the next, and times count from the first row's. */
export function parseRateSeries(text: string, file: string): RatePoint[] {
  const rows = tableOf(text, file);
  const first = rows.findIndex(isData);
  const data = rows.slice(first);
  if (data.length > MAX_RATE_POINTS) throw new UserError(`${file} has over ${MAX_RATE_POINTS} rows`);
  const heading = rows.slice(0, first).findLast(({ cells }) => cells.filter(Boolean).length >= 2);
  const [timeColumn, rateColumn] = columnsOf(data, heading, file);
  const [unitMs, periodSeconds] = [
    unitMsIn(heading?.cells[timeColumn]),
    periodOf(heading?.cells[rateColumn]),
  ];
  const decimalCommas =
    data.some(({ cells }) => cells.some((cell) => /^\d+,\d+$/.test(cell))) || /\d;\s*"?\d/.test(text);
  const isDoubtful = (cell: string): boolean => AMBIGUOUS.test(decimalCommas ? cell.replace(".", ",") : cell);
  let [firstMs, lastMs] = [NaN, -Infinity];

  const points = data.map(({ line, cells }) => {
    const [time = "", rate = ""] = [cells[timeColumn], cells[rateColumn]];
    const refuse = (problem: string): UserError => new UserError(`${file}:${line}: ${problem}`);
    const doubtful = [time, rate].find(isDoubtful);
    if (doubtful)
      throw refuse(
        `${doubtful} can be read two ways; write it with no thousands separator, or not with three decimals`,
      );
    const units = numberIn(time);
    const timeMs = unitMs && units !== undefined ? units * unitMs : timeMsIn(time);
    const ratePerSecond = (numberIn(rate) ?? Infinity) / periodSeconds;
    if (timeMs === undefined) {
      throw refuse(
        `${JSON.stringify(time)} is not a time; write seconds, a duration such as 1m30s, or 2026-01-31T12:00:00Z`,
      );
    }
    if (ratePerSecond > MAX_RATE_PER_SECOND) {
      throw refuse(
        `${JSON.stringify(rate)} is not a rate from 0 to ${MAX_RATE_PER_SECOND} requests a second`,
      );
    }
    if (timeMs < lastMs) throw refuse(`${time} is earlier than the row above`);
    if (Number.isNaN(firstMs)) firstMs = timeMs;
    lastMs = timeMs;
    if (timeMs - firstMs > MAX_DURATION_SECONDS * 1000)
      throw refuse(`${time} is over 24h after the first row`);
    return { atMs: timeMs - firstMs, ratePerSecond };
  });
  if (firstMs > DAY_NUMBERS_FROM * 1000 && lastMs - firstMs <= 1000 && lastMs > firstMs) {
    throw new UserError(
      `${file}: these times look like a spreadsheet's day numbers; write seconds or timestamps`,
    );
  }
  if (lastMs === firstMs) throw new UserError(`${file}: every row has the same time`);
  if (points.every(({ ratePerSecond }) => ratePerSecond === 0))
    throw new UserError(`${file}: every rate is 0`);
  return points;
}

export const readRateSeries = (path: string): RatePoint[] => parseRateSeries(readTextFile(path), path);
