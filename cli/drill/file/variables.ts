import { UserError } from "#kit/errors";
import { isJsonObject } from "#kube/json";
import { suggestion } from "../../input/validate.ts";
import type { YamlDocument } from "../../input/yaml-file.ts";
import type { Variables } from "../record.ts";

const MAX_MATRIX_RUNS = 64;
export const VARIABLE_NAME = /^[A-Za-z_]\w*$/;
const REFERENCE = /\$(\$?)\{(\w+)\}/g;
/** Under these keys are manifests and bodies, where `${HOME}` may be meant for a shell. */
const FOREIGN_KEYS = new Set<PropertyKey>(["manifests", "apply", "with", "body", "cluster"]);

/**
 * Fills in each `${name}`. Text that is only that takes the variable's type, and `$${name}` is left as
 * `${name}`. With `strict`, an unknown name is a mistake, except inside a manifest.
 */
export function substitute(
  document: YamlDocument,
  variables: Variables,
  { strict = false } = {},
): YamlDocument {
  const fill = (text: string, path: readonly PropertyKey[]): unknown => {
    const whole = /^\$\{(\w+)\}$/.exec(text)?.[1];
    if (whole !== undefined && Object.hasOwn(variables, whole)) return variables[whole];
    return text.replace(REFERENCE, (reference, escape: string, name: string) => {
      if (Object.hasOwn(variables, name)) return escape ? reference.slice(1) : String(variables[name]);
      if (escape || !strict || path.some((key) => FOREIGN_KEYS.has(key))) return reference;
      const advice = suggestion(name, Object.keys(variables));
      throw new UserError(`${document.locate(path)}: there is no variable ${name}${advice}`);
    });
  };
  const walk = (value: unknown, path: readonly PropertyKey[]): unknown => {
    if (typeof value === "string") return fill(value, path);
    if (Array.isArray(value)) return value.map((item, index) => walk(item, [...path, index]));
    if (!isJsonObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, walk(item, [...path, key])]));
  };
  return { ...document, value: walk(document.value, []) };
}

type Matrix = Readonly<Record<string, readonly Variables[string][]>> | readonly Variables[];

/** A list gives the runs themselves; a mapping, every combination of its lists. */
export function runsOf(matrix: Matrix): readonly Variables[] {
  const tooMany = new UserError(`a matrix may have ${MAX_MATRIX_RUNS} runs at most`);
  if (Array.isArray(matrix)) {
    if (matrix.length > MAX_MATRIX_RUNS) throw tooMany;
    return matrix as readonly Variables[];
  }
  let runs: Variables[] = [{}];
  for (const [name, values] of Object.entries(matrix as Exclude<Matrix, readonly Variables[]>)) {
    if (runs.length * values.length > MAX_MATRIX_RUNS) throw tooMany;
    runs = runs.flatMap((run) => values.map((value) => ({ ...run, [name]: value })));
  }
  return runs;
}
