import { unsupportedMediaType } from "../codec/body.ts";
import type { Struct } from "../codec/struct.ts";
import { applyJsonPatch } from "./json-patch.ts";
import { mergePatch } from "./merge-patch.ts";
import { strategicPatch } from "./strategic-patch.ts";

/** Gives the patched document, not yet checked against its type. */
export type Patcher = (original: unknown, patch: unknown, struct: Struct) => unknown;

const PATCHERS = new Map<string, Patcher>([
  ["application/json-patch+json", applyJsonPatch],
  ["application/merge-patch+json", mergePatch],
  ["application/strategic-merge-patch+json", strategicPatch],
]);

export const PATCH_TYPES = [...PATCHERS.keys()];

export function patcherFor(mediaType: string): Patcher {
  const patcher = PATCHERS.get(mediaType);
  if (!patcher) throw unsupportedMediaType(PATCH_TYPES);
  return patcher;
}
