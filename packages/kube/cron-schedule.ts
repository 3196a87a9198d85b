// Parses a CronJob's schedule, with Kubernetes' error messages.
// Upstream: vendor/github.com/robfig/cron/v3/parser.go.
import { parseGoDuration } from "./go-duration.ts";

export interface Calendar {
  readonly minutes: ReadonlySet<number>;
  readonly hours: ReadonlySet<number>;
  readonly days: ReadonlySet<number>;
  readonly months: ReadonlySet<number>;
  readonly weekdays: ReadonlySet<number>;
  /**
   * Whether matching either the day of the month or the day of the week is enough, as it is when both are
   * restricted.
   */
  readonly eitherDay: boolean;
}

export type Schedule = Calendar | { readonly everyMs: number };

interface Field {
  readonly min: number;
  readonly max: number;
  /** Names for the field's values, starting at `min`. */
  readonly names?: readonly string[];
}

const FIELDS: readonly Field[] = [
  { min: 0, max: 59 },
  { min: 0, max: 23 },
  { min: 1, max: 31 },
  { min: 1, max: 12, names: "jan feb mar apr may jun jul aug sep oct nov dec".split(" ") },
  { min: 0, max: 6, names: "sun mon tue wed thu fri sat".split(" ") },
];
const SHORTHANDS = new Map([
  ["@yearly", "0 0 1 1 *"],
  ["@annually", "0 0 1 1 *"],
  ["@monthly", "0 0 1 * *"],
  ["@weekly", "0 0 * * 0"],
  ["@daily", "0 0 * * *"],
  ["@midnight", "0 0 * * *"],
  ["@hourly", "0 * * * *"],
]);

const notANumber = (word: string): string =>
  `failed to parse int from ${word}: strconv.Atoi: parsing "${word}": invalid syntax`;

function valueOf(word: string, { min, names = [] }: Field): number {
  const index = names.indexOf(word.toLowerCase());
  if (index >= 0) return min + index;
  return /^\+?\d+$/.test(word) ? Number(word) : NaN;
}

/**
 * Parses one item of a list (`*`, `5` or `1-5`, each with an optional `/step`) into its values, or an error
 * message.
 */
function readItem(item: string, field: Field): number[] | string {
  const [range = "", step, ...moreSteps] = item.split("/");
  const bounds = /^[*?](-|$)/.test(range) ? [] : range.split("-");
  const unreadable = bounds.find((word) => Number.isNaN(valueOf(word, field)));
  if (unreadable !== undefined) return notANumber(unreadable);
  if (bounds.length > 2) return `too many hyphens: ${item}`;
  if (moreSteps.length > 0) return `too many slashes: ${item}`;
  if (step !== undefined && !/^\+?\d+$/.test(step)) return notANumber(step);

  const isSingle = bounds.length === 1 && step === undefined;
  const [start = field.min, end = isSingle ? start : field.max] = bounds.map((word) => valueOf(word, field));
  if (start < field.min) return `beginning of range (${start}) below minimum (${field.min}): ${item}`;
  if (end > field.max) return `end of range (${end}) above maximum (${field.max}): ${item}`;
  if (start > end) return `beginning of range (${start}) beyond end of range (${end}): ${item}`;
  const stride = Number(step ?? 1);
  if (stride === 0) return `step of range should be a positive number: ${item}`;
  return Array.from({ length: Math.floor((end - start) / stride) + 1 }, (_, i) => start + i * stride);
}

const isWildcard = (word = ""): boolean => word.split(",").some((item) => /^[*?](\/1)?$/.test(item));

function readCalendar(text: string): Calendar | string {
  const words = text.split(/\s+/).filter(Boolean);
  if (words.length !== FIELDS.length)
    return `expected exactly 5 fields, found ${words.length}: [${words.join(" ")}]`;
  const fields = FIELDS.map((field, i) =>
    (words[i] ?? "").split(",").flatMap<number | string>((item) => (item ? readItem(item, field) : [])),
  );
  const values = (i: number): Set<number> => new Set(fields[i]?.map(Number));
  return (
    fields.flat().find((value) => typeof value === "string") ?? {
      minutes: values(0),
      hours: values(1),
      days: values(2),
      months: values(3),
      weekdays: values(4),
      eitherDay: !isWildcard(words[2]) && !isWildcard(words[4]),
    }
  );
}

function read(text: string): Schedule | string {
  if (text.includes("TZ")) return "cannot use TZ or CRON_TZ in schedule, use timeZone field instead";
  if (text.startsWith("@every ")) {
    const period = text.slice("@every ".length);
    const ms = parseGoDuration(period);
    if (ms !== undefined) return { everyMs: Math.max(1, Math.floor(ms / 1000)) * 1000 };
    return `failed to parse duration ${text}: time: invalid duration "${period}"`;
  }
  if (text.startsWith("@") && !SHORTHANDS.has(text)) return `unrecognized descriptor: ${text}`;
  return readCalendar(SHORTHANDS.get(text) ?? text);
}

/** Parses a CronJob's schedule, or says what is wrong with it. */
export function parseSchedule(text: string): Schedule | { readonly problem: string } {
  const schedule = read(text);
  return typeof schedule === "string" ? { problem: schedule } : schedule;
}
