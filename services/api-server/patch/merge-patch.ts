import { isJsonObject, type JsonObject } from "#kube/json";
import { ownValue, setOwn } from "../codec/json.ts";

/** Applies a merge patch (RFC 7386). It changes neither argument, and the result shares parts with both. */
export function mergePatch(original: unknown, patch: unknown): unknown {
  if (!isJsonObject(patch)) return patch;
  const result: JsonObject = isJsonObject(original) ? { ...original } : {};
  for (const key in patch) {
    if (patch[key] === null) delete result[key];
    else setOwn(result, key, mergePatch(ownValue(result, key), patch[key]));
  }
  return result;
}
