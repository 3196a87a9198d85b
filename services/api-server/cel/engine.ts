// CEL as Kubernetes 1.34 sets it up, on the library @bufbuild/cel.
// Upstream: staging/src/k8s.io/apiserver/pkg/cel/environment/base.go.
import { celMap, type CelValue } from "@bufbuild/cel";
import type { CelCompilation, CelEngine, CelType } from "../cel-engine.ts";
import { Checker, TYPE_NAMES } from "./checker.ts";
import { leastEstimateOf } from "./estimate.ts";
import { evaluatorOf, FUNCTIONS } from "./evaluator.ts";
import { authorizerVariables } from "./library/authorizer.ts";
import { OPTIONAL } from "./library/optionals.ts";
import { typeOfSchema } from "./schema-types.ts";
import { CompileError, parseExpression } from "./syntax.ts";
import { converter } from "./values.ts";

const MAX_EXPRESSION_CHARACTERS = 100_000;
const MAX_REPORTED_ERRORS = 10;

/** Words an error as cel-go does: its place, its message, and the line with a pointer beneath. */
function describe(source: string, { message, offset }: CompileError): string {
  const linesBefore = source.slice(0, offset).split("\n");
  const column = linesBefore.at(-1)?.length ?? 0;
  const line = source.split("\n")[linesBefore.length - 1] ?? "";
  return `ERROR: <input>:${linesBefore.length}:${column + 1}: ${message}\n | ${line}\n | ${".".repeat(column)}^`;
}

function compile(source: string, declared: Readonly<Record<string, CelType>>): CelCompilation {
  if (source.length > MAX_EXPRESSION_CHARACTERS) {
    return { error: `ERROR: the expression has more than ${MAX_EXPRESSION_CHARACTERS} characters` };
  }
  const variables = new Map(Object.entries(declared));
  const isDottedName = (name: string): boolean =>
    variables.has(name) || TYPE_NAMES.has(name) || FUNCTIONS.find(name) !== undefined;
  try {
    const node = parseExpression(source, isDottedName);
    const checker = new Checker(source, variables, (name) => FUNCTIONS.find(name));
    const resultType = checker.check(node);
    if (checker.errors.length === 0) {
      const leastEstimatedCost = leastEstimateOf(node, checker.types);
      return { resultType, leastEstimatedCost, uses: checker.uses, run: evaluatorOf(node) };
    }
    const errors = checker.errors.slice(0, MAX_REPORTED_ERRORS).sort((a, b) => a.offset - b.offset);
    return { error: errors.map((error) => describe(source, error)).join("\n") };
  } catch (error) {
    if (error instanceof RangeError) return { error: "ERROR: the expression is nested too deeply" };
    if (error instanceof CompileError) return { error: describe(source, error) };
    throw error;
  }
}

class LazyFields extends Map<string, CelValue> {
  constructor(private readonly fields: ReadonlyMap<string, () => unknown>) {
    super();
  }

  override get(name: string): CelValue | undefined {
    return this.fields.get(name)?.() as CelValue | undefined;
  }
}

export const celEngine: CelEngine = {
  compile,
  typeOfSchema,
  converter,
  optional: (value) => OPTIONAL.wrap(value as CelValue | undefined),
  lazyObject: (fields) => celMap(new LazyFields(fields)),
  authorizerVariables,
};
