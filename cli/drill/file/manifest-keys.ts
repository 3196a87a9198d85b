import { schemaTable } from "#kube/schema/table";
import { formatPath, suggestion } from "../../input/validate.ts";
import { isMapping, type YamlDocument } from "../../input/yaml-file.ts";

function* unknownKeys(value: unknown, type: string, path: PropertyKey[]): Generator<[PropertyKey[], string]> {
  const fields = schemaTable.types[type]?.fields;
  if (!fields || !isMapping(value)) return;
  for (const [key, inner] of Object.entries(value)) {
    const field = Object.hasOwn(fields, key) ? fields[key] : undefined;
    if (!field) yield [[...path, key], suggestion(key, Object.keys(fields), "")];
    else if (!field.shape) yield* unknownKeys(inner, field.type, [...path, key]);
    else {
      const items = Array.isArray(inner) ? inner.entries() : Object.entries(isMapping(inner) ? inner : {});
      for (const [index, item] of items) yield* unknownKeys(item, field.type, [...path, key, index]);
    }
  }
}

/** The API server refuses a mistyped key too, but only once it runs, and with no line or advice. */
export function keyProblems({ value, locate }: YamlDocument, apiVersion: string, kind: string): string[] {
  const type = schemaTable.kinds[`${apiVersion}/${kind}`] ?? "";
  return [...unknownKeys(value, type, [])]
    .filter(([path]) => !String(path.at(-1)).startsWith("$"))
    .map(([path, advice]) => `${locate(path)}: ${formatPath(path)} is not a key of a ${kind}${advice}`);
}
