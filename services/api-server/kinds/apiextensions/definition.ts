// Upstream: staging/src/k8s.io/apiextensions-apiserver/pkg/registry/customresourcedefinition/strategy.go and
// staging/src/k8s.io/apiextensions-apiserver/pkg/controller/status/naming_controller.go.
import { isConditionTrue, withCondition } from "#kube/conditions";
import { isTerminating } from "#kube/meta";
import { customResourceDefinitions } from "#kube/resources";
import type { CustomResourceDefinition, CustomResourceDefinitionNames, Mutable } from "#kube/types";
import { cloneJson, DecodeError } from "../../codec/json.ts";
import { badRequest } from "../../errors/api-errors.ts";
import { specChanged } from "../generation.ts";
import type { KindRules } from "../kind-rules.ts";
import { createdAtColumn, nameColumn } from "../printing.ts";
import { checkDefinition, schemaOf } from "./validate-definition.ts";
import { decodeNestedSchemas } from "./validate-schema.ts";

/** The finalizer that keeps a deleted definition until its objects are gone. */
export const CLEANUP_FINALIZER = "customresourcecleanup.apiextensions.k8s.io";

export const isEstablished = ({ status }: CustomResourceDefinition): boolean =>
  isConditionTrue(status.conditions, "Established");

/** Returns the reason and message of the conflict, if another definition of the group holds one of the names. */
function nameConflict(
  names: CustomResourceDefinitionNames,
  others: readonly CustomResourceDefinition[],
): { readonly reason: string; readonly message: string } | undefined {
  const held = others.flatMap(({ status }) => status.acceptedNames ?? []);
  const resources = held.flatMap(({ plural, singular, shortNames = [] }) => [
    plural,
    singular,
    ...shortNames,
  ]);
  const kinds = held.flatMap(({ kind, listKind }) => [kind, listKind]);
  const claims = [
    ["ListKind", [names.listKind], kinds],
    ["Kind", [names.kind], kinds],
    ["ShortNames", names.shortNames ?? [], resources],
    ["Singular", [names.singular], resources],
    ["Plural", [names.plural], resources],
  ] as const;
  for (const [what, wanted, taken] of claims) {
    const name = wanted.find((each) => taken.includes(each));
    if (name) return { reason: `${what}Conflict`, message: `"${name}" is already in use` };
  }
  return undefined;
}

function updateStatus(
  { spec, status }: Mutable<CustomResourceDefinition>,
  others: readonly CustomResourceDefinition[],
  timestamp: string,
): void {
  const set = (type: string, holds: boolean, why: { reason: string; message: string }): void => {
    status.conditions = withCondition(
      status.conditions,
      { type, status: holds ? "True" : "False", ...why },
      timestamp,
    );
  };
  const conflict = nameConflict(spec.names, others);
  set("NamesAccepted", !conflict, conflict ?? { reason: "NoConflicts", message: "no conflicts found" });
  if (!conflict) {
    status.acceptedNames = cloneJson(spec.names);
    set("Established", true, {
      reason: "InitialNamesAccepted",
      message: "the initial names have been accepted",
    });
  } else if (!isConditionTrue(status.conditions, "Established")) {
    set("Established", false, { reason: "NotAccepted", message: "not all names are accepted" });
  }
  const stored = spec.versions.filter(({ storage }) => storage).map(({ name }) => name);
  status.storedVersions = [...new Set([...(status.storedVersions ?? []), ...stored])];
}

export const definitionRules: KindRules<CustomResourceDefinition> = {
  requiresResourceVersion: true,
  returnsDeletedObject: true,
  setDefaults({ spec }) {
    const { names } = spec;
    names.singular ??= names.kind.toLowerCase();
    names.listKind ??= names.kind && `${names.kind}List`;
    spec.conversion ??= { strategy: "None" };
    const service = spec.conversion.webhook?.clientConfig?.service;
    if (service) service.port ??= 443;
    try {
      for (const version of spec.versions) decodeNestedSchemas(schemaOf(version));
    } catch (error) {
      throw error instanceof DecodeError
        ? badRequest(`cannot read openAPIV3Schema: ${error.message}`)
        : error;
    }
  },
  prepare(definition, _old, context) {
    const { metadata, spec } = definition;
    const others = context
      .list(customResourceDefinitions)
      .filter((other) => other.spec.group === spec.group && other.metadata.name !== metadata.name);
    updateStatus(definition, others, context.now.timestamp);
  },
  validate: (definition, old, { loadCel }) => [...checkDefinition(definition, old, loadCel)],
  changesGeneration: specChanged,
  markDeleted(marked, old, now) {
    if (isTerminating(old)) return marked;
    const { metadata, status } = marked;
    const terminating = {
      type: "Terminating",
      status: "True",
      reason: "InstanceDeletionPending",
      message: "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon",
    };
    return {
      ...marked,
      metadata: {
        ...metadata,
        generation: old.metadata.generation,
        deletionGracePeriodSeconds: undefined,
        finalizers: [...new Set([...(metadata.finalizers ?? []), CLEANUP_FINALIZER])],
      },
      status: { ...status, conditions: withCondition(status.conditions, terminating, now.timestamp) },
    };
  },
  columns: [nameColumn, createdAtColumn],
};
