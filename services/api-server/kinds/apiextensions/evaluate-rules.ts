// Holds a custom resource to the `x-kubernetes-validations` of its schema.
// Upstream: staging/src/k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/validation.go.
import { canonicalJson, isJsonObject } from "#kube/json";
import { sameJson } from "#kube/meta";
import {
  COST_LIMIT_EXCEEDED,
  OUT_OF_BUDGET,
  VALIDATION_COST_BUDGET,
  type CelEngine,
  type CelValue,
} from "../../cel-engine.ts";
import { ownValue } from "../../codec/json.ts";
import { schemaOfKey, type OpenSchema } from "../../codec/open-schema.ts";
import { duplicate, forbidden, invalid, required, type FieldError } from "../../errors/field-errors.ts";
import { usableMessage } from "../validation/cel-messages.ts";
import { compileRules, type CompiledRule } from "./compile-rules.ts";
import { listItemIdentity } from "./validate-value.ts";

/** The errors of the schema after which a value may be of the wrong type, or too large to evaluate. */
const BLOCKING_REASONS = new Set([
  "FieldValueNotSupported",
  "FieldValueRequired",
  "FieldValueTooLong",
  "FieldValueTooMany",
  "FieldValueTypeInvalid",
]);

const NOT_CHECKED =
  "some validation rules were not checked because the object was invalid; correct the existing errors to complete validation";

export interface RuleFindings {
  readonly errors: FieldError[];
  /** The failures of values that an update leaves as they were. Kubernetes calls this ratcheting. */
  readonly warnings: string[];
}

/** A value in an object, with its schema. */
interface Place {
  readonly path: string;
  readonly schema: OpenSchema;
  readonly value: unknown;
  /** The value before an update. An item has one only in a list of type `map`. */
  readonly old: unknown;
  /** Set within any other list: whether the update leaves that whole list as it was. */
  readonly isListUnchanged?: boolean;
}

const withRules = new WeakMap<OpenSchema, boolean>();

/** Whether the schema, or any within it, has a rule. */
export function hasRules(schema: OpenSchema): boolean {
  const { properties = {}, additionalProperties, items } = schema;
  const found =
    withRules.get(schema) ??
    (schema["x-kubernetes-validations"] !== undefined ||
      [...Object.values(properties), additionalProperties, items].some(
        (inner) => typeof inner === "object" && hasRules(inner),
      ));
  withRules.set(schema, found);
  return found;
}

function* placesWithin({ path, schema, value, old, isListUnchanged }: Place): Generator<Place> {
  if (isJsonObject(value)) {
    for (const [key, item] of Object.entries(value)) {
      const inner = schemaOfKey(schema, key);
      const at = schema.properties ? `${path}${path && "."}${key}` : `${path}[${key}]`;
      const before = isJsonObject(old) ? ownValue(old, key) : undefined;
      if (inner) yield { path: at, schema: inner, value: item, old: before, isListUnchanged };
    }
  }
  if (!Array.isArray(value) || !schema.items) return;
  const isMap = schema["x-kubernetes-list-type"] === "map";
  const keyOf = (item: unknown): string => canonicalJson(listItemIdentity(schema, item));
  const before = new Map(
    (isMap && Array.isArray(old) ? old : []).map((item: unknown) => [keyOf(item), item]),
  );
  const unchanged = isListUnchanged ?? (isMap ? undefined : sameJson(value, old));
  for (const [index, item] of (value as unknown[]).entries()) {
    const oldItem = isMap ? before.get(keyOf(item)) : undefined;
    yield {
      path: `${path}[${index}]`,
      schema: schema.items,
      value: item,
      old: oldItem,
      isListUnchanged: unchanged,
    };
  }
}

const fieldOf = (path: string): string => path.replace(/^\./, "") || "<nil>";

