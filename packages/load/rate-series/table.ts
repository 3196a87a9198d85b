// Finds the column of times and the column of rates in a CSV file.
import { CsvError, parse } from "csv-parse/sync";
import { MAX_RATE_POINTS } from "../shape.ts";
import { isNumber } from "./numbers.ts";
import { isRate } from "./rates.ts";
import type { Cell, SeriesFile } from "./series-file.ts";
import { formOf } from "./times.ts";
import { spacedWords } from "./units.ts";

interface Row {
  readonly line: number;
  readonly cells: readonly string[];
}

export interface Column {
  readonly heading?: Cell;
  readonly cells: readonly Cell[];
  readonly mayHaveDecimalCommas: boolean;
}

export interface Table {
  readonly times: Column;
  readonly rates: Column;
  /** Texts besides the heading that may give the rates' unit: a query in a column beside them, and the titles above. */
  readonly captions: readonly (Cell & { readonly isQuery?: boolean })[];
}

/** The delimiters in order of preference. A comma comes late, as it may be a decimal mark. */
const DELIMITERS = ["\t", ";", ",", "|"];
/** How many rows are sampled to choose the delimiter and the columns. */
const SAMPLE_ROWS = 1000;
const MAX_LINE_LENGTH = 20_000;
const TIME_HEADING = /^\W*(time\w*|date\w*|(sec|second|minute|hour)s?|elapsed|offset|at|ts?)\b/i;
const RATE_HEADING = /rate|[rq]p[smhd]|req|value|load|count|hits/i;
/** Exports in the long form have a row for each series and time, and name the series in such a column. */
const SERIES_HEADING = /^(series|group|query|metric|host|service|instance|pod)$/i;

/** Turns every kind of space or digit into the plain one, and removes invisible marks. */
const tidied = (cell: string): string =>
  cell
    .normalize("NFKC")
    .replace(/\p{Cf}/gu, "")
    .replace(/\s+/g, " ")
    .trim();

function rowsOf(text: string, delimiter: string, to?: number): Row[] {
  const records = parse(text, {
    delimiter,
    to,
    trim: true,
    info: true,
    comment: "#",
    comment_no_infix: true,
    relax_column_count: true,
    relax_quotes: true,
    skip_empty_lines: true,
  }) as unknown as { record: string[]; info: { lines: number } }[];
  return records
    .map(({ record, info }) => ({ line: info.lines, cells: record.map(tidied) }))
    .filter(({ cells }) => cells.some(Boolean));
}

const cellOf = ({ line, cells }: Row, columns: readonly number[]): Cell => ({
  line,
  text: columns
    .map((column) => cells[column] ?? "")
    .join(" ")
    .trim(),
});

function hasTimeAndRate({ cells }: Row): boolean {
  const values = cells.filter((cell) => formOf(cell) ?? isRate(cell));
  return values.length > 1 && values.some(formOf) && values.some(isRate);
}

const startsWithTime = ({ cells }: Row): boolean =>
  cells.length > 1 && formOf(cells.find(Boolean) ?? "") !== undefined;

function splitRows(text: string, seriesFile: SeriesFile): { rows: Row[]; delimiter: string } {
  const scoreOf = (delimiter: string): number => {
    try {
      const sample = rowsOf(text, delimiter, SAMPLE_ROWS);
      return sample.filter(hasTimeAndRate).length + sample.filter(startsWithTime).length;
    } catch {
      return 0;
    }
  };
  const scores = DELIMITERS.map(scoreOf);
  const best = Math.max(...scores);
  const delimiter =
    (best > 0 ? DELIMITERS[scores.indexOf(best)] : DELIMITERS.find((each) => text.includes(each))) ?? ",";
  try {
    return { rows: rowsOf(text, delimiter), delimiter };
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw seriesFile.refusal(undefined, `it is not valid CSV: ${error.message}`);
  }
}

const isHeading = ({ cells }: Row): boolean => cells.some((cell) => TIME_HEADING.test(spacedWords(cell)));

/**
 * The index of the first row of data. The data may begin with a gap, or with a mistake that must not be taken for a
 * heading.
 */
function firstDataRow(rows: readonly Row[]): number {
  let first = rows.findIndex(hasTimeAndRate);
  if (first < 0)
    first = rows.findIndex(
      (row) => row.cells.filter((cell) => formOf(cell)).length > 0 && row.cells.length > 1,
    );
  const isData = (row: Row): boolean =>
    !isHeading(row) && row.cells.length > 1 && row.cells.some((cell) => formOf(cell) ?? isRate(cell));
  for (let above = rows[first - 1]; above && isData(above); above = rows[first - 1]) first--;
  return first;
}

