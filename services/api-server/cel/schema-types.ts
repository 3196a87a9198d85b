// The CEL types of a custom resource's fields. Upstream: staging/src/k8s.io/apiserver/pkg/cel/common/schemas.go.
import { DYN, objectWith, type CelType } from "../cel-engine.ts";
import type { OpenSchema } from "../codec/open-schema.ts";
import { maxSizeOf } from "../kinds/apiextensions/value-sizes.ts";

const ESCAPES: Readonly<Record<string, string>> = { underscores: "__", dot: ".", dash: "-", slash: "/" };

const STRING = { name: "string" };
const TIMESTAMP = { name: "google.protobuf.Timestamp" };

const SCALARS = new Map([
  ["boolean", "bool"],
  ["integer", "int"],
  ["number", "double"],
]);

const STRING_FORMATS = new Map([
  ["byte", { name: "bytes" }],
  ["date", TIMESTAMP],
  ["date-time", TIMESTAMP],
  ["duration", { name: "google.protobuf.Duration" }],
]);

/** The fields of any resource that a rule may read, whatever its schema says. */
const RESOURCE = objectWith({
  apiVersion: STRING,
  kind: STRING,
  metadata: objectWith({ name: STRING, generateName: STRING }),
});

/** Returns the property that an identifier names: `x__dash__y` is `x-y`, and `__namespace__` is `namespace`. */
export const unescapeField = (identifier: string): string =>
  identifier.replaceAll(/__([a-z]+)__/g, (_escape, word: string) =>
    Object.hasOwn(ESCAPES, word) ? (ESCAPES[word] ?? word) : word,
  );

export function typeOfSchema(schema: OpenSchema, isRoot = false): CelType {
  const { type = "", format = "", properties = {}, additionalProperties: values, items } = schema;
  if (type === "string") return STRING_FORMATS.get(format) ?? { ...STRING, maxSize: maxSizeOf(schema) };
  if (type === "array")
    return { name: "list", element: items ? typeOfSchema(items) : DYN, maxSize: maxSizeOf(schema) };
  if (type !== "object") return { name: SCALARS.get(type) ?? "dyn" };
  if (typeof values === "object")
    return { name: "map", element: typeOfSchema(values), maxSize: maxSizeOf(schema) };

  const isResource = isRoot || schema["x-kubernetes-embedded-resource"];
  // An embedded resource whose schema spells out more of its metadata may be read that far.
  const hasOwnMetadata = properties.metadata?.properties?.name && properties.metadata.properties.generateName;
  return {
    name: "object",
    field(identifier) {
      const name = unescapeField(identifier);
      const common = isResource && !(name === "metadata" && hasOwnMetadata) && RESOURCE.field?.(name);
      const property = Object.hasOwn(properties, name) ? properties[name] : undefined;
      return common || (property && typeOfSchema(property));
    },
  };
}