function failureOf(
  { rule, fieldSuffix = "" }: CompiledRule,
  { path, schema: { type = "" } }: Place,
  message: string,
): FieldError {
  const field = fieldOf(path + fieldSuffix);
  if (rule.reason === "FieldValueForbidden") return forbidden(field, message);
  if (rule.reason === "FieldValueRequired") return required(field, message);
  return rule.reason === "FieldValueDuplicate" ? duplicate(field, type) : invalid(field, type, message);
}

function evaluationErrorText(error: string, rule: string): string {
  if (error === COST_LIMIT_EXCEEDED) {
    return `'${error}': no further validation rules will be run due to call cost exceeds limit for rule: ${rule}`;
  }
  return error.startsWith("no such overload")
    ? `'${error}': call arguments did not match a supported operator, function or macro signature for rule: ${rule}`
    : `${error} evaluating rule: ${rule}`;
}

class RuleEvaluation implements RuleFindings {
  readonly errors: FieldError[] = [];
  readonly warnings: string[] = [];
  private readonly budget = { remaining: VALIDATION_COST_BUDGET };
  private readonly convert: (json: unknown, schema?: OpenSchema) => CelValue;

  constructor(private readonly cel: CelEngine) {
    this.convert = cel.converter();
  }

  visit(place: Place): void {
    const { path, schema, value } = place;
    if (value === undefined || value === null || !hasRules(schema)) return;
    for (const rule of compileRules(this.cel, schema, path === "")) {
      if (this.budget.remaining >= 0) this.evaluate(rule, place);
    }
    for (const inner of placesWithin(place)) this.visit(inner);
  }

  private evaluate(compiled: CompiledRule, place: Place): void {
    const { rule, test, message, isTransition } = compiled;
    const { path, schema, value, old } = place;
    const fail = (why: string): void => void this.errors.push(invalid(fieldOf(path), schema.type ?? "", why));
    // A release that did not evaluate rules may have stored one that does not compile.
    if ("error" in test) return fail(`rule compile error: ${test.error}`);
    const oldSelf = isTransition && old !== undefined && old !== null ? this.convert(old, schema) : undefined;
    if (isTransition && oldSelf === undefined && !rule.optionalOldSelf) return;

    const self = this.convert(value, schema);
    const variables = { self, oldSelf: rule.optionalOldSelf ? this.cel.optional(oldSelf) : oldSelf };
    const outcome = test.run(variables, this.budget);
    if (this.budget.remaining < 0) return fail(OUT_OF_BUDGET);
    if ("error" in outcome) {
      if (outcome.error === COST_LIMIT_EXCEEDED) this.budget.remaining = -1;
      return fail(evaluationErrorText(outcome.error, (rule.message ?? rule.rule).trim()));
    }
    if (outcome.value === true) return;

    const computed =
      message && "run" in message ? usableMessage(message.run(variables, this.budget)) : undefined;
    if (this.budget.remaining < 0) return fail(OUT_OF_BUDGET);
    const failure = failureOf(
      compiled,
      place,
      computed ?? rule.message?.trim() ?? `failed rule: ${rule.rule.trim()}`,
    );
    const isUnchanged = place.isListUnchanged ?? sameJson(value, old);
    if (isUnchanged && !isTransition) this.warnings.push(`${failure.field}: ${failure.message}`);
    else this.errors.push(failure);
  }
}

/**
 * Evaluates the rules for a value: a whole object if `path` is empty. `schemaErrors` are what the rest of the schema
 * has found wrong with it. CEL is loaded only if there are rules.
 */
export function evaluateRules(
  place: Omit<Place, "isListUnchanged">,
  schemaErrors: readonly FieldError[],
  loadCel: () => CelEngine,
): RuleFindings {
  if (!hasRules(place.schema)) return { errors: [], warnings: [] };
  if (schemaErrors.some(({ reason }) => BLOCKING_REASONS.has(reason))) {
    return { errors: [invalid("<nil>", null, NOT_CHECKED)], warnings: [] };
  }
  const evaluation = new RuleEvaluation(loadCel());
  evaluation.visit(place);
  return evaluation;
}
