import { formatPath, suggestion } from "#input/validate";
import type { YamlDocument } from "#input/yaml-file";
import { isJsonObject } from "#kube/json";
import { schemaTable } from "#kube/schema/table";

const whole = (value: unknown): string | undefined =>
  Number.isInteger(value) ? undefined : "a whole number";

/** By schema type, a check that gives what a wrong value should have been. */
const SCALAR_CHECKS: Readonly<Record<string, (value: unknown) => string | undefined>> = {
  string: (value) => (typeof value === "string" ? undefined : "text, in quotes"),
  boolean: (value) => (typeof value === "boolean" ? undefined : "true or false"),
  int32: whole,
  int64: whole,
};

function typeOf(value: unknown): string {
  if (typeof value === "string") return "text";
  if (typeof value === "number") return Number.isInteger(value) ? "a number" : "a fraction";
  if (typeof value === "boolean") return "true or false, as YAML reads this word";
  return Array.isArray(value) ? "a list" : "a mapping";
}

function* problemsIn(value: unknown, type: string, path: PropertyKey[]): Generator<[PropertyKey[], string]> {
  const expected = value === null ? undefined : SCALAR_CHECKS[type]?.(value);
  // The value is not quoted, as it may be from a Secret or from `--set`. The line number is enough to find it.
  if (expected) yield [path, `must be ${expected}, not ${typeOf(value)}`];
  const fields = schemaTable.types[type]?.fields;
  if (!fields || !isJsonObject(value)) return;
  // A key that starts with a dollar sign is a directive of a strategic merge patch.
  for (const [key, inner] of Object.entries(value).filter(([key]) => !key.startsWith("$"))) {
    const field = Object.hasOwn(fields, key) ? fields[key] : undefined;
    if (!field) yield [[...path, key], `is not a known key${suggestion(key, Object.keys(fields), "")}`];
    else if (!field.shape) yield* problemsIn(inner, field.type, [...path, key]);
    else {
      const items = Array.isArray(inner) ? inner.entries() : Object.entries(isJsonObject(inner) ? inner : {});
      for (const [index, item] of items) yield* problemsIn(item, field.type, [...path, key, index]);
    }
  }
}

/**
 * Lists an object's unknown keys and wrongly typed values. The API server refuses them too, but only once a cluster
 * runs, and with no line number or suggestion.
 */
export function keyProblems({ value, locate }: YamlDocument, apiVersion: string, kind: string): string[] {
  const type = schemaTable.kinds[`${apiVersion}/${kind}`] ?? "";
  return [...problemsIn(value, type, [])].map(
    ([path, problem]) => `${locate(path)}: ${formatPath(path)} ${problem}`,
  );
}
