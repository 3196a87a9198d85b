// Strategic merge patch: a merge patch in which the schema makes some lists merge by key, and `$` directives control
// the rest.
// Upstream: staging/src/k8s.io/apimachinery/pkg/util/strategicpatch/patch.go.
import { isJsonObject, type JsonObject } from "#kube/json";
import { ownValue, setOwn } from "../codec/json.ts";
import type { Field, Struct } from "../codec/struct.ts";
import { badRequest } from "../errors/api-errors.ts";

const SET_ORDER = "$setElementOrder/";
const DELETE_FROM = "$deleteFromPrimitiveList/";

const isDirective = (key: string): boolean =>
  key === "$patch" || key === "$retainKeys" || key.startsWith(SET_ORDER) || key.startsWith(DELETE_FROM);

const directiveOf = (item: unknown): unknown => (isJsonObject(item) ? item.$patch : undefined);

const itemsOf = (value: unknown): readonly unknown[] => (Array.isArray(value) ? value : []);

function listDirective(patch: JsonObject, key: string): readonly unknown[] {
  if (!Array.isArray(patch[key])) throw badRequest(`invalid patch format of ${key}: expected a list`);
  return itemsOf(patch[key]);
}

/** Applies a strategic merge patch. It changes neither argument, and the result shares parts with both. */
export function strategicPatch(original: unknown, patch: unknown, struct: Struct): unknown {
  if (!isJsonObject(patch)) throw badRequest("a strategic merge patch must be an object");
  return mergeObject(original, patch, (name) => struct.fields.get(name));
}

function mergeObject(
  original: unknown,
  patch: JsonObject,
  fieldOf: (name: string) => Field | undefined,
): JsonObject {
  const { $patch: directive } = patch;
  if (directive === "delete") return {};
  if (directive !== undefined && directive !== "replace") {
    throw badRequest(`unknown patch type: ${JSON.stringify(directive)}`);
  }
  const before = isJsonObject(original) && directive !== "replace" ? original : {};
  const result = { ...before };

  if (patch.$retainKeys !== undefined) {
    const retained = new Set(listDirective(patch, "$retainKeys"));
    for (const key in before) if (!retained.has(key)) delete result[key];
  }
  for (const key in patch) {
    if (isDirective(key)) continue;
    if (patch[key] === null) delete result[key];
    else setOwn(result, key, mergeValue(ownValue(before, key), patch[key], fieldOf(key)));
  }
  for (const key of Object.keys(patch).filter(isDirective)) {
    const name = key.slice(key.indexOf("/") + 1);
    const list = ownValue(result, name);
    if (!Array.isArray(list)) continue;
    const named = listDirective(patch, key);
    const changed = key.startsWith(SET_ORDER)
      ? arrange(list, named, itemsOf(ownValue(before, name)), identityIn(fieldOf(name)))
      : without(list, new Set(named), (item) => item);
    setOwn(result, name, changed);
  }
  return result;
}

function mergeValue(original: unknown, patch: unknown, field: Field | undefined): unknown {
  if (Array.isArray(patch)) {
    const merges = field?.patchStrategy?.includes("merge");
    return field && merges
      ? mergeList(itemsOf(original), patch, field)
      : patch.filter((item) => !directiveOf(item));
  }
  if (!isJsonObject(patch)) return patch;
  const struct = field?.shape ? undefined : field?.struct;
  const base = field?.patchStrategy === "replace" ? undefined : original;
  return mergeObject(base, patch, (name) => struct?.fields.get(name));
}

type Identity = (item: unknown) => unknown;

function identityIn(field: Field | undefined): Identity {
  const mergeKey = field?.mergeKey;
  return (item) => (mergeKey && isJsonObject(item) ? item[mergeKey] : item);
}

const without = (items: readonly unknown[], ids: ReadonlySet<unknown>, idOf: Identity): unknown[] =>
  items.filter((item) => !ids.has(idOf(item)));

/** Returns the index at which each identity first occurs. */
function positions(items: readonly unknown[], idOf: Identity): Map<unknown, number> {
  return new Map(items.map((item, index) => [idOf(item), index] as const).reverse());
}

function mergeList(original: readonly unknown[], patch: readonly unknown[], field: Field): unknown[] {
  const idOf = identityIn(field);
  const mergeItem = (base: unknown, item: unknown): unknown =>
    isJsonObject(item) ? mergeObject(base, item, (name) => field.struct?.fields.get(name)) : item;
  const changes = patch.filter((item) => directiveOf(item) !== "delete" && directiveOf(item) !== "replace");
  if (patch.some((item) => directiveOf(item) === "replace"))
    return changes.map((item) => mergeItem({}, item));

  const keyless = patch.find((item) => field.mergeKey && (!isJsonObject(item) || idOf(item) === undefined));
  if (keyless !== undefined) {
    throw badRequest(
      `map: ${JSON.stringify(keyless)} does not contain declared merge key: ${field.mergeKey}`,
    );
  }
  const deleted = new Set(patch.filter((item) => directiveOf(item) === "delete").map(idOf));
  const kept = without(original, deleted, idOf);
  const merged = [...kept];
  const places = positions(merged, idOf);
  for (const item of changes) {
    const place = places.get(idOf(item)) ?? merged.length;
    places.set(idOf(item), place);
    merged[place] = mergeItem(merged[place], item);
  }
  return arrange(merged, changes, kept, idOf);
}

/**
 * Puts the items that `order` names in that order. Each of the others keeps its place relative to
 * the items that the server had; an item that is new goes as early as it can.
 */
function arrange(
  items: readonly unknown[],
  order: readonly unknown[],
  server: readonly unknown[],
  idOf: Identity,
): unknown[] {
  const wanted = positions(order, idOf);
  const had = positions(server, idOf);
  const by = (places: Map<unknown, number>, item: unknown): number => places.get(idOf(item)) ?? -1;
  const named = items.filter((item) => wanted.has(idOf(item))).sort((a, b) => by(wanted, a) - by(wanted, b));
  const others = items.filter((item) => !wanted.has(idOf(item)));

  const result: unknown[] = [];
  let next = 0;
  for (const item of named) {
    while (next < others.length && by(had, others[next]) < by(had, item)) result.push(others[next++]);
    result.push(item);
  }
  return result.concat(others.slice(next));
}
