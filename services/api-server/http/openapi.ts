// As much OpenAPI v3 as clients act on: each kind's schema, and a patch operation that tells kubectl
// to leave validation to the server.
import { createHash } from "node:crypto";
import { DESCRIPTIONS_JSON } from "#kube/generated/descriptions";
import type { Scalar } from "#kube/schema/table-format";
import { KUBERNETES_VERSION } from "#protocol/settings/cluster-config";
import type { OpenSchema } from "../codec/open-schema.ts";
import { perStruct, type Field, type Struct } from "../codec/struct.ts";
import { toJson } from "../core/request.ts";
import { patchTypesOf } from "../patch/patchers.ts";
import type { ApiResource } from "../registry/registry.ts";
import { groupVersionsOf, pathOf } from "./discovery.ts";

const ROOT = "/openapi/v3";
const META = "io.k8s.apimachinery.pkg.apis.meta.v1";
export const RAW_EXTENSION = "io.k8s.apimachinery.pkg.runtime.RawExtension";

export interface Operation {
  readonly parameters: readonly { readonly name: string; readonly in: "query"; readonly schema: object }[];
  readonly requestBody: { readonly content: Readonly<Record<string, object>> };
  readonly responses: Readonly<Record<string, { readonly description: string }>>;
  readonly [extension: `x-${string}`]: unknown;
}

interface Document {
  readonly openapi: string;
  readonly info: { readonly title: string; readonly version: string };
  /** The operations by path, and then by method. */
  readonly paths: Readonly<Record<string, Readonly<Record<string, Operation>>>>;
  readonly components: { readonly schemas: Readonly<Record<string, OpenSchema>> };
}

let descriptions: Readonly<Record<string, string>> | undefined;

/** Returns the description of a type, by its id, or of a field, by `ID.FIELD`. The table is parsed on first use. */
function descriptionOf(id: string): string | undefined {
  descriptions ??= JSON.parse(DESCRIPTIONS_JSON) as Record<string, string>;
  return descriptions[id];
}

const oneOf = (...types: string[]): object => ({ oneOf: types.map((type) => ({ type })) });
const dateTime = { type: "string", format: "date-time" };

/** The schemas of scalars. A scalar with a name is a component of its own, and `kubectl explain` shows that name. */
const SCALAR_SCHEMAS: Readonly<Record<Scalar, { readonly schema: object; readonly name?: string }>> = {
  string: { schema: { type: "string" } },
  boolean: { schema: { type: "boolean" } },
  int32: { schema: { type: "integer", format: "int32" } },
  int64: { schema: { type: "integer", format: "int64" } },
  double: { schema: { type: "number", format: "double" } },
  bytes: { schema: { type: "string", format: "byte" } },
  strings: { schema: { type: "array", items: { type: "string" } } },
  any: { schema: { type: "object" }, name: RAW_EXTENSION },
  Quantity: { schema: oneOf("string", "number"), name: "io.k8s.apimachinery.pkg.api.resource.Quantity" },
  IntOrString: {
    schema: { format: "int-or-string", ...oneOf("integer", "string") },
    name: "io.k8s.apimachinery.pkg.util.intstr.IntOrString",
  },
  Time: { schema: dateTime, name: `${META}.Time` },
  MicroTime: { schema: dateTime, name: `${META}.MicroTime` },
};

function componentName({ id, name, openSchema }: Struct): string {
  if (openSchema) return id;
  return id.startsWith("meta.v1.") ? `${META}.${name}` : `io.k8s.api.${id}`;
}

const referenceTo = (name: string): object => ({ allOf: [{ $ref: `#/components/schemas/${name}` }] });

function valueSchema({ struct, type }: Field): object {
  if (struct) return referenceTo(componentName(struct));
  const { name, schema } = SCALAR_SCHEMAS[type as Scalar];
  return name ? referenceTo(name) : schema;
}

