// Checks that a definition's schema is structural, which means that it gives a type for everything.
// Upstream: staging/src/k8s.io/apiextensions-apiserver/pkg/apiserver/schema/validation.go.
import { messageOf } from "#base/errors";
import { isJsonObject } from "#kube/json";
import { sameJson } from "#kube/meta";
import type { CelEngine } from "../../cel-engine.ts";
import { decode } from "../../codec/decode.ts";
import { pruned, type OpenSchema } from "../../codec/open-schema.ts";
import { structOfType } from "../../codec/struct.ts";
import { forbidden, invalid, required } from "../../errors/field-errors.ts";
import { oneOf, type Errors } from "../validation/fields.ts";
import { checkEstimatedCost, checkRule, compileRules } from "./compile-rules.ts";
import { evaluateRules } from "./evaluate-rules.ts";
import { compilePattern } from "./string-formats.ts";
import { checkValue } from "./validate-value.ts";
import { maxCountOf } from "./value-sizes.ts";

const SCHEMA_TYPE = structOfType("apiextensions.v1.JSONSchemaProps");
const TYPES = ["array", "boolean", "integer", "number", "object", "string"];
const UNSUPPORTED = [
  "$ref",
  "id",
  "additionalItems",
  "patternProperties",
  "definitions",
  "dependencies",
] as const;

/**
 * Where a schema stands in its parent. `rule` is a part of `allOf`, `anyOf`, `oneOf` or `not`, which only restricts
 * values.
 */
type Place = "root" | "field" | "item" | "rule";

const NEEDS_TYPE = {
  root: "must not be empty at the root",
  field: "must not be empty for specified object fields",
  item: "must not be empty for specified array items",
};

interface Part {
  readonly path: string;
  readonly schema: OpenSchema;
  readonly place: Place;
}

/** Yields the schema and every schema within it, outermost first. */
export function* partsOf(schema: OpenSchema, path = "", place: Place = "root"): Generator<Part> {
  yield { path, schema, place };
  const [field, item] = place === "rule" ? ([place, place] as const) : (["field", "item"] as const);
  for (const [key, inner] of Object.entries(schema.properties ?? {})) {
    yield* partsOf(inner, `${path}.properties[${key}]`, field);
  }
  const { additionalProperties: others, items } = schema;
  if (isJsonObject(others)) yield* partsOf(others, `${path}.additionalProperties`, field);
  if (isJsonObject(items)) yield* partsOf(items, `${path}.items`, item);
  if (schema.not) yield* partsOf(schema.not, `${path}.not`, "rule");
  for (const key of ["allOf", "anyOf", "oneOf"] as const) {
    for (const [index, inner] of schema[key]?.entries() ?? []) {
      yield* partsOf(inner, `${path}.${key}[${index}]`, "rule");
    }
  }
}

/** Decodes the parts that the built-in types leave free-form, in place. Throws a DecodeError. */
export function decodeNestedSchemas(root: OpenSchema): void {
  for (const { schema } of partsOf(root)) {
    for (const key of ["items", "additionalProperties"] as const) {
      const given = schema[key];
      if (given === undefined || (key !== "items" && typeof given === "boolean")) continue;
      Object.assign(schema, { [key]: decode(SCHEMA_TYPE, given).object });
    }
  }
}

function* checkListType({ path, schema }: Part): Errors {
  const type = schema["x-kubernetes-list-type"];
  const keys = schema["x-kubernetes-list-map-keys"];
  const keysPath = `${path}.x-kubernetes-list-map-keys`;
  yield* oneOf(`${path}.x-kubernetes-list-type`, type, ["atomic", "set", "map"]);
  yield* oneOf(`${path}.x-kubernetes-map-type`, schema["x-kubernetes-map-type"], ["atomic", "granular"]);
  if (type === "map" && !keys) yield required(keysPath, "must not be empty if x-kubernetes-list-type is map");
  if (keys?.some((key) => !Object.hasOwn(schema.items?.properties ?? {}, key))) {
    yield invalid(keysPath, keys, "entries must all be names of item properties");
  }
}

