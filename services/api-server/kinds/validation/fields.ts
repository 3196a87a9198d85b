// Validators of single fields. Each returns an iterable of errors, so that `yield*` composes them.
import { sameJson } from "#kube/meta";
import { duplicate, invalid, required, unsupported, type FieldError } from "../../errors/field-errors.ts";
import { MAX_PORT, outOfRange, percent, portName, type Format } from "./formats.ts";

export type Errors = Iterable<FieldError>;

const NONE: Errors = [];
export const NOT_NEGATIVE = "must be greater than or equal to 0";
export const PROTOCOLS = ["SCTP", "TCP", "UDP"];

/** Checks a text against a format. An absent value passes. */
export const formatted = (path: string, text: string | undefined, format: Format): Errors =>
  text === undefined ? NONE : format(text).map((problem) => invalid(path, text, problem));

export const requiredFormat = (path: string, text: string | undefined, format: Format): Errors =>
  text ? formatted(path, text, format) : [required(path)];

export const present = (path: string, value: unknown, detail = ""): Errors =>
  value === undefined || value === "" ? [required(path, detail)] : NONE;

export const nonNegative = (path: string, value: number | undefined): Errors =>
  value !== undefined && value < 0 ? [invalid(path, value, NOT_NEGATIVE)] : NONE;

export function* nonNegativeFields<K extends string>(
  path: string,
  object: Partial<Record<NoInfer<K>, number>>,
  names: readonly K[],
): Errors {
  for (const name of names) yield* nonNegative(`${path}.${name}`, object[name]);
}

export const inRange = (path: string, value: number | undefined, min: number, max: number): Errors =>
  value !== undefined && (value < min || value > max) ? [invalid(path, value, outOfRange(min, max))] : NONE;

/** Checks that a value is a supported one. An absent value passes. */
export const oneOf = (path: string, value: string | undefined, supported: readonly string[]): Errors =>
  value === undefined || supported.includes(value) ? NONE : [unsupported(path, value, supported)];

export const requiredOneOf = (
  path: string,
  value: string | undefined,
  supported: readonly string[],
): Errors => (value ? oneOf(path, value, supported) : [required(path)]);

export const immutable = (path: string, value: unknown, old: unknown): Errors =>
  sameJson(value, old) ? NONE : [invalid(path, value, "field is immutable")];

export function* immutableFields<T>(
  path: string,
  object: T,
  old: T,
  names: readonly (keyof T & string)[],
): Errors {
  for (const name of names) yield* immutable(path ? `${path}.${name}` : name, object[name], old[name]);
}

export const portNumber = (path: string, port = 0): Errors => inRange(path, port, 1, MAX_PORT);

export const portNumberOrName = (path: string, port: number | string = 0): Errors =>
  typeof port === "string" ? formatted(path, port, portName) : portNumber(path, port);

/** Validates a count such as `3` or `"25%"`. */
export const countOrPercent = (path: string, value: number | string | undefined): Errors =>
  typeof value === "string" ? formatted(path, value, percent) : nonNegative(path, value);

export const atMostAll = (path: string, value: number | string | undefined): Errors =>
  typeof value === "string" && Number.parseInt(value, 10) > 100
    ? [invalid(path, value, "must not be greater than 100%")]
    : NONE;

/** Whether a count or percentage is zero. Text that is no number counts as zero. */
export const isZeroCount = (value: number | string = 0): boolean => !Number(String(value).replace(/%$/, ""));

export function each<T>(
  path: string,
  items: readonly T[] | undefined,
  check: (path: string, item: T) => Errors,
): Errors {
  // Most lists are absent, and a generator for each would be a large part of a write's cost.
  return items ? eachOf(path, items, check) : NONE;
}

function* eachOf<T>(path: string, items: readonly T[], check: (path: string, item: T) => Errors): Errors {
  for (const [index, item] of items.entries()) yield* check(`${path}[${index}]`, item);
}

/** Adds the value to `seen`, and returns an error if it was there already. */
export function unique(path: string, value: string | number | undefined, seen: Set<unknown>): Errors {
  if (value === undefined || value === "") return NONE;
  if (seen.has(value)) return [duplicate(path, value)];
  seen.add(value);
  return NONE;
}

/** Returns the names of the given fields that are set, for types in which only one may be. */
export const fieldsSet = <T, K extends keyof T>(object: T, names: readonly K[]): K[] =>
  names.filter((name) => object[name] !== undefined);

/** Returns the paths at which two values differ, such as `spec.containers[0].image`. */
export function changedPaths(path: string, value: unknown, old: unknown): string[] {
  if (sameJson(value, old)) return [];
  if (!(value instanceof Object && old instanceof Object)) return [path];
  const now = value as Record<string, unknown>;
  const before = old as Record<string, unknown>;
  return Object.keys({ ...before, ...now }).flatMap((key) =>
    changedPaths(Array.isArray(value) ? `${path}[${key}]` : `${path}.${key}`, now[key], before[key]),
  );
}

export const sameExcept = <T extends object>(a: T, b: T, names: readonly (keyof T)[]): boolean =>
  sameJson(a, { ...b, ...Object.fromEntries(names.map((name) => [name, a[name]])) });
