// Derives packages/kube/schema/table.json from a real kube-apiserver: names, types and numbers only.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import type { FieldSchema, ResourceSchema, TypeSchema } from "#kube/schema/table-format";
import { embeddedMessages } from "./descriptors.ts";

interface OpenApiSchema {
  readonly $ref?: string;
  readonly allOf?: readonly OpenApiSchema[];
  readonly type?: string;
  readonly format?: string;
  readonly items?: OpenApiSchema;
  readonly additionalProperties?: OpenApiSchema;
  readonly properties?: Readonly<Record<string, OpenApiSchema>>;
  readonly required?: readonly string[];
  readonly default?: unknown;
  readonly enum?: readonly string[];
  readonly "x-kubernetes-group-version-kind"?: readonly Record<"group" | "version" | "kind", string>[];
  readonly "x-kubernetes-patch-strategy"?: string;
  readonly "x-kubernetes-patch-merge-key"?: string;
  readonly "x-kubernetes-list-type"?: FieldSchema["listType"];
  readonly "x-kubernetes-list-map-keys"?: readonly string[];
  readonly "x-kubernetes-map-type"?: FieldSchema["mapType"];
}

interface DiscoveredResource extends Pick<ResourceSchema, "kind" | "namespaced" | "verbs"> {
  readonly name: string;
  readonly singularName: string;
  readonly group?: string;
  readonly version?: string;
  readonly shortNames?: readonly string[];
  readonly categories?: readonly string[];
}

const [kubeconfig, binaryPath] = process.argv.slice(2);
if (!kubeconfig || !binaryPath) throw new Error("usage: derive-table KUBECONFIG KUBE_APISERVER_BINARY");

const kubectlGet = ["--kubeconfig", kubeconfig, "get", "--raw"];
const get = (path: string): unknown =>
  JSON.parse(execFileSync("kubectl", [...kubectlGet, path], { encoding: "utf8", maxBuffer: 2 ** 26 }));

const { groups } = get("/apis") as { groups: { versions: { groupVersion: string }[] }[] };
const groupVersions = ["v1", ...groups.flatMap(({ versions }) => versions.map((v) => v.groupVersion))];
const pathOf = (groupVersion: string): string =>
  groupVersion === "v1" ? "/api/v1" : `/apis/${groupVersion}`;

const schemas = new Map(
  groupVersions.flatMap((groupVersion) => {
    const document = get(`/openapi/v3${pathOf(groupVersion)}`) as {
      components: { schemas: Record<string, OpenApiSchema> };
    };
    return Object.entries(document.components.schemas);
  }),
);
const messages = embeddedMessages(binaryPath);

const shortName = (openApiName: string): string => openApiName.split(".").slice(-3).join(".");

function typeOf(schema: OpenApiSchema): string {
  const reference = (schema.allOf?.[0] ?? schema).$ref?.split("/").at(-1);
  if (reference) {
    const special = /\.(Quantity|IntOrString|Time|MicroTime)$/.exec(reference)?.[1];
    return (
      special ?? (schemas.get(reference)?.properties ? shortName(reference) : emptyStructOrAny(reference))
    );
  }
  if (schema.type === "integer") return schema.format ?? "int64";
  if (schema.type === "number") return "double";
  if (schema.type === "array") return "strings";
  if (schema.format === "byte") return "bytes";
  return schema.type === "string" || schema.type === "boolean" ? schema.type : "any";
}

const isFreeForm = (name: string): boolean =>
  /\.(RawExtension|FieldsV1|Patch|JSON|JSONSchemaPropsOr\w+)$/.test(name);
const emptyStructOrAny = (name: string): string => (isFreeForm(name) ? "any" : shortName(name));

