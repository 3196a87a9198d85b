// The difference between two JSON values, in a form that is much cheaper to parse than the value itself. Replicas
// differ in little but their names, so a burst of them travels on the change feed as one object and many deltas.
import { shareParts } from "./share-parts.ts";

type Container = Record<string | number, unknown>;

/**
 * Edits to an object or a list whose keys stay as they are: a key, the delta of its value, the next key, and so on.
 */
type Edits = (string | number | JsonDelta)[];

/** Edits, or else a new value. One that is an object or a list is wrapped, which tells it from edits. */
export type JsonDelta = Edits | { readonly to: unknown } | string | number | boolean | null;

const isContainer = (value: unknown): value is Container => typeof value === "object" && value !== null;

function hasKeys(object: Container, keys: readonly string[]): boolean {
  let count = 0;
  for (const key in object) if (key !== keys[count++]) return false;
  return count === keys.length;
}

function addEdit(edits: Edits, key: string | number, was: unknown, is: unknown): void {
  if (was === is) return;
  const delta = deltaBetween(was, is);
  if (!Array.isArray(delta) || delta.length > 0) edits.push(key, delta);
}

/** Returns the delta that makes `next` of `base`. Parts that the two share are not looked into. */
export function deltaBetween(base: unknown, next: unknown): JsonDelta {
  if (!isContainer(next)) return next as JsonDelta;
  if (!isContainer(base) || Array.isArray(base) !== Array.isArray(next)) return { to: next };
  const edits: Edits = [];
  if (Array.isArray(next)) {
    if (next.length !== base.length) return { to: next };
    for (let at = 0; at < next.length; at++) addEdit(edits, at, base[at], next[at]);
  } else {
    if (!hasKeys(next, Object.keys(base))) return { to: next };
    for (const key in next) addEdit(edits, key, base[key], next[key]);
  }
  return edits;
}

/** Returns the value that a delta makes of `base`. The two share their equal parts, and `base` is not changed. */
export function applyDelta(base: unknown, delta: JsonDelta): unknown {
  if (!Array.isArray(delta)) return isContainer(delta) ? shareParts(delta.to, base) : delta;
  const copy = (Array.isArray(base) ? base.slice() : { ...(base as Container) }) as Container;
  for (let at = 0; at < delta.length; at += 2) {
    const key = delta[at] as string | number;
    copy[key] = applyDelta(copy[key], delta[at + 1] as JsonDelta);
  }
  return copy;
}
