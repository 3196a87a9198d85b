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
import { evaluateRules } from "../kinds/apiextensions/evaluate-rules.ts";
import { schemaOf } from "../kinds/apiextensions/validate-definition.ts";
import { checkValue } from "../kinds/apiextensions/validate-value.ts";
import type { Column, KindRules } from "../kinds/kind-rules.ts";
import { nameColumn, since } from "../kinds/printing.ts";
import type { ApiResource, CustomVersion } from "../registry/registry.ts";
import { convertByWebhook, type ConversionDeps } from "./conversion-webhook.ts";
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

function rulesOf(version: Version): KindRules {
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
    validate(object, old, { loadCel, warn }) {
      const errors = [...checkValue("", schema, object, old)];
      const byRules = evaluateRules({ path: "", schema, value: object, old }, errors, loadCel);
      for (const warning of byRules.warnings) warn?.(warning);
      return [...errors, ...byRules.errors];
    },
    changesGeneration: (object, old) => !sameJson(content(object), content(old)),
    selectableFields: Object.fromEntries(selectable),
    columns: [nameColumn, ...additionalPrinterColumns.map(columnOf)],
    ...(subresources?.scale && scaleRules(subresources.scale)),
  };
}

const apiVersionIn = ({ spec }: CustomResourceDefinition, { name }: Version): string =>
  `${spec.group}/${name}`;

const storageVersionOf = ({ spec }: CustomResourceDefinition): Version | undefined =>
  spec.versions.find(({ storage }) => storage);

/** Returns a copy of an object with a version's name, and only the fields of its schema. */
const prunedTo = (
  definition: CustomResourceDefinition,
  version: Version,
  object: KubeObject,
): KubeObject => ({
  ...(pruned(schemaOf(version), object) as KubeObject),
  apiVersion: apiVersionIn(definition, version),
});

/** The strategy `None`. It goes through the storage version, so that defaults added since the last write show. */
function renamingConverter(definition: CustomResourceDefinition, version: Version): CustomVersion["convert"] {
  const storage = storageVersionOf(definition) ?? version;
  return (objects) =>
    objects.map((object) => {
      const stored = prunedTo(definition, storage, object);
      setDefaults(schemaOf(storage), stored);
      return version === storage ? stored : prunedTo(definition, version, stored);
    });
}

/** The strategy `Webhook`. An object gets the defaults of the version that it is in, before it is converted. */
function webhookConverter(
  definition: CustomResourceDefinition,
  version: Version,
  deps: ConversionDeps,
): CustomVersion["convert"] {
  const { metadata, spec } = definition;
  const apiVersion = apiVersionIn(definition, version);
  const withDefaults = (object: KubeObject): KubeObject => {
    const own = spec.versions.find((each) => apiVersionIn(definition, each) === object.apiVersion);
    if (own) setDefaults(schemaOf(own), object);
    return object;
  };
  return (objects, warn) => {
    const copies = objects.map((object) => withDefaults(cloneJson(object)));
    const foreign = copies.filter((object) => object.apiVersion !== apiVersion);
    if (foreign.length === 0) return copies;
    const subject = `the conversion webhook of ${metadata.name}`;
    const skipped = deps.backends.skipIfStandIn(
      spec.conversion?.webhook?.clientConfig ?? {},
      definition,
      subject,
    );
    if (skipped) {
      warn?.(skipped);
      // Nothing is pruned, so that the fields that the webhook would have moved are not lost.
      return copies.map((object) => ({ ...object, apiVersion }));
    }
    return convertByWebhook(definition, foreign, apiVersion, deps).then((converted) => {
      const results = new Map(
        converted.map((object, index) => [foreign[index], prunedTo(definition, version, object)]),
      );
      return copies.map((object) => {
        const result = results.get(object) ?? object;
        return version.storage ? withDefaults(result) : result;
      });
    });
  };
}

function resourceOf(
  definition: CustomResourceDefinition,
  version: Version,
  custom: Pick<CustomVersion, "retired" | "versions" | "convert">,
): ApiResource {
  const { group, names: wanted, scope } = definition.spec;
  const names = definition.status.acceptedNames ?? wanted;
  const { plural, kind, singular = "", shortNames = [], categories = [] } = names;
  const apiVersion = `${group}/${version.name}`;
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
    rules: rulesOf(version),
    custom: {
      ...custom,
      listKind: names.listKind,
      deprecation: version.deprecated
        ? (version.deprecationWarning ?? `${apiVersion} ${kind} is deprecated`)
        : undefined,
    },
  };
}

/**
 * Returns a resource for each version of a definition, whether it is served or not. The storage version comes first.
 * A built-in definition has no conversion webhook, and needs no `deps`.
 */
export function resourcesOf(
  definition: CustomResourceDefinition,
  retired: AbortSignal,
  deps?: ConversionDeps,
): { readonly resource: ApiResource; readonly served: boolean }[] {
  const { conversion, versions: declared } = definition.spec;
  const versions: ApiResource[] = [];
  return declared
    .toSorted((a, b) => Number(b.storage) - Number(a.storage))
    .map((version) => {
      const convert =
        conversion?.strategy === "Webhook" && deps
          ? webhookConverter(definition, version, deps)
          : renamingConverter(definition, version);
      const resource = resourceOf(definition, version, { retired, versions, convert });
      versions.push(resource);
      return { resource, served: version.served };
    });
}