/** Finds a JSON field's number, looking inside the messages that JSON inlines. */
function protoOf(
  message: string,
  owner: OpenApiSchema,
  jsonName: string,
): Pick<FieldSchema, "proto" | "plain"> {
  const comparable = (name: string): string => name.toLowerCase().replaceAll(/[^a-z0-9]/g, "");
  const fields = messages.get(message) ?? [];
  const direct = fields.find(({ name }) => comparable(name) === comparable(jsonName));
  if (direct) return { proto: [direct.number], plain: direct.options?.nullable === false || undefined };

  const jsonNames = new Set(Object.keys(owner.properties ?? {}).map(comparable));
  for (const field of fields.filter(({ name }) => !jsonNames.has(comparable(name)))) {
    const inner = protoOf(field.typeName, owner, jsonName);
    if (inner.proto) return { ...inner, proto: [field.number, ...inner.proto] };
  }
  return {};
}

function typeSchema(openApiName: string, owner: OpenApiSchema): TypeSchema {
  const message = openApiName.replace("io.k8s.", ".k8s.io.").replaceAll("-", "_");
  const fields = Object.entries(owner.properties ?? {}).map(([name, schema]): [string, FieldSchema] => {
    const value = schema.items ?? schema.additionalProperties ?? schema;
    return [
      name,
      {
        type: typeOf(value),
        shape: schema.items ? "list" : schema.additionalProperties && "map",
        required: owner.required?.includes(name) === true || undefined,
        default: schema.default,
        enum: value.enum,
        ...protoOf(message, owner, name),
        patchStrategy: schema["x-kubernetes-patch-strategy"],
        mergeKey: schema["x-kubernetes-patch-merge-key"],
        listType: schema["x-kubernetes-list-type"],
        listMapKeys: schema["x-kubernetes-list-map-keys"],
        mapType: schema["x-kubernetes-map-type"],
      },
    ];
  });
  return { fields: Object.fromEntries(fields), mapType: owner["x-kubernetes-map-type"] };
}

function resourcesOf(groupVersion: string): ResourceSchema[] {
  const [version = "", group = ""] = groupVersion.split("/").reverse();
  const { resources } = get(pathOf(groupVersion)) as { resources: DiscoveredResource[] };
  return resources
    .filter(({ name }) => !name.includes("/"))
    .map(({ name, singularName, kind, namespaced, verbs, shortNames = [], categories = [] }) => ({
      group,
      version,
      plural: name,
      singular: singularName,
      kind,
      namespaced,
      verbs,
      shortNames,
      categories,
      subresources: resources
        .filter((sub) => sub.name.startsWith(`${name}/`))
        .map((sub) => ({
          name: sub.name.slice(name.length + 1),
          group: sub.group ?? group,
          version: sub.version ?? version,
          kind: sub.kind,
          verbs: sub.verbs,
        })),
    }));
}

const structs = [...schemas]
  .filter(([name]) => typeOf({ $ref: name }) === shortName(name))
  .sort(([a], [b]) => (a < b ? -1 : 1));
const kinds = structs.flatMap(([name, schema]) =>
  (schema["x-kubernetes-group-version-kind"] ?? [])
    // DeleteOptions and WatchEvent name every group; `v1` stands for them all.
    .filter(({ group }, _, all) => all.length === 1 || group === "")
    .map(
      ({ group, version, kind }) =>
        [[group, version, kind].filter(Boolean).join("/"), shortName(name)] as const,
    ),
);

// One entry a line, so that a new Kubernetes release gives a readable diff.
const entries = (pairs: readonly (readonly [string, unknown])[]): string =>
  pairs.map(([key, value]) => `${JSON.stringify(key)}:${JSON.stringify(value)}`).join(",\n");
const resourceLines = groupVersions.flatMap(resourcesOf).map((resource) => JSON.stringify(resource));
writeFileSync(
  new URL("../../packages/kube/schema/table.json", import.meta.url),
  `{"kubernetesVersion":"${(get("/version") as { gitVersion: string }).gitVersion}",
"resources":[\n${resourceLines.join(",\n")}\n],
"kinds":{\n${entries(kinds)}\n},
"types":{\n${entries(structs.map(([name, schema]) => [shortName(name), typeSchema(name, schema)]))}\n}}\n`,
);
