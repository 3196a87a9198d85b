// Field access, equality, and the calls that macros expand to.
import { celList, celMap, celType, isCelList, isCelMap, isCelUint, type CelValue } from "@bufbuild/cel";
import { ANY, BOOL, DOUBLE, func, INT, LIST, opaqueValueOf, STRING } from "../overloads.ts";
import { unescapeField } from "../schema-types.ts";
import { callStandard, concatenate, equal, includes } from "../values.ts";
import { OPTIONAL } from "./optionals.ts";

type MapKey = Parameters<ReturnType<typeof celMap>["get"]>[0];

/** A list that is passed on as it is, where LIST would copy its items and forget its list type. */
const WHOLE_LIST = { ...ANY, celType: LIST.celType, accepts: isCelList };
const MAP = { ...ANY, celType: celType(celMap(new Map())), accepts: isCelMap };

const keyText = (key: CelValue): string =>
  isCelUint(key) ? String(key.value) : typeof key === "object" ? celType(key).name : String(key);

function lookUp(holder: CelValue, key: CelValue): CelValue | undefined {
  if (isCelMap(holder)) return holder.get(key as MapKey);
  const index = isCelUint(key) ? key.value : key;
  if (isCelList(holder) && (typeof index === "bigint" || Number.isInteger(index)))
    return holder.get(Number(index));
  if (typeof key === "string") return undefined;
  throw new Error("no such overload");
}

function fieldOf(holder: CelValue, key: CelValue): CelValue | undefined {
  const value = lookUp(holder, key);
  return value === undefined && typeof key === "string" && key.includes("__")
    ? lookUp(holder, unescapeField(key))
    : value;
}

/** Finds a field or an item, in the holder itself or in what an optional holds. */
function find(read: typeof lookUp, holder: CelValue, key: CelValue): CelValue | undefined {
  const inner = OPTIONAL.accepts(holder) ? OPTIONAL.unwrap(holder) : holder;
  return inner === undefined ? undefined : read(inner, key);
}

function access(read: typeof lookUp, holder: CelValue, key: CelValue): CelValue {
  const value = find(read, holder, key);
  // Once one step of a path is optional, so are all that follow.
  if (OPTIONAL.accepts(holder)) return OPTIONAL.wrap(value);
  if (value !== undefined) return value;
  throw new Error(`${isCelList(holder) ? "index out of bounds" : "no such key"}: ${keyText(key)}`);
}

/** The arrays behind the lists that running loops are building. */
const growingLists = new WeakMap<object, CelValue[]>();

function append(list: CelValue, item: CelValue): CelValue {
  const items = growingLists.get(list as object);
  if (items) {
    items.push(item);
    return list;
  }
  const started = [item];
  const grown = celList(started);
  growingLists.set(grown, started);
  return grown;
}

function mapOf(pairs: readonly (readonly CelValue[])[]): CelValue {
  const entries = new Map<string | bigint | boolean, CelValue>();
  for (const [given = null, value = null] of pairs) {
    const key = isCelUint(given) ? given.value : given;
    if (typeof key === "object" || typeof key === "number") throw new Error("unsupported key type");
    if (entries.has(key)) throw new Error(`insert failed: key ${keyText(key)} already exists`);
    entries.set(key, value);
  }
  return celMap(entries);
}

function entriesOf(map: CelValue): CelValue[][] {
  if (!isCelMap(map)) throw new Error("no such overload");
  return [...map];
}

function parseInteger(text: string): bigint {
  if (!/^[+-]?\d+$/.test(text)) throw new Error("type conversion error from 'string' to 'int'");
  return callStandard("int", text.replace("+", "")) as bigint;
}

function parseDouble(text: string): number {
  if (/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text)) return Number(text);
  if (/^[+-]?inf(inity)?$/i.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  if (/^nan$/i.test(text)) return NaN;
  throw new Error("type conversion error from 'string' to 'double'");
}

export const CORE_FUNCTIONS = [
  func("@select", [ANY, ANY], ANY, (holder, key) => access(fieldOf, holder, key)),
  func("@index", [ANY, ANY], ANY, (holder, key) => access(lookUp, holder, key)),
  func("@optSelect", [ANY, ANY], OPTIONAL, (holder, key) => find(fieldOf, holder, key)),
  func("@optIndex", [ANY, ANY], OPTIONAL, (holder, key) => find(lookUp, holder, key)),
  func("@has", [ANY, ANY], BOOL, (holder, key) => find(fieldOf, holder, key) !== undefined),

  func("@step", [ANY], ANY, (goesOn) => goesOn),
  func("@append", [ANY, ANY], ANY, append),
  func("@keys", [ANY], LIST, (range) =>
    isCelList(range)
      ? [...range].map((_item, index) => BigInt(index))
      : entriesOf(range).map(([key = null]) => key),
  ),
  func("@map", [LIST], ANY, (pairs) => mapOf(pairs.map((pair) => LIST.unwrap(pair)))),
  func("@merge", [LIST], ANY, (maps) => mapOf(maps.flatMap(entriesOf))),

  func("_==_", [ANY, ANY], BOOL, equal),
  func("_!=_", [ANY, ANY], BOOL, (a, b) => !equal(a, b)),
  // The library takes a key whose value is null for absent.
  func("@in", [STRING, MAP], BOOL, (key, map) => lookUp(map, key) !== undefined),
  func("@in", [ANY, LIST], BOOL, (item, items) => includes(items, item)),
  func("_+_", [WHOLE_LIST, WHOLE_LIST], WHOLE_LIST, (a, b) =>
    concatenate(a as ReturnType<typeof celList>, LIST.unwrap(b)),
  ),
  func("type", [ANY], ANY, (value) => opaqueValueOf(value)?.type.celType ?? celType(value)),
  // The library reads these as JavaScript does, for which an empty text is zero.
  func("int", [STRING], INT, parseInteger),
  func("double", [STRING], DOUBLE, parseDouble),
];