function fieldSchema(owner: Struct, field: Field): object {
  const value = { ...valueSchema(field), enum: field.enum };
  const shapes = {
    list: { type: "array", items: value },
    map: { type: "object", additionalProperties: value },
  };
  return {
    ...(field.shape ? shapes[field.shape] : value),
    description: descriptionOf(`${owner.id}.${field.name}`),
    default: field.default,
    "x-kubernetes-patch-strategy": field.patchStrategy,
    "x-kubernetes-patch-merge-key": field.mergeKey,
    "x-kubernetes-list-type": field.listType,
    "x-kubernetes-list-map-keys": field.listMapKeys,
    "x-kubernetes-map-type": field.mapType,
  };
}

const structSchema = perStruct((struct): object => {
  const fields = [...struct.fields.values()];
  const properties = Object.fromEntries(fields.map((field) => [field.name, fieldSchema(struct, field)]));
  const { openSchema } = struct;
  if (openSchema) return { ...openSchema, properties: { ...openSchema.properties, ...properties } };
  const required = fields.filter((field) => field.required).map(({ name }) => name);
  return {
    type: "object",
    description: descriptionOf(struct.id),
    required: required.length > 0 ? required : undefined,
    properties,
    "x-kubernetes-map-type": struct.schema.mapType,
  };
});

function addComponents(struct: Struct | undefined, schemas: Record<string, object>): void {
  if (!struct || componentName(struct) in schemas) return;
  schemas[componentName(struct)] = structSchema(struct);
  for (const field of struct.fields.values()) addComponents(field.struct, schemas);
}

export function documentOf(resources: readonly ApiResource[]): Document {
  const paths: Record<string, Record<string, Operation>> = {};
  const schemas: Record<string, object> = {};
  for (const { name, schema } of Object.values(SCALAR_SCHEMAS)) if (name) schemas[name] = schema;

  for (const resource of resources) {
    const { struct, apiVersion, group, version, kind, plural, namespaced, verbs } = resource;
    if (!struct) continue;
    const gvk = { group, version, kind };
    addComponents(struct, schemas);
    schemas[componentName(struct)] = { ...structSchema(struct), "x-kubernetes-group-version-kind": [gvk] };

    const collection = `/${pathOf(apiVersion)}/${namespaced ? "namespaces/{namespace}/" : ""}${plural}`;
    const operation = (action: string, mediaTypes: readonly string[]): Operation => ({
      parameters: ["dryRun", "fieldValidation"].map((name) => ({
        name,
        in: "query",
        schema: { type: "string" },
      })),
      requestBody: { content: Object.fromEntries(mediaTypes.map((type) => [type, {}])) },
      responses: { 200: { description: "OK" } },
      "x-kubernetes-action": action,
      "x-kubernetes-group-version-kind": gvk,
    });
    if (verbs.includes("create")) paths[collection] = { post: operation("post", ["*/*"]) };
    if (verbs.includes("patch"))
      paths[`${collection}/{name}`] = { patch: operation("patch", patchTypesOf(resource)) };
  }
  return {
    openapi: "3.0.0",
    info: { title: "Kubernetes", version: KUBERNETES_VERSION },
    paths,
    components: { schemas },
  };
}

/** Returns the OpenAPI v3 documents by path: the index, and one for each group version. */
export function openApiDocuments(resources: readonly ApiResource[]): Map<string, Buffer> {
  const documents = new Map<string, Buffer>();
  const paths: Record<string, object> = {};
  for (const apiVersion of groupVersionsOf(resources.filter(({ struct }) => struct))) {
    const json = toJson(documentOf(resources.filter((resource) => resource.apiVersion === apiVersion)));
    const path = `${ROOT}/${pathOf(apiVersion)}`;
    documents.set(path, json);
    // kubectl keeps documents on disk by URL.
    const hash = createHash("sha256").update(json).digest("hex").toUpperCase();
    paths[pathOf(apiVersion)] = { serverRelativeURL: `${path}?hash=${hash}` };
  }
  return documents.set(ROOT, toJson({ paths }));
}
