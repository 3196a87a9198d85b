// Tracks which manager owns which fields, in `metadata.managedFields`.
// Upstream: staging/src/k8s.io/apimachinery/pkg/util/managedfields/internal/fieldmanager.go.
import { ApiError } from "#kube/api-error";
import { sameJson } from "#kube/meta";
import type { ManagedFieldsEntry } from "#kube/types";
import { common, isFieldSet, LEAF, pathsOf, union, without, type FieldSet } from "./field-set.ts";
import { touchedBy, type Difference } from "./values.ts";

export type ManagedFields = readonly ManagedFieldsEntry[];

/** A field manager's entry, without its fields. */
export type Manager = Omit<ManagedFieldsEntry, "fieldsType" | "fieldsV1">;

const MAX_UPDATERS = 10;
const MERGED_UPDATERS_MANAGER = "ancient-changes";
const MAX_LISTED_CONFLICTS = 1000;

const leaves = (...names: string[]): FieldSet => Object.fromEntries(names.map((name) => [`f:${name}`, LEAF]));

/** The fields that the server sets, and that no manager can own. */
export const SERVER_FIELDS: FieldSet = {
  ".": LEAF,
  ...leaves("apiVersion", "kind"),
  "f:metadata": {
    ".": LEAF,
    ...leaves("name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "selfLink"),
    ...leaves("managedFields"),
  },
};

export function fieldsOf(entry: ManagedFieldsEntry | undefined): FieldSet | undefined {
  const set = entry?.fieldsV1 as FieldSet | undefined;
  return set && Object.keys(set).length > 0 ? set : undefined;
}

export const isSameManager = (a: Manager, b: Manager): boolean =>
  a.manager === b.manager &&
  a.operation === b.operation &&
  a.subresource === b.subresource &&
  (a.operation === "Apply" || a.apiVersion === b.apiVersion);

const entriesFor = (manager: Manager, fields: FieldSet | undefined): ManagedFields =>
  fields ? [{ ...manager, fieldsType: "FieldsV1", fieldsV1: fields }] : [];

const sortKey = ({ operation, time = "", manager, apiVersion, subresource = "" }: Manager): string =>
  [operation, time, manager, apiVersion, subresource].join(" ");

const sorted = (managers: ManagedFields): ManagedFields =>
  managers.toSorted((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));

/** Merges the oldest Update entries into one, so that the list stays short however many managers write to an object. */
function capped(managers: ManagedFields): ManagedFields {
  const updaters = managers.filter(({ operation }) => operation === "Update");
  if (updaters.length <= MAX_UPDATERS) return managers;
  const recent = updaters
    .filter(({ manager }) => manager !== MERGED_UPDATERS_MANAGER)
    .slice(1 - MAX_UPDATERS);
  const old = updaters.filter((entry) => !recent.includes(entry));
  const manager = { ...old.at(-1), manager: MERGED_UPDATERS_MANAGER, subresource: undefined };
  const joined = entriesFor(manager, old.map(fieldsOf).reduce(union, undefined));
  return sorted([...managers.filter((entry) => !old.includes(entry)), ...joined]);
}

/** Gives `manager` exactly `fields`, and takes from the other managers whatever the write touched. */
export function transferOwnership(
  managers: ManagedFields,
  manager: Manager,
  fields: FieldSet | undefined,
  write: Difference,
): ManagedFields {
  const touched = touchedBy(write);
  const others = managers
    .filter((entry) => !isSameManager(entry, manager))
    .flatMap((entry) => entriesFor(entry, without(fieldsOf(entry), touched)));
  return capped(sorted([...others, ...entriesFor(manager, without(fields, SERVER_FIELDS))]));
}

/**
 * Returns the managers after any write but an apply. Such a write takes the fields that it changes, and never
 * conflicts.
 */
export function afterUpdate(managers: ManagedFields, manager: Manager, write: Difference): ManagedFields {
  const own = managers.find((entry) => isSameManager(entry, manager));
  const changed = without(write.changed, SERVER_FIELDS);
  const fields = union(without(fieldsOf(own), write.removed), changed);
  return transferOwnership(managers, changed ? manager : (own ?? manager), fields, write);
}

/**
 * Chooses between the stored list and the one that a write gives. A write may replace the list with a well-formed
 * one, or clear it with `[{}]`.
 */
export function managedFieldsGiven(
  given: ManagedFields | undefined,
  stored: ManagedFields = [],
): ManagedFields {
  if (!given || sameJson(given, stored)) return stored;
  if (sameJson(given, [{}])) return [];
  const isWellFormed = ({ operation, apiVersion, fieldsType, fieldsV1 = {} }: ManagedFieldsEntry): boolean =>
    (operation === "Apply" || operation === "Update") &&
    Boolean(apiVersion) &&
    fieldsType === "FieldsV1" &&
    isFieldSet(fieldsV1);
  return given.every(isWellFormed) ? given : stored;
}

export function sameButForTimes(a: ManagedFields = [], b: ManagedFields = []): boolean {
  const timeless = (managers: ManagedFields): ManagedFields =>
    sorted(managers.map((entry) => ({ ...entry, time: undefined })));
  return sameJson(timeless(a), timeless(b));
}

function describe({ manager = "", operation, subresource, apiVersion }: Manager): string {
  const through = subresource ? ` with subresource "${subresource}"` : "";
  return `${JSON.stringify(manager)}${through}${operation === "Update" ? ` using ${apiVersion}` : ""}`;
}

/** Throws if another manager owns a field that an apply would change. */
export function checkNoConflicts(
  managers: ManagedFields,
  applier: Manager,
  changed: FieldSet | undefined,
): void {
  const conflicts = managers
    .filter((entry) => !isSameManager(entry, applier))
    .map((entry) => ({ who: describe(entry), paths: pathsOf(common(fieldsOf(entry), changed)) }))
    .filter(({ paths }) => paths.length > 0)
    .sort((a, b) => (a.who < b.who ? -1 : 1));
  const causes = conflicts.flatMap(({ who, paths }) =>
    paths.map((field) => ({ reason: "FieldManagerConflict", message: `conflict with ${who}`, field })),
  );
  const [first, second] = causes;
  if (!first) return;
  const lines = conflicts.flatMap(({ who, paths }) => [
    `conflicts with ${who}:`,
    ...paths.map((path) => `- ${path}`),
  ]);
  const message = second
    ? `Apply failed with ${causes.length} conflicts: ${lines.slice(0, MAX_LISTED_CONFLICTS).join("\n")}`
    : `Apply failed with 1 conflict: ${first.message}: ${first.field}`;
  throw new ApiError(409, "Conflict", message, { causes: causes.slice(0, MAX_LISTED_CONFLICTS) });
}
