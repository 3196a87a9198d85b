// Converts JSON to CEL values, and compares values.
// Upstream: staging/src/k8s.io/apiserver/pkg/cel/common/values.go.
import { celEnv, celList, celMap, isCelError, isCelList, isCelMap, type CelValue } from "@bufbuild/cel";
import { reflect } from "@bufbuild/protobuf/reflect";
import { DurationSchema, durationFromMs, timestampFromMs, TimestampSchema } from "@bufbuild/protobuf/wkt";
import { isJsonObject } from "#kube/json";
import { schemaOfKey, type OpenSchema } from "../codec/open-schema.ts";
import { parseSchemaDuration } from "../kinds/apiextensions/string-formats.ts";
import { COST_PER_CHARACTER, spend } from "./cost.ts";
import { opaqueValueOf } from "./overloads.ts";

const standard = celEnv().funcs;

/** Calls one of the library's standard functions, and throws if it fails. */
export function callStandard(name: string, ...args: CelValue[]): CelValue {
  const result = standard.find(name)?.call(0, undefined, args);
  if (result === undefined) throw new Error("no such overload");
  if (isCelError(result)) throw result;
  return result;
}

/** The lists of type `set` or `map`, whose order does not count, with the keys that identify an item of the latter. */
const unorderedLists = new WeakMap<object, readonly string[]>();

function fromString(text: string, format: string | undefined): CelValue {
  if (format === "byte") return Buffer.from(text, "base64");
  const epochMs = format === "date" || format === "date-time" ? Date.parse(text) : NaN;
  if (!Number.isNaN(epochMs)) return reflect(TimestampSchema, timestampFromMs(epochMs));
  const ms = format === "duration" ? parseSchemaDuration(text) : undefined;
  return ms === undefined ? text : reflect(DurationSchema, durationFromMs(ms));
}

export function converter(): (json: unknown, schema?: OpenSchema) => CelValue {
  const converted = new WeakMap<object, { schema: OpenSchema | undefined; value: CelValue }>();

  function fromContainer(json: object, schema: OpenSchema | undefined): CelValue {
    if (isJsonObject(json)) {
      const fields = new Map<string, CelValue>();
      for (const [key, item] of Object.entries(json)) {
        // A null field of a custom resource counts as absent.
        const isAbsent = item === undefined || (item === null && schema?.properties);
        if (!isAbsent) fields.set(key, convert(item, schema && schemaOfKey(schema, key)));
      }
      return celMap(fields);
    }
    const list = celList((json as unknown[]).map((item) => convert(item, schema?.items)));
    if ((schema?.["x-kubernetes-list-type"] ?? "atomic") !== "atomic") {
      unorderedLists.set(list, schema?.["x-kubernetes-list-map-keys"] ?? []);
    }
    return list;
  }

  function convert(json: unknown, schema?: OpenSchema): CelValue {
    if (typeof json === "string") return fromString(json, schema?.format);
    if (typeof json === "number")
      return Number.isInteger(json) && schema?.type !== "number" ? BigInt(json) : json;
    if (typeof json === "boolean") return json;
    if (typeof json !== "object" || json === null) return null;
    // Stored objects share equal parts, which may stand in places with different schemas.
    const known = converted.get(json);
    if (known && known.schema === schema) return known.value;
    const value = fromContainer(json, schema);
    converted.set(json, { schema, value });
    return value;
  }

  return convert;
}

export const includes = (items: Iterable<CelValue>, wanted: CelValue): boolean =>
  [...items].some((item) => equal(item, wanted));

/** Returns a text that equal items of an unordered list share. Different items may share it too. */
function fingerprintOf(item: CelValue, keys: readonly string[]): string {
  const parts = isCelMap(item) ? keys.map((key) => item.get(key)) : [item];
  return parts.map((part) => (typeof part === "object" ? "" : String(part))).join("\n");
}

function hasSameItems(a: Iterable<CelValue>, b: Iterable<CelValue>, keys: readonly string[]): boolean {
  const candidates = new Map<string, CelValue[]>();
  for (const item of b) {
    const fingerprint = fingerprintOf(item, keys);
    const alike = candidates.get(fingerprint);
    if (alike) alike.push(item);
    else candidates.set(fingerprint, [item]);
  }
  return [...a].every((item) => includes(candidates.get(fingerprintOf(item, keys)) ?? [], item));
}

export function equal(a: CelValue, b: CelValue): boolean {
  spend(COST_PER_CHARACTER);
  if (a === b) return true;
  if (typeof a === "string" || typeof a === "boolean" || a === null) return false;
  // Walking into a list or a map takes far longer than comparing a character, so it costs a whole step.
  if (isCelList(a) || isCelMap(a)) spend(1);
  const [left, right] = [opaqueValueOf(a), opaqueValueOf(b)];
  if (left || right)
    return left?.type === right?.type && Boolean(left?.type.equals(left.content, right?.content));
  if (isCelList(a)) {
    if (!isCelList(b) || a.size !== b.size) return false;
    const keys = unorderedLists.get(a);
    return keys ? hasSameItems(a, b, keys) : [...a].every((item, index) => equal(item, b.get(index) ?? null));
  }
  if (isCelMap(a)) {
    if (!isCelMap(b) || a.size !== b.size) return false;
    return [...a].every(([key, item]) => {
      const other = b.get(key);
      return other !== undefined && equal(item, other);
    });
  }
  return callStandard("_==_", a, b) === true;
}

/** Adds two lists. A `set` takes only new items, and in a `map` an item replaces the one with the same keys. */
export function concatenate(a: Iterable<CelValue> & object, b: Iterable<CelValue>): CelValue {
  const keys = unorderedLists.get(a);
  if (!keys) return celList([...a, ...b]);
  const items = [...a];
  for (const item of b) {
    spend(items.length * COST_PER_CHARACTER);
    const index = items.findIndex((other) =>
      keys.length > 0 ? fingerprintOf(other, keys) === fingerprintOf(item, keys) : equal(other, item),
    );
    items[index < 0 ? items.length : index] = item;
  }
  const list = celList(items);
  unorderedLists.set(list, keys);
  return list;
}
