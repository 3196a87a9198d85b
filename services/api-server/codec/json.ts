import { isJsonObject, type JsonObject } from "#kube/json";

/** The deepest nesting allowed: far beyond any real object, and far below what would overflow the stack. */
const MAX_DEPTH = 200;
/** The most values in a document. At ten bytes each they would fill the largest object that can be stored. */
const MAX_VALUES = 150_000;

/** An error for a body, or a part of one, that does not fit its type. */
export class DecodeError extends Error {}

/** Reads an own property only, because users choose keys, and may choose `__proto__` or `constructor`. */
export const ownValue = (object: JsonObject, key: string): unknown =>
  Object.hasOwn(object, key) ? object[key] : undefined;

export function setOwn(object: JsonObject, key: string, value: unknown): void {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

/** Copies a JSON value deeply. It is several times faster than `structuredClone`. */
export function cloneJson<T>(value: T): T {
  if (Array.isArray(value)) return value.map(cloneJson) as T;
  if (!isJsonObject(value)) return value;
  const copy: JsonObject = {};
  for (const key in value) setOwn(copy, key, cloneJson(value[key]));
  return copy as T;
}

export function checkDepth(depth: number): void {
  if (depth > MAX_DEPTH) throw new DecodeError(`exceeded max depth of ${MAX_DEPTH}`);
}

/** Refuses a document that is too deep, or has so many values that each step on it would stall the server. */
export function checkShape(document: unknown): void {
  let values = 0;
  const visit = (value: unknown, depth: number): void => {
    values += 1;
    if (values > MAX_VALUES) throw new DecodeError(`it has more than ${MAX_VALUES} values`);
    if (typeof value !== "object" || value === null) return;
    checkDepth(depth);
    if (Array.isArray(value)) for (const item of value) visit(item, depth + 1);
    else for (const key in value) visit((value as JsonObject)[key], depth + 1);
  };
  visit(document, 0);
}
