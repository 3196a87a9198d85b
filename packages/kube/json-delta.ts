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

/** Returns the keys of two objects or two lists, if they are the same and in the same order. */
function commonKeys(base: Container, next: Container): Iterable<string | number> | undefined {
  if (Array.isArray(base) || Array.isArray(next))
    return Array.isArray(base) && Array.isArray(next) && base.length === next.length
      ? next.keys()
      : undefined;
  const keys = Object.keys(next);
  const baseKeys = Object.keys(base);
  return keys.length === baseKeys.length && keys.every((key, at) => key === baseKeys[at]) ? keys : undefined;
}

/** Returns the delta that makes `next` of `base`. Parts that the two share are not looked into. */
export function deltaBetween(base: unknown, next: unknown): JsonDelta {
  if (!isContainer(next)) return next as JsonDelta;
  const keys = isContainer(base) ? commonKeys(base, next) : undefined;
  if (!keys) return { to: next };
  const edits: Edits = [];
  for (const key of keys) {
    const was = (base as Container)[key];
    if (was === next[key]) continue;
    const delta = deltaBetween(was, next[key]);
    if (!Array.isArray(delta) || delta.length > 0) edits.push(key, delta);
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
