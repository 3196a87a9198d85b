// The messages of `fieldValidation` about a body as it was written, in Kubernetes' words.
import { isJsonObject } from "#kube/json";
import { duplicateField, repeatsIn, unknownField, type Repeats } from "../codec/repeated-keys.ts";
import type { WriteRequest } from "./request.ts";

export const MAX_PROBLEMS = 100;

const JSON_PATCH = "application/json-patch+json";
const OPERATION_FIELDS = new Set(["op", "path", "from", "value"]);

function repeatProblems(repeats: Repeats): string[] {
  const problems = new Set<string>();
  for (const { key, line, path } of repeatsIn(repeats)) {
    const inYaml = `line ${line}: key ${JSON.stringify(key)} already set in map`;
    problems.add(repeats.format === "YAML" ? inYaml : duplicateField(path));
    if (problems.size === MAX_PROBLEMS) break;
  }
  return [...problems];
}

const unknownInOperations = (patch: unknown): string[] =>
  (Array.isArray(patch) ? patch : []).flatMap((operation, index) =>
    Object.keys(isJsonObject(operation) ? operation : {})
      .filter((key) => !OPERATION_FIELDS.has(key))
      .map((key) => unknownField(`[${index}].${key}`)),
  );

/**
 * Returns the problems that need no schema to find: repeated keys, and unknown members of a JSON patch's operations.
 */
export function bodyProblems({ repeats, patchType, body }: WriteRequest): string[] {
  const repeated = repeats ? repeatProblems(repeats) : [];
  if (patchType !== JSON_PATCH) return repeated;
  return [...repeated, ...unknownInOperations(body)]
    .slice(0, MAX_PROBLEMS)
    .map((text) => `json patch ${text}`);
}

/** Joins a YAML body's problems into the single message that a refusal gives. */
export const asYamlError = (problems: readonly string[]): string =>
  ["yaml: unmarshal errors:", ...problems].join("\n  ");
