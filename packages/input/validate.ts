import { distance } from "fastest-levenshtein";
import { z } from "zod";
import { UserError } from "#base/errors";
import type { YamlDocument } from "./yaml-file.ts";

export const MAX_PROBLEMS_SHOWN = 10;

/** Several errors in the input, reported together, one on each line. */
export class InputErrors extends UserError {
  constructor(readonly problems: readonly string[]) {
    const hidden = problems.length - MAX_PROBLEMS_SHOWN;
    super(
      [...problems.slice(0, MAX_PROBLEMS_SHOWN), ...(hidden > 0 ? [`and ${hidden} more`] : [])].join("\n"),
    );
  }
}

const problemsIn = (error: UserError): readonly string[] =>
  error instanceof InputErrors ? error.problems : [error.message];

/** Maps every item, even after one has thrown a `UserError`, and then throws all of those errors together. */
export function mapAll<T, R>(items: readonly T[], read: (item: T) => R): R[] {
  const problems = new Set<string>();
  const results = items.flatMap((item) => {
    try {
      return [read(item)];
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      for (const problem of problemsIn(error)) problems.add(problem);
      return [];
    }
  });
  if (problems.size > 0) throw new InputErrors([...problems]);
  return results;
}

/** Runs every check, and throws all of their errors together. */
export function checkAll(...checks: (() => unknown)[]): void {
  mapAll(checks, (check) => check());
}

/** Gives both results, or throws the errors of both together. */
export const readBoth = <A, B>(first: () => A, second: () => B): [A, B] =>
  mapAll<() => A | B, A | B>([first, second], (read) => read()) as [A, B];

type Issue = z.core.$ZodIssue;

const TYPE_NAMES: Readonly<Record<string, string>> = {
  object: "a mapping of keys to values",
  record: "a mapping of keys to values",
  array: "a list",
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
};

const QUOTED_NUMBER = "must be a number, with no quotes";

/** Replaces zod's message for an issue, where the schema has no message of its own. */
function wording(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case "invalid_type":
      if (
        /^(number|int)$/.test(issue.expected) &&
        typeof issue.input === "string" &&
        /^[\d.]+$/.test(issue.input)
      )
        return QUOTED_NUMBER;
      return issue.input === undefined
        ? "is required"
        : `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
    case "invalid_value":
      return `must be one of ${issue.values.map(String).join(", ")}`;
    case "unrecognized_keys": {
      const valid = issue.inst instanceof z.ZodObject ? Object.keys(issue.inst.shape) : [];
      return issue.keys.map((key) => `is not a known key${suggestion(key, valid)}`).join("\n");
    }
    default:
      return undefined;
  }
}

/** The end of a sentence that names the nearest valid word, or says `otherwise` if none is near. */
export function suggestion(
  key: string,
  valid: readonly string[],
  otherwise = `; use ${valid.join(", ")}`,
): string {
  const distanceTo = (candidate: string): number => distance(key.toLowerCase(), candidate.toLowerCase());
  const [nearest] = valid.toSorted((a, b) => distanceTo(a) - distanceTo(b));
  if (nearest === undefined) return "";
  return distanceTo(nearest) <= Math.max(2, key.length / 3) ? `; did you mean ${nearest}?` : otherwise;
}

function problemsOf(issue: Issue): { path: PropertyKey[]; message: string }[] {
  if (issue.code === "unrecognized_keys") {
    const messages = issue.message.split("\n");
    return issue.keys.map((key, index) => ({ path: [...issue.path, key], message: messages[index] ?? "" }));
  }
  if (issue.code !== "invalid_union") return [issue];
  // Of a union's branches, the one that accepts the value's type is the one that was meant.
  const wrongType = ({ code, path }: Issue): boolean => code === "invalid_type" && path.length === 0;
  const meant =
    issue.errors.find((branch) => !branch.some(wrongType)) ??
    issue.errors.find((branch) => branch.some(({ message }) => message === QUOTED_NUMBER));
  return meant?.flatMap((inner) => problemsOf({ ...inner, path: [...issue.path, ...inner.path] })) ?? [issue];
}

export const formatPath = (path: readonly PropertyKey[]): string =>
  path
    .map((part, index) => (typeof part === "number" ? `[${part}]` : `${index ? "." : ""}${String(part)}`))
    .join("");

/** Checks a document against a schema. Each problem is reported with its file, line and key. */
export function validate<S extends z.ZodType>(
  schema: S,
  { value, locate }: YamlDocument,
  whole = "the file",
): z.output<S> {
  const result = schema.safeParse(value, { error: wording });
  if (result.success) return result.data;
  throw new InputErrors(
    result.error.issues
      .flatMap(problemsOf)
      .map(({ path, message }) => `${locate(path)}: ${formatPath(path) || whole} ${message}`),
  );
}

/** Puts `file:line` before a message, unless it already starts with a more exact one. */
export const located = (source: string, message: string): string =>
  /^[^\n"]*?\.\w+:\d+: /.test(message) || message.startsWith(`${source}: `)
    ? message
    : `${source}: ${message}`;

/** Runs `work`, and puts `source` before the message of each `UserError` that it throws. */
export function withLocation<T>(source: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    throw new InputErrors(problemsIn(error).map((problem) => located(source, problem)));
  }
}
