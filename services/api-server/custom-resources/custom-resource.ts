// Builds the API resources that a CustomResourceDefinition adds.
// Upstream: staging/src/k8s.io/apiextensions-apiserver/pkg/apiserver/customresource_handler.go.
import type { Moment } from "#base/time";
import type { JsonObject } from "#kube/json";
import { sameJson } from "#kube/meta";
import { defineResource } from "#kube/resources";
import type { SubresourceSchema } from "#kube/schema/table-format";
import type {
  CustomResourceColumnDefinition,
  CustomResourceDefinition,
  CustomResourceDefinitionVersion as Version,
  CustomResourceSubresourceScale,
  KubeObject,
} from "#kube/types";
import { MAX_BODY_BYTES } from "../codec/body.ts";
import { cloneJson } from "../codec/json.ts";
import { fillDefaults, pruned, type OpenSchema } from "../codec/open-schema.ts";
import { customStruct } from "../codec/struct.ts";
import { badRequest } from "../errors/api-errors.ts";
import { schemaOf } from "../kinds/apiextensions/validate-definition.ts";
import { checkValue } from "../kinds/apiextensions/validate-value.ts";
import type { Column, KindRules } from "../kinds/kind-rules.ts";
import { noEffect } from "../kinds/no-effect.ts";
import { nameColumn, since } from "../kinds/printing.ts";
import type { ApiResource } from "../registry/registry.ts";
import { compilePath, setAtPath } from "./json-path.ts";

const VERBS = ["delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"];
const SUBRESOURCE_VERBS = ["get", "patch", "update"];
const AGE = { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" };

const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));

function setDefaults(schema: OpenSchema, object: unknown): void {
  let bytes = 0;
  fillDefaults(schema, object, (added) => {
    bytes += JSON.stringify(added).length;
    if (bytes > MAX_BODY_BYTES) throw badRequest(`the schema's defaults add over ${MAX_BODY_BYTES} bytes`);
  });
}

function cellOf(type: string, value: unknown, now: Moment): string | number | boolean | null {
  if (value === undefined || value === null) return null;
  if (type === "string") return asText(value);
  if (type === "boolean") return typeof value === "boolean" ? value : null;
  if (type !== "date") {
    if (typeof value !== "number") return null;
    return type === "integer" ? Math.trunc(value) : value;
  }
  if (typeof value !== "string") return null;
  return Number.isNaN(Date.parse(value)) ? "<invalid>" : since(value, now);
}

function columnOf({
  name,
  type,
  format,
  priority,
  jsonPath,
}: CustomResourceColumnDefinition): Column<KubeObject> {
  const read = compilePath(jsonPath);
  return {
    name,
    type: type as Column<KubeObject>["type"],
    format,
    wide: Boolean(priority),
    cell: (object, now) => cellOf(type, read(object), now),
  };
}

function scaleRules(paths: CustomResourceSubresourceScale): KindRules {
  const { specReplicasPath, statusReplicasPath, labelSelectorPath } = paths;
  const countAt = (path: string, object: KubeObject): number => {
    const value = compilePath(path)(object);
    return typeof value === "number" ? value : 0;
  };
  return {
    scale: (object) => ({
      specReplicas: countAt(specReplicasPath, object),
      statusReplicas: countAt(statusReplicasPath, object),
      selector: labelSelectorPath ? asText(compilePath(labelSelectorPath)(object) ?? "") : "",
    }),
    setReplicas: (object, replicas) => setAtPath(object, specReplicasPath, replicas),
  };
}

