import { isIPv4, isIPv6 } from "node:net";
import { RE2JS } from "re2js";
import { RecentMap } from "#base/recent-map";
import { parseGoDuration } from "#kube/go-duration";
import { cidr } from "../validation/formats.ts";

const MAX_REMEMBERED_PATTERNS = 1024;
const compiled = new RecentMap<RE2JS>(MAX_REMEMBERED_PATTERNS);

/** Compiles a pattern with Go's syntax and Go's linear running time. Throws if it is malformed. */
export function compilePattern(pattern: string): RE2JS {
  const expression = compiled.get(pattern) ?? RE2JS.compile(pattern);
  compiled.set(pattern, expression);
  return expression;
}

const like = (syntax: RegExp) => (text: string) => syntax.test(text);
const dateLike = (syntax: RegExp) => (text: string) => syntax.test(text) && !Number.isNaN(Date.parse(text));
const dateTime = dateLike(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i);

const HOURS_PER_UNIT = new Map([
  ["d", 24],
  ["w", 168],
]);

/** Reads a value of the format `duration` as milliseconds. Besides Go's units it may have days and weeks. */
export function parseSchemaDuration(text: string): number | undefined {
  const inHours = text.replaceAll(
    /(\d{1,9})([dw])/g,
    (_all, count: string, unit: string) => `${Number(count) * (HOURS_PER_UNIT.get(unit) ?? 0)}h`,
  );
  const ms = parseGoDuration(inHours.replace(/^[+-]/, ""));
  return ms !== undefined && text.startsWith("-") ? -ms : ms;
}

/** The checks of string formats, by name. Any other format is not checked. */
export const STRING_FORMATS = new Map<string, (text: string) => boolean>([
  ["date", dateLike(/^\d{4}-\d\d-\d\d$/)],
  ["date-time", dateTime],
  ["datetime", dateTime],
  ["byte", (text) => text.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(text)],
  ["uuid", like(/^[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$/i)],
  ["uri", (text) => text.startsWith("/") || URL.canParse(text)],
  ["email", like(/^[^@]+@[^@]+$/)],
  ["ipv4", isIPv4],
  ["ipv6", isIPv6],
  ["cidr", (text) => cidr(text).length === 0],
]);
