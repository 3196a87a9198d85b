import { chunksWithin } from "#base/collections";
import type { ChangeInit } from "#proto/api";
import type { StoredChange } from "../storage/collection.ts";

/** An upper bound on the encoded size of a change, besides its key and object. */
const OVERHEAD_BYTES = 48;

export const toChange = ({ entry, deleted, storedAtMs }: StoredChange): ChangeInit => ({
  revision: entry.revision,
  key: entry.key,
  object: entry.json,
  deleted,
  storedAtMs,
});

export const sizeOf = ({ key, object }: ChangeInit): number =>
  OVERHEAD_BYTES + 3 * (key?.length ?? 0) + (object?.length ?? 0);

export const chunksOf = (changes: readonly ChangeInit[], maxBytes: number): Iterable<ChangeInit[]> =>
  chunksWithin(changes, maxBytes, sizeOf);
