// The types of number that a fault's parameter or option can have, as users write them and as messages show them.
import { formatMs, formatShare } from "#base/amounts";
import { formatGoDuration, parseGoDuration } from "#kube/go-duration";

/** A `duration` is held in milliseconds, a `share` as a number from 0 to 1, and a `rate` in bits a second. */
export type NumberType = "duration" | "share" | "rate" | "integer";

export interface NumberRange {
  readonly type: NumberType;
  /** The smallest value allowed. Without it, any value above 0 is. */
  readonly min?: number;
  readonly max: number;
}

interface NumberSyntax {
  readonly parse: (text: string) => number | undefined;
  readonly format: (value: number) => string;
  /** Completes "must be …". */
  readonly expected: (range: NumberRange) => string;
}

const PREFIXES: Readonly<Record<string, number>> = { "": 1, k: 1e3, m: 1e6, g: 1e9 };

/** Reads `10mbit`, `10Mbps`, `10M` or `1MB/s`. `10mbps` is refused: tc reads it as bytes, and most people as bits. */
function parseRate(text: string): number | undefined {
  const [, digits, prefix = "", unit = ""] =
    /^(\d+(?:\.\d+)?) ?([kKmMgG]?)(bit|bit\/s|bps|B\/s|)$/.exec(text) ?? [];
  const isAmbiguous = unit === "" ? !/[kKMG]/.test(prefix) : unit === "bps" && !/[KMG]/.test(prefix);
  if (digits === undefined || isAmbiguous) return undefined;
  return Math.round(Number(digits) * (PREFIXES[prefix.toLowerCase()] ?? 1) * (unit === "B/s" ? 8 : 1));
}

function formatRate(bitsPerSecond: number): string {
  const [prefix, size] = Object.entries(PREFIXES).findLast(([, each]) => bitsPerSecond >= each) ?? ["", 1];
  return `${Number((bitsPerSecond / size).toPrecision(4))}${prefix}bit`;
}

const SYNTAX: Readonly<Record<NumberType, NumberSyntax>> = {
  duration: {
    parse: (text) => parseGoDuration(text.replace(/(?<=[\dmh]) (?=[\dmsh])/g, "")),
    format: formatMs,
    expected: ({ max }) =>
      `a duration with a unit, such as 90s or 1m30s, of at most ${formatGoDuration(max)}`,
  },
  share: {
    parse: (text) => (/^(\d+(\.\d+)?|\.\d+) ?%$/.test(text) ? Number.parseFloat(text) / 100 : undefined),
    format: formatShare,
    expected: () => "a percentage, such as 30%",
  },
  rate: {
    parse: parseRate,
    format: formatRate,
    expected: ({ min = 1, max }) =>
      `a rate from ${formatRate(min)} to ${formatRate(max)}, such as 10mbit or 500kB/s`,
  },
  integer: {
    parse: (text) => (/^\d+$/.test(text) ? Number(text) : undefined),
    format: String,
    expected: ({ min = 1, max }) => `a whole number from ${min} to ${max}`,
  },
};

export const isInRange = ({ min, max }: NumberRange, value: number): boolean =>
  (min === undefined ? value > 0 : value >= min) && value <= max;

/** Gives undefined for text that is not a value in the range. */
export function parseNumber(range: NumberRange, text: string): number | undefined {
  const value = SYNTAX[range.type].parse(text);
  return value !== undefined && isInRange(range, value) ? value : undefined;
}

export const formatNumber = ({ type }: NumberRange, value: number): string => SYNTAX[type].format(value);

/** Completes "must be …". */
export const expectedNumber = (range: NumberRange): string => SYNTAX[range.type].expected(range);