function rulesOf(version: Version, warnings: readonly string[]): KindRules {
  const { subresources, additionalPrinterColumns = [AGE], selectableFields = [] } = version;
  const schema = schemaOf(version);
  const content = (object: KubeObject): JsonObject => ({
    ...object,
    metadata: undefined,
    ...(subresources?.status && { status: undefined }),
  });
  const selectable = selectableFields.map(({ jsonPath }) => {
    const read = compilePath(jsonPath);
    return [jsonPath.slice(1), (object: KubeObject) => asText(read(object) ?? "")] as const;
  });
  return {
    requiresResourceVersion: true,
    setDefaults: (object) => setDefaults(schema, object),
    prepare(object: JsonObject, old, { subresource }) {
      if (subresource !== "status" || !old) return;
      // Unlike a built-in kind's, this subresource changes no metadata either.
      const { status } = object;
      for (const key in object) object[key] = undefined;
      Object.assign(object, cloneJson(old), { status });
    },
    validate: (object, old) => [...checkValue("", schema, object, old)],
    warnings: () => warnings,
    changesGeneration: (object, old) => !sameJson(content(object), content(old)),
    selectableFields: Object.fromEntries(selectable),
    columns: [nameColumn, ...additionalPrinterColumns.map(columnOf)],
    ...(subresources?.scale && scaleRules(subresources.scale)),
  };
}

/** Returns a copy of an object in one version of its definition. */
function inVersion({ spec }: CustomResourceDefinition, version: Version, object: KubeObject): KubeObject {
  const schema = schemaOf(version);
  const apiVersion = `${spec.group}/${version.name}`;
  // A conversion webhook is never called. The fields that it would have moved are kept, so that none is lost.
  const copy = spec.conversion?.strategy === "Webhook" ? cloneJson(object) : pruned(schema, object);
  return { ...(copy as KubeObject), apiVersion };
}

function resourceOf(
  definition: CustomResourceDefinition,
  version: Version,
  retired: AbortSignal,
): ApiResource {
  const { group, names: wanted, scope, versions, conversion } = definition.spec;
  const names = definition.status.acceptedNames ?? wanted;
  const { plural, kind, singular = "", shortNames = [], categories = [] } = names;
  const apiVersion = `${group}/${version.name}`;
  const storage = versions.find((each) => each.storage) ?? version;
  const toStored = (object: KubeObject): KubeObject => {
    const stored = inVersion(definition, storage, object);
    setDefaults(schemaOf(storage), stored);
    return stored;
  };
  const subresources: SubresourceSchema[] = [];
  if (version.subresources?.status) {
    subresources.push({ name: "status", group, version: version.name, kind, verbs: SUBRESOURCE_VERBS });
  }
  if (version.subresources?.scale) {
    subresources.push({
      name: "scale",
      group: "autoscaling",
      version: "v1",
      kind: "Scale",
      verbs: SUBRESOURCE_VERBS,
    });
  }
  const needsWebhook = conversion?.strategy === "Webhook" && version !== storage;
  const warnings = needsWebhook
    ? [noEffect("the conversion webhook", `this is stored as ${storage.name} unchanged`)]
    : [];
  return {
    ...defineResource(apiVersion, kind, plural, scope === "Cluster" ? "Cluster" : "Namespaced"),
    group,
    version: version.name,
    plural,
    singular,
    shortNames,
    categories,
    subresources,
    verbs: VERBS,
    struct: customStruct(
      `${group.split(".").reverse().join(".")}.${version.name}.${kind}`,
      schemaOf(version),
    ),
    rules: rulesOf(version, warnings),
    custom: {
      retired,
      listKind: names.listKind,
      deprecation: version.deprecated
        ? (version.deprecationWarning ?? `${apiVersion} ${kind} is deprecated`)
        : undefined,
      toStored,
      // This goes through the stored form, so that defaults added to the schema since the last write show.
      fromStored: (stored) =>
        version === storage ? toStored(stored) : inVersion(definition, version, toStored(stored)),
    },
  };
}

/**
 * Returns a resource for each version of a definition, whether it is served or not. The storage version comes first.
 */
export function resourcesOf(
  definition: CustomResourceDefinition,
  retired: AbortSignal,
): { readonly resource: ApiResource; readonly served: boolean }[] {
  return definition.spec.versions
    .toSorted((a, b) => Number(b.storage) - Number(a.storage))
    .map((version) => ({ resource: resourceOf(definition, version, retired), served: version.served }));
}