/** Chooses the columns. `time` has two where the date and the time of day are in separate columns. */
function chooseColumns(
  data: readonly Row[],
  heading: Row | undefined,
  seriesFile: SeriesFile,
): { time: number[]; rate: number } {
  const sample = data.slice(0, SAMPLE_ROWS);
  const width = Math.max(heading?.cells.length ?? 0, ...sample.map(({ cells }) => cells.length));
  const textsIn = (column: number): string[] =>
    sample.map(({ cells }) => cells[column] ?? "").filter(Boolean);
  const titleOf = (column: number): string => spacedWords(heading?.cells[column] ?? "");
  const filled = Array.from({ length: width }, (_, column) => column).filter(
    (column) => textsIn(column).length > 0,
  );
  const holding = (form: string): number | undefined =>
    filled.find((column) => formOf(textsIn(column)[0] ?? "") === form);

  const date = holding("date");
  const clock = holding("clock");
  const titled = filled.find((column) => TIME_HEADING.test(titleOf(column)) && column !== date);
  const isDayAlone = date !== undefined && !/:|\d{12}/.test(textsIn(date)[0] ?? "");
  const single = isDayAlone ? (titled ?? date) : (date ?? clock ?? titled);
  const time = isDayAlone && clock !== undefined ? [date, clock] : [single ?? filled[0] ?? 0];

  const others = filled.filter((column) => !time.includes(column));
  const numeric = others.filter((column) => textsIn(column).some(isRate));
  const named = (pattern: RegExp): number[] => numeric.filter((column) => pattern.test(titleOf(column)));
  const [rate] =
    [others, numeric, named(/^rate$/i), named(RATE_HEADING)].find(({ length }) => length === 1) ?? [];
  if (rate !== undefined) return { time, rate };
  if (numeric.length === 0) throw seriesFile.refusal(data[0], "the rates are missing");
  throw seriesFile.refusal(
    heading ?? data[0],
    `there are ${filled.length} columns; keep two, or head the right ones time and rate`,
  );
}

/** Refuses an unquoted `1,500` or `2,5` in a comma-separated file, where it would be split in two. */
function refuseSplitNumbers(data: readonly Row[], heading: Row | undefined, seriesFile: SeriesFile): void {
  const width = (heading ?? data[0])?.cells.findLastIndex(Boolean) ?? 0;
  const split = data.find(({ cells }) => width > 0 && isNumber(cells[width + 1] ?? ""));
  if (split && (heading || !data[0]?.cells[width + 1]))
    throw seriesFile.refusal(
      split,
      "this row has more numbers than the first has cells; put a number that has a comma in quotes",
    );
}

/** Refuses a file with rows from two series for one time, which would look like a jump in the rate. */
function refuseSeveralSeries(
  data: readonly Row[],
  heading: Row | undefined,
  time: readonly number[],
  seriesFile: SeriesFile,
): void {
  for (const [column, title] of heading?.cells.entries() ?? []) {
    if (!SERIES_HEADING.test(title)) continue;
    const seriesByTime = new Map<string, string>();
    for (const row of data) {
      const at = cellOf(row, time).text;
      const series = cellOf(row, [column]).text;
      if (!isRate(series) && (seriesByTime.get(at) ?? series) !== series)
        throw seriesFile.refusal(
          row,
          `${at} has a row for another ${title} too; export one series, or their sum`,
        );
      seriesByTime.set(at, series);
    }
  }
}

export function readTable(text: string, seriesFile: SeriesFile): Table {
  if (text.includes("\0"))
    throw seriesFile.refusal(undefined, "it holds zero bytes, so it is not CSV; save it as UTF-8");
  const long = text.split("\n").findIndex(({ length }) => length > MAX_LINE_LENGTH);
  if (long >= 0)
    throw seriesFile.refusal(
      { line: long + 1 },
      `this line has over ${MAX_LINE_LENGTH} characters; export one series`,
    );
  const { rows, delimiter } = splitRows(text, seriesFile);
  const first = firstDataRow(rows);
  const data = first < 0 ? [] : rows.slice(first);
  if (data.length < 2)
    throw seriesFile.refusal(
      undefined,
      "a rate series needs at least two rows, each with a time and a rate, and commas, semicolons or tabs between",
    );
  if (data.length > MAX_RATE_POINTS)
    throw seriesFile.refusal(undefined, `it has over ${MAX_RATE_POINTS} rows`);
  const above = rows.slice(0, first);
  const heading = above.findLast(({ cells }) => cells.slice(1).some(Boolean));
  if (delimiter === ",") refuseSplitNumbers(data, heading, seriesFile);
  const { time, rate } = chooseColumns(data, heading, seriesFile);
  refuseSeveralSeries(data, heading, time, seriesFile);

  const mayHaveDecimalCommas =
    delimiter === ";" ||
    data.some((row) => [time, [rate]].some((columns) => /^\d+,\d+$/.test(cellOf(row, columns).text)));
  const columnOf = (columns: readonly number[]): Column => ({
    heading: heading && cellOf(heading, columns),
    cells: data.map((row) => cellOf(row, columns)),
    mayHaveDecimalCommas,
  });
  const query = heading?.cells.findIndex((title) => /^(query|series|metric)$/i.test(title)) ?? -1;
  const captions = [
    ...(query >= 0 && data[0] ? [{ ...cellOf(data[0], [query]), isQuery: true }] : []),
    ...above.filter((row) => row !== heading).map(({ line, cells }) => ({ line, text: cells.join(" ") })),
  ];
  return { times: columnOf(time), rates: columnOf([rate]), captions };
}
