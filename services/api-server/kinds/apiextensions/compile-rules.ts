// Compiles and checks the `x-kubernetes-validations` of a definition's schema.
// Upstream: staging/src/k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/compilation.go.
import type { ValidationRule } from "#kube/types";
import type { CelCompilation, CelEngine, CelType } from "../../cel-engine.ts";
import { schemaOfKey, type OpenSchema } from "../../codec/open-schema.ts";
import { forbidden, invalid, invalidWhole, required, type FieldError } from "../../errors/field-errors.ts";
import { oneOf, type Errors } from "../validation/fields.ts";

const MAX_ESTIMATED_COST = 10_000_000;
const REASONS = ["FieldValueDuplicate", "FieldValueForbidden", "FieldValueInvalid", "FieldValueRequired"];
const FIELD_PATH_STEP = /\.([^.[\]]+)|\['((?:[^'\\]|\\.)*)'\]/gy;

export interface CompiledRule {
  readonly rule: ValidationRule;
  readonly test: CelCompilation;
  readonly message: CelCompilation | undefined;
  /** A transition rule reads `oldSelf`. */
  readonly isTransition: boolean;
  /** The rule's `fieldPath`, as it is appended to an error's field. Undefined if it names no field of the schema. */
  readonly fieldSuffix: string | undefined;
}

function fieldSuffixOf(schema: OpenSchema, fieldPath = ""): string | undefined {
  const steps = [...fieldPath.matchAll(FIELD_PATH_STEP)];
  if (steps.map(([text]) => text).join("") !== fieldPath) return undefined;
  let [current, suffix]: [OpenSchema | undefined, string] = [schema, ""];
  for (const [, plain, quoted = ""] of steps) {
    const key = plain ?? quoted.replaceAll(/\\(.)/g, "$1");
    suffix += current.properties ? `.${key}` : `[${key}]`;
    current = schemaOfKey(current, key);
    if (!current) return undefined;
  }
  return suffix;
}

function compileRule(cel: CelEngine, schema: OpenSchema, self: CelType, rule: ValidationRule): CompiledRule {
  const variables = { self, oldSelf: rule.optionalOldSelf ? { name: "optional_type", element: self } : self };
  const compile = (source: string, wanted: string, failed: string, mistyped: string): CelCompilation => {
    const compiled = cel.compile(source, variables);
    if ("error" in compiled) return { error: `${failed}: ${compiled.error}` };
    return [wanted, "dyn"].includes(compiled.resultType.name) ? compiled : { error: mistyped };
  };
  const test = compile(
    rule.rule ?? "",
    "bool",
    "compilation failed",
    "cel expression must evaluate to a bool",
  );
  const message = rule.messageExpression
    ? compile(
        rule.messageExpression,
        "string",
        "messageExpression compilation failed",
        "messageExpression must evaluate to a string",
      )
    : undefined;
  const isTransition = "uses" in test && test.uses.has("oldSelf");
  return { rule, test, message, isTransition, fieldSuffix: fieldSuffixOf(schema, rule.fieldPath) };
}

const compiledBySchema = new WeakMap<OpenSchema, readonly CompiledRule[]>();

/** Returns the rules of one schema, without those of the schemas within it. */
export function compileRules(cel: CelEngine, schema: OpenSchema, isRoot: boolean): readonly CompiledRule[] {
  const compiled =
    compiledBySchema.get(schema) ??
    (schema["x-kubernetes-validations"] ?? []).map((rule) =>
      compileRule(cel, schema, cel.typeOfSchema(schema, isRoot), rule),
    );
  compiledBySchema.set(schema, compiled);
  return compiled;
}

/** An error that shows the whole rule, as Go's JSON has it. */
function invalidRule(path: string, rule: ValidationRule, why: string): FieldError {
  const json = JSON.stringify({
    Rule: rule.rule,
    Message: rule.message ?? "",
    MessageExpression: rule.messageExpression ?? "",
    Reason: rule.reason ?? null,
    FieldPath: rule.fieldPath ?? "",
    OptionalOldSelf: rule.optionalOldSelf ?? null,
  });
  return invalidWhole(
    path,
    `${json.replaceAll(/[<>&]/g, (sign) => `\\u00${sign.charCodeAt(0).toString(16)}`)}: ${why}`,
  );
}

/** Refuses a rule that Kubernetes is sure to find too costly, if an object can hold `count` of its values. */
export function checkEstimatedCost(path: string, { test }: CompiledRule, count: number): Errors {
  const factor = "error" in test ? 0 : (test.leastEstimatedCost * count) / MAX_ESTIMATED_COST;
  if (factor <= 1) return [];
  const times = factor > 100 ? "more than 100x" : `at least ${Math.floor(factor * 10) / 10}x`;
  const advice =
    "try simplifying the rule, or adding maxItems, maxProperties, and maxLength where arrays, maps, and strings are declared";
  return [forbidden(`${path}.rule`, `estimated rule cost exceeds budget by factor of ${times} (${advice})`)];
}

/** `uncorrelatedAt` is the path of the enclosing list, if any, whose items have no old value. */
export function* checkRule(path: string, compiled: CompiledRule, uncorrelatedAt: string | undefined): Errors {
  const { rule, test, message, isTransition, fieldSuffix } = compiled;
  const [source, text] = [rule.rule?.trim(), rule.message?.trim()];
  if (!source) {
    yield required(`${path}.rule`, "rule is not specified");
    return;
  }
  if (rule.message && !text) yield invalid(`${path}.message`, rule.message, "must be non-empty if specified");
  else if (/[\r\n]/.test(text ?? ""))
    yield invalid(`${path}.message`, rule.message, "must not contain line breaks");
  else if (!text && /[\r\n]/.test(source)) {
    yield required(`${path}.message`, "message must be specified if rule contains line breaks");
  }
  yield* oneOf(`${path}.reason`, rule.reason, REASONS);
  if (fieldSuffix === undefined) yield invalid(`${path}.fieldPath`, rule.fieldPath, "must be a valid path");

  if ("error" in test) {
    yield invalidRule(`${path}.rule`, rule, test.error);
    return;
  }
  if (message && "error" in message) yield invalidRule(`${path}.messageExpression`, rule, message.error);
  if (isTransition && uncorrelatedAt !== undefined) {
    const why = `oldSelf cannot be used on the uncorrelatable portion of the schema within ${uncorrelatedAt}`;
    yield invalid(`${path}.rule`, rule.rule, why);
  }
  if (!isTransition && rule.optionalOldSelf !== undefined) {
    yield invalid(
      `${path}.optionalOldSelf`,
      rule.optionalOldSelf,
      "may not be set if oldSelf is not used in rule",
    );
  }
}
