// Times of day and dates, as dashboards and spreadsheets write them.

export const DAY_MS = 86_400_000;

/** The order of the day and the month in a date such as `01/02/2026`. */
export type DateOrder = "day first" | "month first";

const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const CLOCK = /^(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?: ?([ap])\.?m\.?)?$/i;
const ZONE = / ?(?:Z|UTC|GMT|(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?)$/i;
const DATE_AND_CLOCK = /^(?:[a-z]{3,9}, )?(.+?)(?:(?:T|,? )(\d{1,2}:\d\d.*))?$/i;
const YEAR_FIRST = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)$/;
const YEAR_LAST = /^(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)$/;
const NAMED_MONTH = /^(?:(\d\d?)[ -]([a-z]{3,9})\.?|([a-z]{3,9})\.? (\d\d?)),?[ -](\d{4}|\d\d)$/i;
const COMPACT = /^(20\d\d)(0[1-9]|1[0-2])([0-3]\d)T?([0-2]\d)([0-5]\d)([0-5]\d)?Z?$/;

/** Parses a time of day into milliseconds since midnight. `H:MM` is hours and minutes. */
export function clockMs(text: string): number | undefined {
  const [, hours, minutes, seconds = "0", half] = CLOCK.exec(text) ?? [];
  if (hours === undefined || (half && Number(hours) > 12)) return undefined;
  const hour = half ? (Number(hours) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hours);
  return Math.round(((hour * 60 + Number(minutes)) * 60 + Number(seconds.replace(",", "."))) * 1000);
}

function yearMonthDay(text: string, order: DateOrder): number[] | undefined {
  const yearFirst = YEAR_FIRST.exec(text);
  if (yearFirst) return yearFirst.slice(1).map(Number);
  const [, first, separator, second, year] = YEAR_LAST.exec(text) ?? [];
  const isDayFirst = order === "day first" || separator === ".";
  if (year) return (isDayFirst ? [year, second, first] : [year, first, second]).map(Number);
  const [, dayBefore, nameAfter, nameBefore, dayAfter, namedYear] = NAMED_MONTH.exec(text) ?? [];
  const month = MONTHS.indexOf((nameAfter ?? nameBefore ?? "").slice(0, 3).toLowerCase()) + 1;
  return month > 0 ? [Number(namedYear), month, Number(dayBefore ?? dayAfter)] : undefined;
}

export const hasZone = (text: string): boolean => ZONE.test(/\d:\d\d.*/.exec(text)?.[0] ?? "");

/** Unix milliseconds of a date, with or without a time. One that names no zone is taken for UTC. */
export function dateMs(written: string, order: DateOrder): number | undefined {
  const text = written.replace(
    COMPACT,
    (_, ...[year, month, day, hour, minute, second]: (string | undefined)[]) =>
      `${year}-${month}-${day} ${hour}:${minute}:${second ?? "00"}`,
  );
  const [, date = "", clock = "0:00"] = DATE_AND_CLOCK.exec(text) ?? [];
  const [year, month = 0, day] = yearMonthDay(date, order) ?? [];
  if (year === undefined) return undefined;
  const midnight = new Date(Date.UTC(year < 100 ? 2000 + year : year, month - 1, day));
  const timeMs = clockMs(clock.replace(ZONE, "")) ?? Infinity;
  if (midnight.getUTCMonth() !== month - 1 || midnight.getUTCDate() !== day || timeMs > DAY_MS)
    return undefined;
  const [, sign, hours = "0", minutes = "0"] = ZONE.exec(clock) ?? [];
  const offsetMs = (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  return midnight.getTime() + timeMs - offsetMs;
}

export const isDate = (text: string): boolean =>
  (dateMs(text, "day first") ?? dateMs(text, "month first")) !== undefined;
