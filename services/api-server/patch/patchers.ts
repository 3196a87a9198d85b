import { unsupportedMediaType } from "../codec/body.ts";
import type { Struct } from "../codec/struct.ts";
import type { ApiResource } from "../registry/registry.ts";
import { applyJsonPatch } from "./json-patch.ts";
import { mergePatch } from "./merge-patch.ts";
import { strategicPatch } from "./strategic-patch.ts";

/** Returns the patched document, which is not yet checked against its type. */
export type Patcher = (original: unknown, patch: unknown, struct: Struct) => unknown;

/**
 * The media type of server-side apply. It has no Patcher, because it may create the object and it changes field
 * ownership.
 */
export const APPLY_PATCH = "application/apply-patch+yaml";

const PATCHERS = new Map<string, Patcher>([
  ["application/json-patch+json", applyJsonPatch],
  ["application/merge-patch+json", mergePatch],
  ["application/strategic-merge-patch+json", strategicPatch],
]);

/**
 * Returns the patch types that a resource accepts. A custom resource takes no strategic merge patch, because its
 * schema has no merge strategies.
 */
export const patchTypesOf = ({ custom }: ApiResource): string[] => [
  ...[...PATCHERS].filter(([, patcher]) => !custom || patcher !== strategicPatch).map(([type]) => type),
  APPLY_PATCH,
];

export function patcherFor(mediaType: string, resource: ApiResource): Patcher {
  const patcher = PATCHERS.get(mediaType);
  const accepted = patchTypesOf(resource);
  if (!patcher || !accepted.includes(mediaType)) throw unsupportedMediaType(accepted);
  return patcher;
}
