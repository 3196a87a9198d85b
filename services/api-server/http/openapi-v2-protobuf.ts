// OpenAPI v2 as protobuf, the only form of it that Kubernetes' Go clients read.
import { Document } from "#proto/openapi";
import type { ExtensionInit, NamedSchemasInit, OperationInit, SchemaInit, ValueInit } from "#proto/openapi";
import { encode } from "#transport/rpc";
import { extensionsOf, type DocumentV2, type OperationV2, type SchemaV2 } from "./openapi-v2.ts";

/** Encodes a value in a field that holds YAML. JSON is valid YAML. */
const valueOf = (value: unknown): ValueInit => ({ yaml: JSON.stringify(value) });

const extensions = (holder: object): ExtensionInit[] =>
  extensionsOf(holder).map(([name, value]) => ({ name, value: valueOf(value) }));

const named = (schemas: Readonly<Record<string, SchemaV2>>): NamedSchemasInit => ({
  entries: Object.entries(schemas).map(([name, value]) => ({ name, value: schemaOf(value) })),
});

function schemaOf(schema: SchemaV2): SchemaInit {
  const { type, items, properties, additionalProperties } = schema;
  return {
    ref: schema.$ref,
    description: schema.description,
    type: type ? { value: [type] } : undefined,
    format: schema.format,
    enumValues: schema.enum?.map(valueOf),
    requiredNames: schema.required?.slice(),
    items: items && { schema: [schemaOf(items)] },
    properties: properties && named(properties),
    additionalProperties: additionalProperties && { schema: schemaOf(additionalProperties) },
    extensions: extensions(schema),
  };
}

const operationOf = (operation: OperationV2): OperationInit => ({
  consumes: [...operation.consumes],
  parameters: operation.parameters.map(({ name, type, in: place, required: isRequired }) => ({
    parameter: {
      nonBody:
        place === "path" ? { path: { name, type, place, isRequired } } : { query: { name, type, place } },
    },
  })),
  responses: {
    codes: Object.entries(operation.responses).map(([name, response]) => ({ name, value: { response } })),
  },
  extensions: extensions(operation),
});

export const asProtobuf = ({ swagger, info, paths, definitions }: DocumentV2): Buffer =>
  encode(Document, {
    swagger,
    info,
    paths: {
      path: Object.entries(paths).map(([name, { post, patch }]) => ({
        name,
        value: { post: post && operationOf(post), patch: patch && operationOf(patch) },
      })),
    },
    definitions: named(definitions),
  });
