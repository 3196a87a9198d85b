import { lstatSync, readlinkSync, type Stats } from "node:fs";
import { dirname, join } from "node:path";
import { partsOf } from "../../files/paths.ts";

const MAX_LINKS = 40;

/** What is at a path, which is not followed if it is a link. Undefined if there is nothing that we can see. */
export function entryAt(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** The target of a symbolic link, or undefined if there is no link at that path. */
export function linkTargetOf(path: string): string | undefined {
  try {
    // Most paths are not links, and the error that readlink would throw for them costs far more than this call.
    return entryAt(path)?.isSymbolicLink() ? readlinkSync(path) : undefined;
  } catch {
    return undefined;
  }
}

/** Follows links as a process inside the container would: neither `/` nor `..` leads out of its root. */
export function resolveInRoot(path: string, linkAt: (path: string) => string | undefined): string {
  const pending = partsOf(path);
  let resolved = "/";
  let links = 0;
  for (let part = pending.shift(); part !== undefined; part = pending.shift()) {
    const next = part === ".." ? dirname(resolved) : `${resolved === "/" ? "" : resolved}/${part}`;
    const target = linkAt(next);
    if (target === undefined) {
      resolved = next;
      continue;
    }
    if (++links > MAX_LINKS) throw new Error(`${path}: too many levels of symbolic links`);
    if (target.startsWith("/")) resolved = "/";
    pending.unshift(...partsOf(target));
  }
  return resolved;
}

/** Gives a function that turns a path in a container into the path of that file below `root`. */
export const locatorIn =
  (root: string) =>
  (path: string): string =>
    join(
      root,
      resolveInRoot(path, (step) => linkTargetOf(join(root, step))),
    );
