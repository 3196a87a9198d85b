import { firstWhere } from "#base/collections";
import { isJsonObject } from "#kube/json";
import { badRequest, expired } from "../errors/api-errors.ts";
import type { Collection } from "../storage/collection.ts";
import type { Entry } from "../storage/entry.ts";
import type { ListPage } from "./request.ts";
import type { Selection } from "./selection.ts";

/** The content of a continue token. Every page of a list is read at the same revision. */
export interface Cursor {
  readonly revision: number;
  /** The last key of the previous page. */
  readonly after: string;
}

const encodeCursor = (cursor: Cursor): string => Buffer.from(JSON.stringify(cursor)).toString("base64url");

export function decodeCursor(token: string): Cursor {
  try {
    const cursor: unknown = JSON.parse(Buffer.from(token, "base64url").toString());
    if (isJsonObject(cursor) && Number.isSafeInteger(cursor.revision) && typeof cursor.after === "string") {
      return { revision: cursor.revision as number, after: cursor.after };
    }
  } catch {
    // Reported below, like any other wrong shape.
  }
  throw badRequest("invalid continue token: it is not one that this server gave out");
}

function candidates(collection: Collection, { key, scope }: Selection, revision: number): readonly Entry[] {
  const entry = key === undefined ? undefined : collection.get(key);
  return entry && entry.revision <= revision ? [entry] : collection.snapshot(scope, revision);
}

/** Returns the page of a list that follows the cursor. A `limit` of 0 means no limit. */
export function listPageOf(
  collection: Collection,
  selection: Selection,
  cursor: Cursor,
  limit: number,
): ListPage {
  const { revision, after } = cursor;
  if (revision < collection.historyStart) {
    throw expired(
      after
        ? "The provided continue parameter is too old to display a consistent list result. You can start a new list without the continue parameter."
        : "The resourceVersion for the provided list is too old.",
    );
  }
  const entries = candidates(collection, selection, revision);
  const resourceVersion = String(revision);
  const items: Entry[] = [];
  for (let index = firstWhere(entries, ({ key }) => key > after); index < entries.length; index++) {
    const entry = entries[index] as Entry;
    if (!selection.matches(entry.object)) continue;
    if (limit > 0 && items.length === limit) {
      const token = encodeCursor({ revision, after: items.at(-1)?.key ?? "" });
      const remainingItemCount = selection.isWholeScope ? entries.length - index : undefined;
      return { items, metadata: { resourceVersion, continue: token, remainingItemCount } };
    }
    items.push(entry);
  }
  return { items, metadata: { resourceVersion } };
}
