// Finds the keys that a body gives twice. Parsers silently keep the last one, but Kubernetes warns or refuses.
import { isJsonObject, type JsonObject } from "#kube/json";
import { ownValue, setOwn } from "./json.ts";
import type { Field, Struct } from "./struct.ts";

/** An object as it was written, with every member in order. */
export class Members {
  constructor(readonly list: readonly Member[]) {}
}

export interface Member {
  readonly key: string;
  /** The line on which the value begins, counted from 1. */
  readonly line: number;
  /** A `Members`, a list or a scalar. */
  readonly value: unknown;
}

/** A body with a repeated key, as it was written. Kubernetes words its messages differently for each format. */
export interface Repeats {
  readonly format: "JSON" | "YAML";
  readonly written: unknown;
}

export const pathTo = (parent: string, key: string): string => (parent ? `${parent}.${key}` : key);

export const duplicateField = (path: string): string => `duplicate field ${JSON.stringify(path)}`;
export const unknownField = (path: string): string => `unknown field ${JSON.stringify(path)}`;

/**
 * Yields each member whose key came earlier in its object. JSON reports a member before those inside it, and YAML
 * after.
 */
export function* repeatsIn(
  { format, written }: Repeats,
  path = "",
): Generator<Member & { readonly path: string }> {
  if (Array.isArray(written)) {
    for (const [index, item] of written.entries())
      yield* repeatsIn({ format, written: item }, `${path}[${index}]`);
  }
  if (!(written instanceof Members)) return;
  const seen = new Set<string>();
  for (const member of written.list) {
    const own = { ...member, path: pathTo(path, member.key) };
    const isRepeat = seen.has(member.key);
    seen.add(member.key);
    if (isRepeat && format === "JSON") yield own;
    yield* repeatsIn({ format, written: member.value }, own.path);
    if (isRepeat && format === "YAML") yield own;
  }
}

/**
 * Reads JSON into a built-in kind as Go does: a struct or a map that is given twice keeps what both gave. The
 * problems name repeated and unknown fields, in the order that they were written.
 */
export function readIntoStruct(
  struct: Struct,
  written: Members,
): { document: JsonObject; problems: string[] } {
  const problems = new Set<string>();

  /** Reads the members of a struct of type `owner`, or else of a map whose values have type `element`. */
  function object(
    { list }: Members,
    path: string,
    into: JsonObject,
    owner?: Struct,
    element?: Struct,
  ): JsonObject {
    const seen = new Set<string>();
    for (const { key, value } of list) {
      const own = pathTo(path, key);
      const field = owner?.fields.get(key);
      if (owner && !field) {
        problems.add(unknownField(own));
        continue;
      }
      if (seen.has(key)) problems.add(duplicateField(own));
      seen.add(key);
      setOwn(
        into,
        key,
        field ? fieldValue(field, value, own, ownValue(into, key)) : fresh(value, own, element),
      );
    }
    return into;
  }

  function fieldValue(
    { shape, struct: type }: Field,
    value: unknown,
    path: string,
    earlier: unknown,
  ): unknown {
    if (!(value instanceof Members)) return fresh(value, path, type);
    const into = isJsonObject(earlier) && (type ?? shape) ? earlier : {};
    return shape === "map" ? object(value, path, into, undefined, type) : object(value, path, into, type);
  }

  function fresh(value: unknown, path: string, type: Struct | undefined): unknown {
    if (Array.isArray(value)) return value.map((item, index) => fresh(item, `${path}[${index}]`, type));
    return value instanceof Members ? object(value, path, {}, type) : value;
  }

  return { document: object(written, "", {}, struct), problems: [...problems] };
}