function* checkPart(part: Part): Errors {
  const { path, schema, place } = part;
  const { type, pattern } = schema;
  for (const key of UNSUPPORTED) {
    if (schema[key] !== undefined) yield forbidden(`${path}.${key}`, `${key} is not supported`);
  }
  if (schema.uniqueItems) {
    const why = "uniqueItems cannot be set to true since the runtime complexity becomes quadratic";
    yield forbidden(`${path}.uniqueItems`, why);
  }
  if (schema.properties && (schema.additionalProperties ?? true) !== true) {
    yield forbidden(
      `${path}.additionalProperties`,
      "additionalProperties and properties are mutual exclusive",
    );
  }
  try {
    if (pattern) compilePattern(pattern);
  } catch (error) {
    yield invalid(
      `${path}.pattern`,
      pattern,
      `must be a valid regular expression, but isn't: ${messageOf(error)}`,
    );
  }
  yield* oneOf(`${path}.type`, type, TYPES);
  if (place === "rule") return;
  const isOpen = schema["x-kubernetes-int-or-string"] || schema["x-kubernetes-preserve-unknown-fields"];
  if (!type && !isOpen) yield required(`${path}.type`, NEEDS_TYPE[place]);
  if (type && place === "root" && type !== "object")
    yield invalid(`${path}.type`, type, "must be object at the root");
  if (type === "array" && !schema.items) yield required(`${path}.items`, "must be specified");
  yield* checkListType(part);
}

function* checkDefault({ path, schema }: Part, loadCel: () => CelEngine): Errors {
  if (schema.default === undefined) return;
  if (!sameJson(pruned(schema, schema.default, undefined, path), schema.default)) {
    yield invalid(`${path}.default`, schema.default, "must not have unknown fields");
  }
  const errors = [...checkValue(`${path}.default`, schema, schema.default)];
  const place = { path: `${path}.default`, schema, value: schema.default, old: undefined };
  yield* errors.length > 0 ? errors : evaluateRules(place, [], loadCel).errors;
}

function* checkRules({ path, schema, place }: Part, all: readonly Part[], loadCel: () => CelEngine): Errors {
  const at = `${path}.x-kubernetes-validations`;
  if (!schema["x-kubernetes-validations"]) return;
  if (place === "rule") {
    yield forbidden(at, "must be empty to be structural");
    return;
  }
  const uncorrelated = all.find(
    (outer) => path.startsWith(`${outer.path}.items`) && outer.schema["x-kubernetes-list-type"] !== "map",
  );
  const bounds = all.flatMap((outer) => {
    if (path.startsWith(`${outer.path}.items`)) return [outer.schema.maxItems ?? Infinity];
    return path.startsWith(`${outer.path}.additionalProperties`)
      ? [outer.schema.maxProperties ?? Infinity]
      : [];
  });
  const count = bounds.includes(Infinity)
    ? maxCountOf(schema)
    : bounds.reduce((product, bound) => product * bound, 1);
  for (const [index, rule] of compileRules(loadCel(), schema, place === "root").entries()) {
    yield* checkRule(`${at}[${index}]`, rule, uncorrelated?.path);
    yield* checkEstimatedCost(`${at}[${index}]`, rule, count);
  }
}

/** Returns the errors of the first stage that has any, since each relies on those before it. */
export function checkSchema(path: string, schema: OpenSchema, loadCel: () => CelEngine): Errors {
  const parts = [...partsOf(schema, path)];
  const stages = [
    checkPart,
    (part: Part) => checkRules(part, parts, loadCel),
    (part: Part) => checkDefault(part, loadCel),
  ];
  for (const check of stages) {
    const errors = parts.flatMap((part) => [...check(part)]);
    if (errors.length > 0) return errors;
  }
  return [];
}
