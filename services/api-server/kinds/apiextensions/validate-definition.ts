// Upstream: staging/src/k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation/validation.go.
import { sameJson } from "#kube/meta";
import { schemaTable } from "#kube/schema/table";
import type {
  CustomResourceConversion,
  CustomResourceDefinition,
  CustomResourceDefinitionVersion,
} from "#kube/types";
import type { CelEngine } from "../../cel-engine.ts";
import type { OpenSchema } from "../../codec/open-schema.ts";
import { forbidden, invalid, invalidWhole, required } from "../../errors/field-errors.ts";
import {
  each,
  formatted,
  immutableFields,
  present,
  requiredFormat,
  requiredOneOf,
  type Errors,
} from "../validation/fields.ts";
import { dns1035Label, dnsSubdomain, type Format } from "../validation/formats.ts";
import { checkClientConfig, checkReviewVersions } from "../validation/webhook-client.ts";
import { checkSchema } from "./validate-schema.ts";

const APPROVAL = "api-approved.kubernetes.io";
const COLUMN_TYPES = ["boolean", "date", "integer", "number", "string"];
const BUILT_IN = new Set(schemaTable.resources.map(({ plural, group }) => `${plural}.${group}`));

export const schemaOf = ({ schema }: CustomResourceDefinitionVersion): OpenSchema =>
  (schema?.openAPIV3Schema ?? {}) as OpenSchema;

const kindName: Format = (text) =>
  dns1035Label(text.toLowerCase()).map((why) => `may have mixed case, but should otherwise match: ${why}`);

const under =
  (...roots: string[]): Format =>
  (text) =>
    roots.some((root) => text.startsWith(`${root}.`))
      ? []
      : [`should be a json path under ${roots.join(" or ")}`];

const simplePath: Format = (text) =>
  text.startsWith(".") ? [] : ["must be a simple json path starting with ."];

/** Kubernetes checks a schema that all versions share once, under the name that it has internally. */
function* checkSchemas(
  versions: readonly CustomResourceDefinitionVersion[],
  loadCel: () => CelEngine,
): Errors {
  const isShared = versions.every(
    ({ schema }) => schema?.openAPIV3Schema && sameJson(schema, versions[0]?.schema),
  );
  for (const [index, version] of versions.slice(0, isShared ? 1 : undefined).entries()) {
    const path = `${isShared ? "spec.validation" : `spec.versions[${index}].schema`}.openAPIV3Schema`;
    yield* version.schema?.openAPIV3Schema ? checkSchema(path, schemaOf(version), loadCel) : [required(path)];
  }
}

function* checkVersion(path: string, version: CustomResourceDefinitionVersion): Errors {
  const { name, subresources, additionalPrinterColumns, selectableFields } = version;
  yield* formatted(`${path}.name`, name, dns1035Label);
  yield* each(`${path}.additionalPrinterColumns`, additionalPrinterColumns, function* (at, column) {
    yield* present(`${at}.name`, column.name);
    yield* requiredOneOf(`${at}.type`, column.type, COLUMN_TYPES);
    yield* requiredFormat(`${at}.JSONPath`, column.jsonPath, simplePath);
  });
  yield* each(`${path}.selectableFields`, selectableFields, (at, { jsonPath }) =>
    requiredFormat(`${at}.jsonPath`, jsonPath, simplePath),
  );
  const scale = subresources?.scale;
  const at = `${path}.subresources.scale`;
  if (!scale) return;
  yield* requiredFormat(`${at}.specReplicasPath`, scale.specReplicasPath, under(".spec"));
  yield* requiredFormat(`${at}.statusReplicasPath`, scale.statusReplicasPath, under(".status"));
  yield* formatted(
    `${at}.labelSelectorPath`,
    scale.labelSelectorPath || undefined,
    under(".spec", ".status"),
  );
}

