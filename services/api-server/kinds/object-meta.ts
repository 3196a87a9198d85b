// Upstream: staging/src/k8s.io/apimachinery/pkg/api/validation/objectmeta.go.
import type { KubeObject, ObjectMeta, OwnerReference } from "#kube/types";
import { FOREGROUND_FINALIZER, ORPHAN_FINALIZER } from "#kube/well-known";
import { forbidden, invalid, required, type FieldError } from "../errors/field-errors.ts";
import type { KindRules } from "./kind-rules.ts";
import { formatted, immutableFields, nonNegative, type Errors } from "./validation/fields.ts";
import { dnsLabel, dnsSubdomain, namedLike, qualifiedName } from "./validation/formats.ts";
import { checkAnnotations, checkLabels } from "./validation/labels.ts";

export interface MetaRules {
  readonly namespaced: boolean;
  readonly validateName?: KindRules["validateName"];
}

const subdomainName = namedLike(dnsSubdomain);

function* checkIdentity(meta: ObjectMeta, { namespaced, validateName = subdomainName }: MetaRules): Errors {
  yield* formatted("metadata.generateName", meta.generateName || undefined, (name) =>
    validateName(name, true),
  );
  if (meta.name) yield* formatted("metadata.name", meta.name, (name) => validateName(name, false));
  else yield required("metadata.name", "name or generateName is required");

  if (!namespaced) {
    if (meta.namespace) yield forbidden("metadata.namespace", "not allowed on this type");
  } else if (meta.namespace) yield* formatted("metadata.namespace", meta.namespace, dnsLabel);
  else yield required("metadata.namespace");
}

function* checkOwners(owners: readonly OwnerReference[] = []): Errors {
  const path = "metadata.ownerReferences";
  for (const owner of owners) {
    if (!/^([^/]*\/)?[^/]+$/.test(owner.apiVersion ?? "")) {
      yield invalid(`${path}.apiVersion`, owner.apiVersion ?? "", "version must not be empty");
    }
    for (const field of ["kind", "name", "uid"] as const) {
      if (!owner[field]) yield invalid(`${path}.${field}`, "", "must not be empty");
    }
    if (owner.apiVersion === "v1" && owner.kind === "Event") {
      yield invalid(path, owner, "/v1, Kind=Event is disallowed from being an owner");
    }
  }
  const [first, ...others] = owners.filter((o) => o.controller).map(({ kind, name }) => `${kind}/${name}`);
  for (const other of others) {
    const found = `Found "true" in references for ${first} and ${other}`;
    yield invalid(path, owners, `Only one reference can have Controller set to true. ${found}`);
  }
}

function* checkFinalizers(finalizers: readonly string[] = []): Errors {
  const path = "metadata.finalizers";
  for (const finalizer of finalizers) yield* formatted(path, finalizer, qualifiedName);
  if (finalizers.includes(ORPHAN_FINALIZER) && finalizers.includes(FOREGROUND_FINALIZER)) {
    yield invalid(path, finalizers, "finalizer orphan and foregroundDeletion cannot be both set");
  }
}

function* checkUpdate(meta: ObjectMeta, old: ObjectMeta): Errors {
  const added = meta.finalizers?.filter((finalizer) => !old.finalizers?.includes(finalizer)) ?? [];
  if (old.deletionTimestamp && added.length > 0) {
    const found = `[]string{${added
      .toSorted()
      .map((name) => JSON.stringify(name))
      .join(", ")}}`;
    yield forbidden(
      "metadata.finalizers",
      `no new finalizers can be added if the object is being deleted, found new finalizers ${found}`,
    );
  }
  if ((meta.generation ?? 0) < (old.generation ?? 0)) {
    yield invalid("metadata.generation", meta.generation ?? 0, "must not be decremented");
  }
  yield* immutableFields("metadata", meta, old, [
    "name",
    "namespace",
    "uid",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
  ]);
}

/** Validates the metadata that every kind has. `old` is absent on creation. */
export function validateObjectMeta(
  { metadata }: KubeObject,
  old: KubeObject | undefined,
  rules: MetaRules,
): readonly FieldError[] {
  return [
    ...(old ? checkUpdate(metadata, old.metadata) : checkIdentity(metadata, rules)),
    ...nonNegative("metadata.generation", metadata.generation),
    ...checkLabels("metadata.labels", metadata.labels),
    ...checkAnnotations("metadata.annotations", metadata.annotations),
    ...checkOwners(metadata.ownerReferences),
    ...checkFinalizers(metadata.finalizers),
  ];
}
