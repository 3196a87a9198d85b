// OpenAPI v2, made from the v3 document. kubectl and helm check a `kind: List` against it on their own side.
import type { OpenSchema } from "../codec/open-schema.ts";
import type { ApiResource } from "../registry/registry.ts";
import { documentOf, RAW_EXTENSION, type Operation } from "./openapi.ts";

type Extensions = Readonly<Record<`x-${string}`, unknown>>;

export interface SchemaV2 extends Extensions {
  readonly $ref?: string;
  readonly description?: string;
  readonly type?: string;
  readonly format?: string;
  readonly enum?: readonly unknown[];
  readonly required?: readonly string[];
  readonly items?: SchemaV2;
  readonly properties?: Readonly<Record<string, SchemaV2>>;
  readonly additionalProperties?: SchemaV2;
}

export interface OperationV2 extends Extensions {
  readonly consumes: readonly string[];
  readonly parameters: readonly { name: string; in: string; type: string; required?: boolean }[];
  readonly responses: Operation["responses"];
}

export interface DocumentV2 {
  readonly swagger: "2.0";
  readonly info: { readonly title: string; readonly version: string };
  readonly paths: Readonly<Record<string, Readonly<Record<string, OperationV2>>>>;
  readonly definitions: Readonly<Record<string, SchemaV2>>;
}

const mapValues = <A, B>(
  record: Readonly<Record<string, A>>,
  change: (value: A, key: string) => B,
): Record<string, B> =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));

export const extensionsOf = (holder: object): [string, unknown][] =>
  Object.entries(holder).filter(([name, value]) => name.startsWith("x-") && value !== undefined);

const TYPE_AND_METADATA: Readonly<Record<string, SchemaV2>> = {
  apiVersion: { type: "string" },
  kind: { type: "string" },
  metadata: { type: "object" },
};

/**
 * Converts a schema to v2. That version has no null, no alternatives and no object with further fields, and kubectl
 * refuses what a schema does not name, so such a schema becomes one that allows anything.
 * Upstream: staging/src/k8s.io/apiextensions-apiserver/pkg/controller/openapi/v2/conversion.go.
 */
function schemaV2(schema: OpenSchema): SchemaV2 {
  const { description, type, format, properties, items, additionalProperties: others } = schema;
  const notes = { description, ...Object.fromEntries(extensionsOf(schema)) };
  const reference = schema.allOf?.[0]?.$ref;
  if (reference) return { ...notes, $ref: reference.replace("/components/schemas/", "/definitions/") };
  // Quantity and IntOrString. kubectl takes a number for a string.
  if (!type && schema.oneOf?.some((choice) => choice.type === "string"))
    return { ...notes, type: "string", format };
  if (schema.nullable || schema["x-kubernetes-preserve-unknown-fields"] || (type === "array" && !items))
    return notes;

  const own = properties && mapValues(properties, schemaV2);
  const mayBeLeftOut = (name: string): boolean => {
    const property = properties?.[name] ?? (typeof others === "object" ? others : undefined);
    return Boolean(property?.nullable);
  };
  const required = schema.required?.filter((name) => !mayBeLeftOut(name));
  return {
    ...notes,
    type,
    format,
    enum: schema.enum,
    required: required?.length ? required : undefined,
    items: items && schemaV2(items),
    properties: own && schema["x-kubernetes-embedded-resource"] ? { ...TYPE_AND_METADATA, ...own } : own,
    additionalProperties: typeof others === "object" ? schemaV2(others) : undefined,
  };
}

function operationV2(path: string, operation: Operation): OperationV2 {
  const inPath = [...path.matchAll(/\{(\w+)\}/g)].map(([, name = ""]) => ({
    name,
    in: "path",
    required: true,
  }));
  const inQuery = operation.parameters.map(({ name }) => ({ name, in: "query" }));
  return {
    consumes: Object.keys(operation.requestBody.content),
    parameters: [...inPath, ...inQuery].map((parameter) => ({ ...parameter, type: "string" })),
    responses: operation.responses,
    ...Object.fromEntries(extensionsOf(operation)),
  };
}

export function openApiV2(resources: readonly ApiResource[]): DocumentV2 {
  const { info, paths, components } = documentOf(resources);
  return {
    swagger: "2.0",
    info,
    paths: mapValues(paths, (methods, path) =>
      mapValues(methods, (operation) => operationV2(path, operation)),
    ),
    // This name stands for every field of free-form JSON, and some of those hold no object.
    definitions: mapValues(components.schemas, (schema, name) =>
      name === RAW_EXTENSION ? {} : schemaV2(schema),
    ),
  };
}
