// Reading, comparing, merging and pruning values by their shape. Nothing here changes its arguments.
import { isJsonObject, type JsonObject } from "#kube/json";
import { sameJson } from "#kube/meta";
import { ownValue, setOwn } from "../codec/json.ts";
import { formatStep, hasSelf, LEAF, fieldSetOf, union, type Children, type FieldSet } from "./field-set.ts";
import { partsOf, shapeOfKey, stepToItem, type Part, type Shape } from "./shape.ts";

const EXPECTED = {
  object: "map",
  array: "list",
  string: "string",
  boolean: "boolean",
  number: "numeric (int or float)",
};

/** Yields the reasons that a configuration does not fit its type, such as `.spec.x: field not declared in schema`. */
export function* typeErrorsOf(shape: Shape, value: unknown, path = ""): Generator<string> {
  if (value === null) return;
  const found = Array.isArray(value) ? "array" : typeof value;
  if (shape.type && shape.type !== found) {
    yield `${path}: expected ${EXPECTED[shape.type]}, got ${found}`;
  } else if (Array.isArray(value)) {
    const seen = new Set<string>();
    for (const [index, item] of value.entries()) {
      const step = shape.keys && stepToItem(shape, item);
      const label = step ? formatStep(step) : `[${index}]`;
      if (step && seen.has(step)) yield `${path}: duplicate entries for key ${label}`;
      if (step) seen.add(step);
      yield* typeErrorsOf(shape.element ?? {}, item, path + label);
    }
  } else if (isJsonObject(value) && (shape.field ?? shape.element)) {
    for (const [name, item] of Object.entries(value)) {
      const inner = shapeOfKey(shape, name);
      if (inner) yield* typeErrorsOf(inner, item, `${path}.${name}`);
      else yield `${path}.${name}: field not declared in schema`;
    }
  }
}

function mapParts(
  parts: Iterable<readonly [string, Part]>,
  setOf: (part: Part, step: string) => FieldSet | undefined,
): Children {
  const children: Children = {};
  for (const [step, part] of parts) {
    const set = setOf(part, step);
    if (set) children[step] = set;
  }
  return children;
}

/**
 * Returns the fields that a configuration claims. Setting something inside a named field does not claim that field
 * itself.
 */
export function fieldsClaimed(shape: Shape, value: unknown, claimsSelf = false): FieldSet | undefined {
  const parts = partsOf(shape, value);
  if (!parts) return LEAF;
  const children = mapParts(parts, (part) => fieldsClaimed(part.shape, part.value, !part.isNamedField));
  return fieldSetOf(claimsSelf || (parts.size === 0 && isJsonObject(value)), children);
}

const everyField = ({ shape, value }: Pick<Part, "shape" | "value">): FieldSet | undefined =>
  fieldSetOf(true, mapParts(partsOf(shape, value) ?? [], everyField));

export interface Difference {
  /** The fields that were added or modified. */
  readonly changed?: FieldSet;
  readonly removed?: FieldSet;
}

export function differenceOf(shape: Shape, before: unknown, after: unknown): Difference {
  if (sameJson(before, after)) return {};
  if (before === undefined) return { changed: everyField({ shape, value: after }) };
  if (after === undefined) return { removed: everyField({ shape, value: before }) };
  const was = partsOf(shape, before);
  const now = partsOf(shape, after);
  if (!was && !now) return { changed: LEAF };

  const changed: Children = {};
  const removed: Children = {};
  for (const [step, part] of new Map([...(was ?? []), ...(now ?? [])])) {
    const inner = differenceOf(part.shape, was?.get(step)?.value, now?.get(step)?.value);
    if (inner.changed) changed[step] = inner.changed;
    if (inner.removed) removed[step] = inner.removed;
  }
  return { changed: fieldSetOf(!was || !now, changed), removed: fieldSetOf(false, removed) };
}

export const touchedBy = ({ changed, removed }: Difference): FieldSet | undefined => union(changed, removed);

/**
 * Merges a list. The configuration's items keep its order, and each other item stays ahead of the shared item that it
 * preceded.
 */
function mergeList(shape: Shape, live: readonly unknown[], wanted: ReadonlyMap<string, Part>): unknown[] {
  const steps = live.map((item) => stepToItem(shape, item));
  const positions = new Map(steps.map((step, index) => [step, index]));
  const sharedPositions = [...wanted.keys()].flatMap((step) => positions.get(step) ?? []).reverse();
  const result: unknown[] = [];
  let cursor = 0;
  const keepOthers = (until = live.length): void => {
    for (const end = until < cursor ? live.length : until; cursor < end; cursor++) {
      if (!wanted.has(steps[cursor] ?? "")) result.push(live[cursor]);
    }
  };
  for (const [step, part] of wanted) {
    keepOthers(sharedPositions.at(-1));
    const isShared = positions.has(step);
    result.push(merged(part.shape, isShared ? live[sharedPositions.pop() ?? 0] : undefined, part.value));
  }
  keepOthers();
  return result;
}

export function merged(shape: Shape, live: unknown, configuration: unknown): unknown {
  const present = partsOf(shape, live);
  const wanted = partsOf(shape, configuration);
  if (configuration === null && present?.size) return live;
  if (!present || !wanted) return configuration;
  if (Array.isArray(live)) return mergeList(shape, live, wanted);
  const result = { ...(live as JsonObject) };
  for (const { name = "", shape: inner, value } of wanted.values()) {
    setOwn(result, name, merged(inner, ownValue(result, name), value));
  }
  return result;
}

/** Removes from a value the fields that are in `released` and not in `owned`. */
export function withoutReleased(
  shape: Shape,
  value: unknown,
  released: FieldSet | undefined,
  owned: FieldSet | undefined,
): unknown {
  const parts = released && partsOf(shape, value);
  if (!parts) return value;
  const remainsOf = (step: string, part: Part): unknown => {
    const isIn = (set: FieldSet | undefined): boolean =>
      part.isNamedField ? set !== undefined : hasSelf(set);
    if (isIn(released[step]) && !isIn(owned?.[step])) return undefined;
    return withoutReleased(part.shape, part.value, released[step], owned?.[step]);
  };
  if (Array.isArray(value)) {
    // Not from `parts`, which has one of each identity: a container may set a variable twice.
    const remains = value.map((item: unknown) => {
      const step = stepToItem(shape, item);
      return remainsOf(step, { ...(parts.get(step) as Part), value: item });
    });
    return remains.filter((item) => item !== undefined);
  }
  const entries = [...parts].map(([step, part]) => [part.name, remainsOf(step, part)] as const);
  return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
}