function* checkNames({ metadata, spec: { group, names } }: CustomResourceDefinition): Errors {
  if (metadata.name !== `${names.plural}.${group}`) {
    yield invalid("metadata.name", metadata.name, 'must be spec.names.plural+"."+spec.group');
  }
  if (BUILT_IN.has(metadata.name)) yield invalid("metadata.name", metadata.name, "is a built-in resource");
  yield* requiredFormat("spec.group", group, (text) =>
    text.includes(".") ? dnsSubdomain(text) : ["should be a domain with at least one dot"],
  );
  if (/(^|\.)(k8s|kubernetes)\.io$/.test(group) && !metadata.annotations?.[APPROVAL]) {
    const why = `protected groups must have approval annotation "${APPROVAL}", see https://github.com/kubernetes/enhancements/pull/1111`;
    yield required(`metadata.annotations[${APPROVAL}]`, why);
  }
  for (const key of ["plural", "singular"] as const)
    yield* requiredFormat(`spec.names.${key}`, names[key], dns1035Label);
  for (const key of ["kind", "listKind"] as const)
    yield* requiredFormat(`spec.names.${key}`, names[key], kindName);
  for (const key of ["shortNames", "categories"] as const) {
    yield* each(`spec.names.${key}`, names[key], (at, name) => formatted(at, name, dns1035Label));
  }
}

function* checkConversion(path: string, conversion: CustomResourceConversion | undefined): Errors {
  const { clientConfig, conversionReviewVersions = [] } = conversion?.webhook ?? {};
  const [clientPath, versionsPath] = [`${path}.webhookClientConfig`, `${path}.conversionReviewVersions`];
  yield* requiredOneOf(`${path}.strategy`, conversion?.strategy, ["None", "Webhook"]);
  if (conversion?.strategy === "Webhook") {
    yield* clientConfig
      ? checkClientConfig(clientPath, clientConfig)
      : [required(clientPath, "required when strategy is set to Webhook")];
    yield* checkReviewVersions(versionsPath, conversionReviewVersions, "");
    return;
  }
  const why = "should not be set when strategy is not set to Webhook";
  if (clientConfig) yield forbidden(clientPath, why);
  if (conversionReviewVersions.length > 0) yield forbidden(versionsPath, why);
}

export function* checkDefinition(
  definition: CustomResourceDefinition,
  old: CustomResourceDefinition | undefined,
  loadCel: () => CelEngine,
): Errors {
  const { spec, status } = definition;
  if (!old || !sameJson(spec, old.spec)) {
    yield* checkNames(definition);
    yield* requiredOneOf("spec.scope", spec.scope, ["Cluster", "Namespaced"]);
    yield* each("spec.versions", spec.versions, checkVersion);
    yield* checkSchemas(spec.versions, loadCel);
    yield* checkConversion("spec.conversion", spec.conversion);
  }
  const names = new Set(spec.versions.map(({ name }) => name));
  if (names.size < spec.versions.length)
    yield invalidWhole("spec.versions", "must contain unique version names");
  if (spec.versions.filter(({ storage }) => storage).length !== 1) {
    yield invalidWhole("spec.versions", "must have exactly one version marked as storage version");
  }
  if (spec.preserveUnknownFields) {
    const why =
      "cannot set to true, set x-kubernetes-preserve-unknown-fields to true in spec.versions[*].schema instead";
    yield invalid("spec.preserveUnknownFields", true, why);
  }
  yield* each("status.storedVersions", status.storedVersions, (at, name) =>
    names.has(name)
      ? []
      : [
          invalid(
            at,
            name,
            `missing from spec.versions; ${name} was previously a storage version, and must remain in spec.versions until a storage migration ensures no data remains persisted in ${name} and removes ${name} from status.storedVersions`,
          ),
        ],
  );
  if (!old) return;
  yield* immutableFields("spec", spec, old.spec, ["scope", "group"]);
  yield* immutableFields("spec.names", spec.names, old.spec.names, ["kind", "plural"]);
}
