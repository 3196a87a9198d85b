import { parseGoDuration } from "#kube/go-duration";

interface Field {
  readonly min: number;
  readonly max: number;
  /** Words for the values from `min` up. */
  readonly names?: readonly string[];
}

const FIELDS: readonly Field[] = [
  { min: 0, max: 59 },
  { min: 0, max: 23 },
  { min: 1, max: 31 },
  { min: 1, max: 12, names: "jan feb mar apr may jun jul aug sep oct nov dec".split(" ") },
  { min: 0, max: 6, names: "sun mon tue wed thu fri sat".split(" ") },
];
const SHORTHANDS = /^@(yearly|annually|monthly|weekly|daily|midnight|hourly)$/;

const notANumber = (word: string): string =>
  `failed to parse int from ${word}: strconv.Atoi: parsing "${word}": invalid syntax`;

function valueOf(word: string, { min, names = [] }: Field): number {
  const index = names.indexOf(word.toLowerCase());
  if (index >= 0) return min + index;
  return /^\+?\d+$/.test(word) ? Number(word) : NaN;
}

/** One item of a list: `*`, `5`, `1-5`, each with an optional `/step`. */
function itemProblem(item: string, field: Field): string | undefined {
  const [range = "", step, ...moreSteps] = item.split("/");
  const bounds = /^[*?](-|$)/.test(range) ? [] : range.split("-");
  const unreadable = bounds.find((word) => Number.isNaN(valueOf(word, field)));
  if (unreadable !== undefined) return notANumber(unreadable);
  if (bounds.length > 2) return `too many hyphens: ${item}`;
  if (moreSteps.length > 0) return `too many slashes: ${item}`;
  if (step !== undefined && !/^\+?\d+$/.test(step)) return notANumber(step);

  const [start = field.min, end = step === undefined ? start : field.max] = bounds.map((word) =>
    valueOf(word, field),
  );
  if (start < field.min) return `beginning of range (${start}) below minimum (${field.min}): ${item}`;
  if (end > field.max) return `end of range (${end}) above maximum (${field.max}): ${item}`;
  if (start > end) return `beginning of range (${start}) beyond end of range (${end}): ${item}`;
  return Number(step) === 0 ? `step of range should be a positive number: ${item}` : undefined;
}

/** What is wrong with a CronJob's schedule, if anything. */
export function scheduleProblem(schedule: string): string | undefined {
  if (schedule.includes("TZ")) return "cannot use TZ or CRON_TZ in schedule, use timeZone field instead";
  if (schedule.startsWith("@every ")) {
    const period = schedule.slice("@every ".length);
    if (parseGoDuration(period) !== undefined) return undefined;
    return `failed to parse duration ${schedule}: time: invalid duration "${period}"`;
  }
  if (schedule.startsWith("@"))
    return SHORTHANDS.test(schedule) ? undefined : `unrecognized descriptor: ${schedule}`;
  const words = schedule.split(/\s+/).filter(Boolean);
  if (words.length !== FIELDS.length)
    return `expected exactly 5 fields, found ${words.length}: [${words.join(" ")}]`;
  const problems = FIELDS.flatMap((field, i) =>
    words[i]?.split(",").map((item) => item && itemProblem(item, field)),
  );
  return problems.find(Boolean);
}
