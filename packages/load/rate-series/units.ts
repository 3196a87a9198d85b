// The units that a heading or a cell names.
import { parseGoDuration } from "#kube/go-duration";

const TIME_UNITS: readonly (readonly [RegExp, number])[] = [
  [/^(ns|nanos|nanoseconds?)$/, 1e-6],
  [/^([uµμ]s|micros|microseconds?)$/, 1e-3],
  [/^(ms|msecs?|millis|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
  [/^(w|wks?|weeks?)$/, 604_800_000],
];

/** Grafana writes `K`, `Mil` and `Bil`, or `K`, `M` and `B` before a unit. A small `m` could be milli or million. */
const SCALES: readonly (readonly [RegExp, number])[] = [
  [/^([kK]|[tT]housands?|x?1,?000s?|000s)$/, 1e3],
  [/^(M|[mM]il|[mM]illions?)$/, 1e6],
  [/^([bB]il|[bB]illions?)$/, 1e9],
];

/** The words for things that a load's requests can stand for. */
const COUNTED =
  /^(r|c|reqs?|requests?|counts?|hits?|calls?|ops?|operations?|quer(y|ies)|events?|evts?|msgs?|messages?|transactions?|rd|wr)$/;
const OTHER_MEASURE = /%|\b(percent(age)?|pct|[kmg]i?b|[kmg]?(bytes?|bits?|bps)|latency|millicores)\b/;
/** An abbreviated unit, such as `rps`, `qpm` or `krps`. */
const ABBREVIATION = /\b(k?)(?:[rqtco]|req)p([smhd])\b/g;
const ADVERBS = {
  minutely: "min",
  hourly: "h",
  daily: "d",
  weekly: "w",
  monthly: "month",
  yearly: "year",
  hz: "s",
};
const AMOUNT = String.raw`(\d+(?:[.,]\d+)?)`;
const PERIOD = new RegExp(String.raw`(?:/|\b(?:per|every|each)\b) ?(?:${AMOUNT}[ -]?)?(\p{L}+)?`, "gu");
/** A length of time with no `per`, as in `count (5 min)`, `5-minute requests` or `requests a minute`. */
const BARE_PERIOD = new RegExp(
  String.raw`(?<![\w.-])(?:${AMOUNT}[ -]?|an? )(\p{L}+)\b(?! (?:avg|average|mean))`,
  "gu",
);

/** A unit of time that is put in some way that the patterns above do not know, as in `hits last hour`. */
const STRAY_TIME_UNIT = /\b(minute|hour|day|week|month|year)s?\b(?! (?:avg|average|mean))/;

export const timeUnitMs = (word: string): number | undefined =>
  TIME_UNITS.find(([pattern]) => pattern.test(word.toLowerCase()))?.[1];

const scaleOf = (word: string): number | undefined => SCALES.find(([pattern]) => pattern.test(word))?.[1];

/** Sets apart the words of `requests_per_min` and `RequestsPerMin`. */
export const spacedWords = (text: string): string =>
  text.replace(/_|(?<=[a-z]{2})(?=[A-Z])|(?<=[pP]er)(?=\d)/g, " ");

export interface RateUnit {
  /** The time that the number is a count over. Absent if none is named. */
  readonly periodMs?: number;
  /** The factor of the numbers, such as 1000 for thousands. */
  readonly scale: number;
  /**
   * The meaning of a number with no period: `count` is of what happened in each row's interval, `total` may be a
   * running total, and `requests` may be a count or a rate.
   */
  readonly measure?: "count" | "total" | "requests" | "rate";
}

/** A unit, or a `problem` that completes a sentence about the text. */
export type UnitReading = RateUnit | { readonly problem: string };

const lengthMsOf = (amount = "1", word = ""): number =>
  Number(amount.replace(",", ".")) * (timeUnitMs(word) ?? NaN);

/** The periods that the words name, with NaN for one that is no known length of time. */
function periodsIn(words: string): number[] {
  const named = [
    ...[...words.matchAll(PERIOD)].map(([, amount, word]) => lengthMsOf(amount, word)),
    ...[...words.matchAll(ABBREVIATION)].map(([, , word]) => lengthMsOf("1", word)),
    ...Object.entries(ADVERBS).flatMap(([adverb, word]) =>
      words.split(/\W+/).includes(adverb) ? lengthMsOf("1", word) : [],
    ),
  ];
  if (named.length > 0) return [...new Set(named)];
  return [...words.matchAll(BARE_PERIOD)].map(([, amount, word]) => lengthMsOf(amount, word)).filter(Boolean);
}

/**
 * The unit of a query. Grafana heads a column with its PromQL, and Datadog has its query in a column beside the values.
 */
function unitOfQuery(query: string): UnitReading | undefined {
  const [, range] = /\bincrease\(.*?\[(\w+)/.exec(query) ?? [];
  const [, word] = /\bper_(second|minute|hour)\(/.exec(query) ?? [];
  const isRate = /\bi?rate\(.*\[|\.as_rate\(/.test(query);
  const isCount = /\bincrease\(|\.as_count\(/.test(query);
  if (!word && !isRate && !isCount) return undefined;
  if (/[*/]/.test(query)) return { problem: "is a query with arithmetic, so its unit is unknown" };
  if (word) return { periodMs: timeUnitMs(word), scale: 1, measure: "count" };
  return { periodMs: isRate ? 1000 : parseGoDuration(range ?? ""), scale: 1, measure: "count" };
}

function measureOf(words: string): RateUnit["measure"] {
  if (/\b(rate|throughput|load)\b/.test(words)) return "rate";
  if (/\b(total|cumulative)\b/.test(words)) return "total";
  if (/\b(count|sum)\b/.test(words)) return "count";
  return words.split(/\W+/).some((word) => word.length > 2 && COUNTED.test(word)) ? "requests" : undefined;
}

export function unitOfHeading(heading: string): UnitReading {
  // Labels, URL paths and CloudWatch's namespaces have slashes that divide nothing.
  const text = heading.replace(
    /\{.*?\}|(?<=^|\b(?:GET|POST|PUT|PATCH|DELETE|HEAD) |=)"?\/\S*|\bAWS\/\S+/g,
    " ",
  );
  const ofQuery = unitOfQuery(text);
  if (ofQuery) return ofQuery;
  const words = spacedWords(text).toLowerCase();
  const [periodMs, other] = periodsIn(words);
  const bracketed = [...spacedWords(text).matchAll(/[([](?:in )?(.*?)[)\]]/g)].map(([, inner = ""]) =>
    inner.trim(),
  );
  if (OTHER_MEASURE.test(words) || (periodMs === undefined && bracketed.some(timeUnitMs)))
    return { problem: "is no measure of requests" };
  const isUnknown = periodMs === undefined ? STRAY_TIME_UNIT.test(words) : !(periodMs > 0);
  if (isUnknown || other !== undefined) return { problem: "has a unit that is unknown" };
  const scales = [
    ...bracketed.map((inner) => scaleOf(inner.replace("×", "x").replace(/^x /, "x").split(/[ /]/)[0] ?? "")),
    scaleOf(/\b(thousand|million|billion)s?\b/.exec(words)?.[0] ?? ""),
    /\bk ?(req\w*|[rqt]p[smhd])\b/.test(words) ? 1000 : undefined,
  ];
  return { periodMs, scale: scales.find(Boolean) ?? 1, measure: measureOf(words) };
}

/** Parses the text after the number in a cell, such as `K req/s`. Gives undefined if it is unknown. */
export function unitOfSuffix(suffix: string): RateUnit | undefined {
  const [, prefix = "", rest = ""] = /^([kKM](?:il\b)?|[bB]il\b|) ?(.*)$/.exec(suffix) ?? [];
  const scale = prefix === "" ? 1 : scaleOf(prefix);
  const words = rest.toLowerCase();
  const [periodMs, other] = periodsIn(words);
  const counted = words
    .replace(PERIOD, "")
    .replace(ABBREVIATION, "")
    .replace(/\bhz\b/, "")
    .trim();
  const isKnown = (counted === "" || COUNTED.test(counted)) && other === undefined && (periodMs ?? 1) > 0;
  return scale !== undefined && isKnown ? { periodMs, scale } : undefined;
}
