// Who owns which fields: `metadata.managedFields`.
import { ApiError } from "#kube/api-error";
import { sameJson } from "#kube/meta";
import type { ManagedFieldsEntry } from "#kube/types";
import { common, isFieldSet, LEAF, pathsOf, union, without, type FieldSet } from "./field-set.ts";
import { touchedBy, type Difference } from "./values.ts";

export type Owners = readonly ManagedFieldsEntry[];

/** One writer's entry, before it has any fields. */
export type Manager = Omit<ManagedFieldsEntry, "fieldsType" | "fieldsV1">;

const MAX_UPDATERS = 10;
const OLD_UPDATERS = "ancient-changes";
const MAX_LISTED_CONFLICTS = 1000;

const leaves = (...names: string[]): FieldSet => Object.fromEntries(names.map((name) => [`f:${name}`, LEAF]));

/** What nobody can own. */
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

const holding = (manager: Manager, fields: FieldSet | undefined): Owners =>
  fields ? [{ ...manager, fieldsType: "FieldsV1", fieldsV1: fields }] : [];

const sortKey = ({ operation, time = "", manager, apiVersion, subresource = "" }: Manager): string =>
  [operation, time, manager, apiVersion, subresource].join(" ");

const sorted = (owners: Owners): Owners => owners.toSorted((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));

/** The list stays short however many names write to an object. */
function capped(owners: Owners): Owners {
  const updaters = owners.filter(({ operation }) => operation === "Update");
  if (updaters.length <= MAX_UPDATERS) return owners;
  const recent = updaters.filter(({ manager }) => manager !== OLD_UPDATERS).slice(1 - MAX_UPDATERS);
  const old = updaters.filter((entry) => !recent.includes(entry));
  const manager = { ...old.at(-1), manager: OLD_UPDATERS, subresource: undefined };
  const joined = holding(manager, old.map(fieldsOf).reduce(union, undefined));
  return sorted([...owners.filter((entry) => !old.includes(entry)), ...joined]);
}

/** `manager` holds exactly `fields`, and the others lose whatever the write touched. */
export function handOver(
  owners: Owners,
  manager: Manager,
  fields: FieldSet | undefined,
  write: Difference,
): Owners {
  const touched = touchedBy(write);
  const others = owners
    .filter((entry) => !isSameManager(entry, manager))
    .flatMap((entry) => holding(entry, without(fieldsOf(entry), touched)));
  return capped(sorted([...others, ...holding(manager, without(fields, SERVER_FIELDS))]));
}

/** Any write but an apply: it takes what it changes, and never conflicts. */
export function afterUpdate(owners: Owners, manager: Manager, write: Difference): Owners {
  const own = owners.find((entry) => isSameManager(entry, manager));
  const changed = without(write.changed, SERVER_FIELDS);
  const fields = union(without(fieldsOf(own), write.removed), changed);
  return handOver(owners, changed ? manager : (own ?? manager), fields, write);
}

/** A write may replace the list with a sound one, or clear it with `[{}]`. */
export function ownersGiven(given: Owners | undefined, stored: Owners = []): Owners {
  if (!given || sameJson(given, stored)) return stored;
  if (sameJson(given, [{}])) return [];
  const isSound = ({ operation, apiVersion, fieldsType, fieldsV1 = {} }: ManagedFieldsEntry): boolean =>
    (operation === "Apply" || operation === "Update") &&
    Boolean(apiVersion) &&
    fieldsType === "FieldsV1" &&
    isFieldSet(fieldsV1);
  return given.every(isSound) ? given : stored;
}

export function sameButForTimes(a: Owners = [], b: Owners = []): boolean {
  const timeless = (owners: Owners): Owners => sorted(owners.map((entry) => ({ ...entry, time: undefined })));
  return sameJson(timeless(a), timeless(b));
}

function describe({ manager = "", operation, subresource, apiVersion }: Manager): string {
  const through = subresource ? ` with subresource "${subresource}"` : "";
  return `${JSON.stringify(manager)}${through}${operation === "Update" ? ` using ${apiVersion}` : ""}`;
}

/** Throws if anyone else owns a field that an apply would change. */
export function checkNoConflicts(owners: Owners, applier: Manager, changed: FieldSet | undefined): void {
  const rivals = owners
    .filter((entry) => !isSameManager(entry, applier))
    .map((entry) => ({ who: describe(entry), paths: pathsOf(common(fieldsOf(entry), changed)) }))
    .filter(({ paths }) => paths.length > 0)
    .sort((a, b) => (a.who < b.who ? -1 : 1));
  const causes = rivals.flatMap(({ who, paths }) =>
    paths.map((field) => ({ reason: "FieldManagerConflict", message: `conflict with ${who}`, field })),
  );
  const [first, second] = causes;
  if (!first) return;
  const lines = rivals.flatMap(({ who, paths }) => [
    `conflicts with ${who}:`,
    ...paths.map((path) => `- ${path}`),
  ]);
  const message = second
    ? `Apply failed with ${causes.length} conflicts: ${lines.slice(0, MAX_LISTED_CONFLICTS).join("\n")}`
    : `Apply failed with 1 conflict: ${first.message}: ${first.field}`;
  throw new ApiError(409, "Conflict", message, { causes: causes.slice(0, MAX_LISTED_CONFLICTS) });
}
