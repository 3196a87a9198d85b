// A common form for two kinds of schema: the table of built-in kinds, and a CustomResourceDefinition's OpenAPI.
import { isJsonObject } from "#kube/json";
import { mappingAt } from "#kube/loose-json";
import type { Resource } from "#kube/resources";
import { schemaTable } from "#kube/schema/table";
import type { FieldSchema } from "#kube/schema/table-format";

/** The type of a field. Inner types are functions, since some types are recursive. */
export type FieldType =
  | { readonly shape: "any" | "scalar" }
  | { readonly shape: "list"; readonly item: () => FieldType }
  | {
      readonly shape: "mapping";
      readonly fields: ReadonlyMap<string, () => FieldType>;
      /** The type under every other key, if other keys are allowed. */
      readonly others?: () => FieldType;
    };

const ANY: FieldType = { shape: "any" };
export const SCALAR: FieldType = { shape: "scalar" };

const fieldsOf = <T>(
  schemas: Readonly<Record<string, T>>,
  typeOf: (schema: T) => FieldType,
): Map<string, () => FieldType> =>
  new Map(Object.entries(schemas).map(([key, schema]) => [key, () => typeOf(schema)]));

function builtInType({ type, shape }: FieldSchema): FieldType {
  if (shape === "list") return { shape, item: () => builtInType({ type }) };
  if (shape === "map") return { shape: "mapping", fields: new Map(), others: () => builtInType({ type }) };
  if (type === "strings") return { shape: "list", item: () => SCALAR };
  const fields = schemaTable.types[type]?.fields;
  if (fields) return { shape: "mapping", fields: fieldsOf(fields, builtInType) };
  return type === "any" ? ANY : SCALAR;
}

function customType(schema: unknown, isRoot = false): FieldType {
  if (!isJsonObject(schema)) return ANY;
  const { type, items, additionalProperties: others } = schema;
  const keepsUnknown = schema["x-kubernetes-preserve-unknown-fields"] === true;
  if (type === "array") return { shape: "list", item: () => (keepsUnknown ? ANY : customType(items)) };
  if (type !== "object" && !isRoot) return type || schema["x-kubernetes-int-or-string"] ? SCALAR : ANY;
  const fields = fieldsOf(mappingAt(schema, "properties"), (inner) => customType(inner));
  if (isRoot || schema["x-kubernetes-embedded-resource"]) {
    fields.set("apiVersion", () => SCALAR).set("kind", () => SCALAR);
    fields.set("metadata", () => builtInType({ type: "meta.v1.ObjectMeta" }));
  }
  return { shape: "mapping", fields, others: others || keepsUnknown ? () => customType(others) : undefined };
}

/** The type of a whole object. With no schema, only its metadata is known. */
export function objectType({ apiVersion, kind }: Resource, customSchema: unknown): FieldType {
  const type = schemaTable.kinds[`${apiVersion}/${kind}`];
  if (type !== undefined) return builtInType({ type });
  return customType(isJsonObject(customSchema) ? customSchema : { additionalProperties: true }, true);
}
