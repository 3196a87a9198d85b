// Describes how a value divides into parts that can be owned, from a built-in type or a custom resource's schema.
import { canonicalJson, isJsonObject } from "#kube/json";
import { ownValue } from "../codec/json.ts";
import { schemaOfKey, type OpenSchema } from "../codec/open-schema.ts";
import { perStruct, type Field, type Struct } from "../codec/struct.ts";

export interface Shape {
  /** The JSON type that the value must have. Undefined allows any. */
  readonly type?: "object" | "array" | "string" | "number" | "boolean";
  /** The value is owned and replaced as a whole. A list without `keys` is always atomic. */
  readonly atomic?: boolean;
  /** Returns the shape of an object's named field. */
  readonly field?: (name: string) => Shape | undefined;
  /** The shape of an object's other values, or of a list's items. */
  readonly element?: Shape;
  /**
   * The fields that identify a list's items, each with its default. Empty for a set, whose items are their own
   * identity.
   */
  readonly keys?: readonly (readonly [name: string, byDefault: unknown])[];
}

const FREE_FORM: Shape = {
  get element(): Shape {
    return FREE_FORM;
  },
};

const JSON_TYPES: Readonly<Record<string, Shape["type"]>> = {
  string: "string",
  bytes: "string",
  boolean: "boolean",
  int32: "number",
  int64: "number",
  double: "number",
  integer: "number",
  number: "number",
  object: "object",
  array: "array",
};

function keysOf(
  listType: string | undefined,
  names: readonly string[] | undefined,
  defaultOf: (name: string) => unknown,
): Shape["keys"] {
  if (listType === "set") return [];
  return listType === "map" ? names?.map((name) => [name, defaultOf(name)]) : undefined;
}

const shapeOfScalar = (type: string): Shape => (type === "any" ? FREE_FORM : { type: JSON_TYPES[type] });

/** Returns a list's type. One that states none has the type that its patch strategy implies. */
function listTypeOf({ listType, patchStrategy, mergeKey }: Field): string {
  if (listType) return listType;
  if (!patchStrategy?.includes("merge")) return "atomic";
  return mergeKey ? "map" : "set";
}

function shapeOfField(field: Field): Shape {
  const { struct, type, shape, mapType, mergeKey } = field;
  const value = struct ? shapeOf(struct) : shapeOfScalar(type);
  if (shape === "map") return { type: "object", atomic: mapType === "atomic", element: value };
  if (!shape) return mapType ? { ...value, atomic: mapType === "atomic" } : value;
  const names = field.listMapKeys ?? (mergeKey ? [mergeKey] : undefined);
  return {
    type: "array",
    element: value,
    keys: keysOf(listTypeOf(field), names, (name) => struct?.fields.get(name)?.default),
  };
}

function memoized(make: (name: string) => Shape | undefined): (name: string) => Shape | undefined {
  const made = new Map<string, Shape>();
  return (name) => {
    const shape = made.get(name) ?? make(name);
    if (shape) made.set(name, shape);
    return shape;
  };
}

function shapeOfSchema(schema: OpenSchema): Shape {
  const { type = "", properties = {}, items } = schema;
  if (type === "array") {
    const defaultOf = (name: string): unknown => items && schemaOfKey(items, name)?.default;
    const keys = keysOf(schema["x-kubernetes-list-type"], schema["x-kubernetes-list-map-keys"], defaultOf);
    return { type, keys, element: items ? shapeOfSchema(items) : FREE_FORM };
  }
  const others = schemaOfKey({ ...schema, properties: {} }, "");
  const isOpen = schema["x-kubernetes-preserve-unknown-fields"] || schema["x-kubernetes-embedded-resource"];
  const undeclared = isOpen ? FREE_FORM : undefined;
  return {
    type: JSON_TYPES[type],
    atomic: schema["x-kubernetes-map-type"] === "atomic",
    field: memoized((name) => {
      if (name === "metadata" && schema["x-kubernetes-embedded-resource"]) return FREE_FORM;
      return Object.hasOwn(properties, name) ? shapeOfSchema(properties[name] ?? {}) : undefined;
    }),
    element: others ? shapeOfSchema(others) : undeclared,
  };
}

export const shapeOf: (struct: Struct) => Shape = perStruct((struct): Shape => {
  const open = struct.openSchema && shapeOfSchema(struct.openSchema);
  return {
    type: "object",
    atomic: struct.schema.mapType === "atomic",
    element: open?.element,
    field: memoized((name) => {
      const field = struct.fields.get(name);
      return field ? shapeOfField(field) : open?.field?.(name);
    }),
  };
});

export interface Part {
  /** The part's key, if its parent is an object. */
  readonly name?: string;
  readonly value: unknown;
  readonly shape: Shape;
  /** The part is a field that the type names. Such a field is kept only while something in it is owned. */
  readonly isNamedField: boolean;
}

export const shapeOfKey = (shape: Shape, name: string): Shape | undefined =>
  shape.field?.(name) ?? shape.element;

export function stepToItem({ keys = [] }: Shape, item: unknown): string {
  if (keys.length === 0 || !isJsonObject(item)) return `v:${canonicalJson(item)}`;
  const identity = keys.map(([name, byDefault]) => [name, ownValue(item, name) ?? byDefault]);
  return `k:${canonicalJson(Object.fromEntries(identity))}`;
}

/**
 * Splits a value into its parts, keyed by step and in order. Returns undefined for a value that is owned as a whole.
 * If two items have the same identity, the last one counts.
 */
export function partsOf(shape: Shape, value: unknown): Map<string, Part> | undefined {
  if (shape.atomic) return undefined;
  const parts = new Map<string, Part>();
  if (Array.isArray(value) && shape.keys) {
    const inner = shape.keys.length > 0 ? (shape.element ?? FREE_FORM) : { atomic: true };
    for (const item of value)
      parts.set(stepToItem(shape, item), { value: item, shape: inner, isNamedField: false });
    return parts;
  }
  if (!isJsonObject(value)) return undefined;
  for (const name in value) {
    if (value[name] === undefined) continue;
    const named = shape.field?.(name);
    const inner = named ?? shape.element ?? FREE_FORM;
    parts.set(`f:${name}`, { name, value: value[name], shape: inner, isNamedField: named !== undefined });
  }
  return parts;
}
