import fc from "fast-check";
import { expect, test } from "vitest";
import { DecodeError } from "../codec/json.ts";
import { fillDefaults, pruned } from "../codec/open-schema.ts";
import { checkSchema, decodeNestedSchemas } from "../kinds/apiextensions/validate-schema.ts";
import { checkValue } from "../kinds/apiextensions/validate-value.ts";
import { compilePath } from "./json-path.ts";

const messages = (errors) => [...errors].map(({ field, message }) => `${field}: ${message}`);
const object = (properties, more = {}) => ({ type: "object", properties, ...more });
const text = { type: "string" };
const byName = {
  type: "array",
  items: object({ name: text }),
  "x-kubernetes-list-type": "map",
  "x-kubernetes-list-map-keys": ["name"],
};

test.each([
  [{ type: "integer" }, 1.5, 'x: Invalid value: "number": x in body must be of type integer: "number"'],
  [{ "x-kubernetes-int-or-string": true }, true, "must be of type integer,string"],
  [{ minimum: 1, exclusiveMinimum: true }, 1, "should be greater than 1"],
  [{ enum: ["a"] }, "b", 'Unsupported value: "b": supported values: "a"'],
  [{ format: "date-time" }, "today", "must be of type date-time"],
  [{ pattern: "(?i)^(a+)+$" }, `${"A".repeat(60)}!`, "should match"],
  [{ required: ["y"] }, {}, "x.y: Required value"],
  [byName, [{ name: "a" }, { name: "a" }], 'x[1]: Duplicate value: {"name":"a"}'],
  [{ oneOf: [{ required: ["a"] }, { required: ["b"] }] }, { a: 1, b: 1 }, "Found 2 valid alternatives"],
])("%j refuses %j, unless it was there already", (schema, value, message) => {
  expect(messages(checkValue("x", schema, value))).toEqual([expect.stringContaining(message)]);
  expect(messages(checkValue("x", schema, value, structuredClone(value)))).toEqual([]);
});

test("pruning drops unknown fields and stray nulls, and defaults fill in what is left out", () => {
  const schema = object({
    a: { ...text, default: "d" },
    b: { ...text, default: "d", nullable: true },
    open: object({ closed: object({}) }, { "x-kubernetes-preserve-unknown-fields": true }),
    nested: object({ c: { ...text, default: "c" } }, { default: {} }),
  });
  const unknown = [];
  const value = pruned(schema, { a: null, b: null, z: 1, open: { any: 1, closed: { z: 1 } } }, (path) =>
    unknown.push(path),
  );
  fillDefaults(schema, value, () => {});
  expect(value).toEqual({ a: "d", b: null, open: { any: 1, closed: {} }, nested: { c: "c" } });
  expect(unknown).toEqual(["z", "open.closed.z"]);
});

test.each([
  [{}, "s.properties[x].type: Required value: must not be empty for specified object fields"],
  [{ type: "array" }, "s.properties[x].items: Required value: must be specified"],
  [{ ...text, pattern: "(?=x)" }, "must be a valid regular expression"],
  [{ ...text, default: 1 }, "must be of type string"],
  [{ ...byName, "x-kubernetes-list-map-keys": ["id"] }, "entries must all be names of item properties"],
])("a field may not have the schema %j", (x, message) => {
  expect(messages(checkSchema("s", object({ x })))).toEqual([expect.stringContaining(message)]);
});

test.each([
  ['.conditions[?(@.type=="Ready")].status', "True"],
  [".conditions[?(@.type != 'Ready')].status", "False"],
  [".conditions[*].type", "Synced"],
  [".conditions[-1:].type", "Ready"],
  [".labels.a\\.b/c", 1],
  [".labels['a.b/c']", 1],
  [".labels.constructor", undefined],
  [".conditions[", undefined],
])("the path %s reads %j", (path, want) => {
  const conditions = [
    { type: "Synced", status: "False" },
    { type: "Ready", status: "True" },
  ];
  expect(compilePath(path)({ conditions, labels: { "a.b/c": 1 } })).toBe(want);
});

test("any nested schema is refused cleanly, or can validate any value", () => {
  const keyword = fc.constantFrom(
    "type",
    "items",
    "properties",
    "additionalProperties",
    "default",
    "enum",
    "anyOf",
    "pattern",
    "required",
    "a",
  );
  const { json } = fc.letrec((tie) => ({
    json: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, true, 1, "object", "array", "string", "("),
      fc.array(tie("json"), { maxLength: 2 }),
      fc.dictionary(keyword, tie("json"), { maxKeys: 3 }),
    ),
  }));
  let validated = 0;
  const holds = (given, value) => {
    const schema = object({
      x: { type: "array", items: { ...given, "x-kubernetes-preserve-unknown-fields": true } },
    });
    try {
      decodeNestedSchemas(schema);
    } catch (error) {
      return error instanceof DecodeError;
    }
    if ([...checkSchema("s", schema)].length > 0) return true;
    const kept = pruned(schema, { x: [value] });
    fillDefaults(schema, kept, () => {});
    validated++;
    return messages(checkValue("", schema, kept)).every((message) => message.includes(": "));
  };
  fc.assert(fc.property(fc.dictionary(keyword, json, { maxKeys: 2 }), json, holds), {
    seed: 4,
    numRuns: 500,
  });
  expect(validated).toBeGreaterThan(50);
});
