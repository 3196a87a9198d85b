// Validates a custom resource against its schema, in Kubernetes' words.
// Upstream: staging/src/k8s.io/apiextensions-apiserver/pkg/apiserver/validation/validation.go.
import { canonicalJson, isJsonObject, type JsonObject } from "#kube/json";
import { sameJson } from "#kube/meta";
import { ownValue } from "../../codec/json.ts";
import { schemaOfKey, type OpenSchema } from "../../codec/open-schema.ts";
import {
  duplicate,
  invalid,
  required,
  tooLong,
  tooMany,
  unsupported,
  type FieldError,
} from "../../errors/field-errors.ts";
import { present, type Errors } from "../validation/fields.ts";
import { compilePattern, STRING_FORMATS } from "./string-formats.ts";

const inBody = (path: string, value: unknown, rule: string): FieldError =>
  invalid(path, value, `${path} in body ${rule}`);

const wrongType = (path: string, wanted: string, found: string): FieldError => ({
  ...inBody(path, found, `must be of type ${wanted}: ${JSON.stringify(found)}`),
  reason: "FieldValueTypeInvalid",
});

function typeOf(value: unknown): string {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return Number.isInteger(value) ? "integer" : typeof value;
}

function* checkNumber(path: string, schema: OpenSchema, value: number): Errors {
  const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum, exclusiveMaximum, multipleOf } = schema;
  if (exclusiveMinimum ? value <= minimum : value < minimum) {
    yield inBody(path, value, `should be greater than ${exclusiveMinimum ? "" : "or equal to "}${minimum}`);
  }
  if (exclusiveMaximum ? value >= maximum : value > maximum) {
    yield inBody(path, value, `should be less than ${exclusiveMaximum ? "" : "or equal to "}${maximum}`);
  }
  if (multipleOf && Math.abs(value / multipleOf - Math.round(value / multipleOf)) > 1e-9) {
    yield inBody(path, value, `should be a multiple of ${multipleOf}`);
  }
}

function* checkString(path: string, schema: OpenSchema, value: string): Errors {
  const { minLength = 0, maxLength = Infinity, pattern, format = "" } = schema;
  const { length } = Array.from(value);
  if (length > maxLength) yield tooLong(path, maxLength);
  else if (length < minLength) yield inBody(path, value, `should be at least ${minLength} chars long`);
  else if (pattern && !compilePattern(pattern).matcher(value).find()) {
    yield inBody(path, value, `should match '${pattern}'`);
  }
  if (STRING_FORMATS.get(format)?.(value) === false) yield wrongType(path, format, value);
}

/** Returns what tells an item from the others of its list: its keys in a list of type `map`, or else all of it. */
export function listItemIdentity(list: OpenSchema, item: unknown): unknown {
  const keys = list["x-kubernetes-list-map-keys"];
  return keys && isJsonObject(item)
    ? Object.fromEntries(keys.map((key) => [key, ownValue(item, key)]))
    : item;
}

function* checkList(path: string, schema: OpenSchema, list: readonly unknown[], old: unknown): Errors {
  const { minItems = 0, maxItems = Infinity, items = {} } = schema;
  if (list.length < minItems) yield inBody(path, list.length, `should have at least ${minItems} items`);
  if (list.length > maxItems) yield tooMany(path, list.length, maxItems);

  const identityOf = (item: unknown): unknown => listItemIdentity(schema, item);
  const isKeyed = (schema["x-kubernetes-list-type"] ?? "atomic") !== "atomic";
  const oldItems: readonly unknown[] = isKeyed && Array.isArray(old) ? old : [];
  const before = new Map(oldItems.map((item) => [canonicalJson(identityOf(item)), item]));
  const seen = new Set<string>();
  for (const [index, item] of list.entries()) {
    const identity = isKeyed ? canonicalJson(identityOf(item)) : String(index);
    if (seen.has(identity)) yield duplicate(`${path}[${index}]`, identityOf(item));
    seen.add(identity);
    yield* checkValue(`${path}[${index}]`, items, item, before.get(identity));
  }
}

function* checkObject(path: string, schema: OpenSchema, object: JsonObject, old: unknown): Errors {
  const { minProperties = 0, maxProperties = Infinity } = schema;
  const pathOf = (key: string): string => (path ? `${path}.${key}` : key);
  const entries = Object.entries(object).filter(([, value]) => value !== undefined);
  if (entries.length < minProperties) {
    yield inBody(path, entries.length, `should have at least ${minProperties} properties`);
  }
  if (entries.length > maxProperties) yield tooMany(path, entries.length, maxProperties);
  for (const [key, value] of entries) {
    const inner = schemaOfKey(schema, key);
    if (inner)
      yield* checkValue(pathOf(key), inner, value, isJsonObject(old) ? ownValue(old, key) : undefined);
  }
  for (const key of schema.required ?? []) {
    if (ownValue(object, key) === undefined) yield required(pathOf(key));
  }
  if (schema["x-kubernetes-embedded-resource"]) {
    for (const key of ["apiVersion", "kind"]) yield* present(pathOf(key), object[key], "must not be empty");
  }
}

function* checkAlternatives(path: string, schema: OpenSchema, value: unknown): Errors {
  const fits = (other: OpenSchema): boolean => checkValue(path, other, value).next().done === true;
  const refusal = (rule: string): FieldError => invalid("<nil>", "", `"${path}" ${rule}`);
  for (const other of schema.allOf ?? []) yield* checkValue(path, other, value);
  if (schema.anyOf && !schema.anyOf.some(fits)) yield refusal("must validate at least one schema (anyOf)");
  if (schema.not && fits(schema.not)) yield refusal("must not validate the schema (not)");
  const count = schema.oneOf?.filter(fits).length ?? 1;
  if (count !== 1) {
    const found = count === 0 ? "none valid" : `${count} valid alternatives`;
    yield refusal(`must validate one and only one schema (oneOf). Found ${found}`);
  }
}

/**
 * Validates a value. A value that an update leaves unchanged passes, so that a stricter schema does not block all
 * updates of old objects. Kubernetes calls this ratcheting.
 */
export function* checkValue(
  path: string,
  schema: OpenSchema,
  value: unknown,
  old?: unknown,
): Generator<FieldError> {
  if ((value === null && schema.nullable) || (old !== undefined && sameJson(value, old))) return;
  const wanted = schema["x-kubernetes-int-or-string"] ? "integer,string" : schema.type;
  const found = typeOf(value);
  if (wanted && !wanted.split(",").includes(found) && !(wanted === "number" && found === "integer")) {
    yield wrongType(path, wanted, found);
    return;
  }
  yield* checkAlternatives(path, schema, value);
  if (schema.enum && !schema.enum.some((choice) => sameJson(choice, value))) {
    const choices = schema.enum.map((choice) =>
      typeof choice === "string" ? choice : JSON.stringify(choice),
    );
    yield unsupported(path, value, choices);
  }
  if (typeof value === "number") yield* checkNumber(path, schema, value);
  else if (typeof value === "string") yield* checkString(path, schema, value);
  else if (Array.isArray(value)) yield* checkList(path, schema, value, old);
  else if (isJsonObject(value)) yield* checkObject(path, schema, value, old);
}
