import type { ChangeInit } from "#proto/api";
import type { StoredChange } from "../storage/collection.ts";

/** More than a change takes on the wire besides its key and object. */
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

/** In order, each within the size unless one change alone is over it. With no changes, one empty chunk. */
export function* chunksOf(changes: readonly ChangeInit[], maxBytes: number): Generator<ChangeInit[]> {
  let [start, bytes] = [0, 0];
  for (const [index, change] of changes.entries()) {
    if (index > start && bytes + sizeOf(change) > maxBytes) {
      yield changes.slice(start, index);
      [start, bytes] = [index, 0];
    }
    bytes += sizeOf(change);
  }
  yield changes.slice(start);
}
